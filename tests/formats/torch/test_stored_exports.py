"""Real exports against recorded runs of their module. `real/` has the same tests with PyTorch itself."""

import subprocess
import sys

import numpy as np
import pytest

import explorer
from explorer.api import comparer
from explorer.errors import InputError
from tests.formats.torch.stored import FOLDER, RecordedModule, export, line_of

both_exporters = pytest.mark.parametrize("exporter", ["dynamo", "legacy"])
CLEAN = RecordedModule("clean")


@pytest.fixture(autouse=True)
def recorded_modules_count_as_modules(monkeypatch):
    monkeypatch.setattr(comparer, "is_torch_module", lambda other: isinstance(other, RecordedModule))
    monkeypatch.setattr(comparer, "_eager_module", lambda module, *_: module)


@pytest.mark.parametrize(("exporter", "name"), [("dynamo", "clean"), ("legacy", "verbose")])
def test_both_exporters_lines_are_read(exporter, name):
    nodes = export(exporter, name).nodes
    (norm,) = (node.location for node in nodes if node.op_type == "LayerNormalization")
    assert norm[:3] == ("/project/net.py", line_of("self.norm(y)"), "block.norm")
    assert [line.line for line in norm.stack] == [line_of("self.block(x)"), norm.line]
    assert [node.location.module for node in nodes if node.op_type == "Relu"] == ["relu", "relu"]


@both_exporters
def test_a_clean_export_agrees_op_by_op(exporter):
    model = export(exporter, "clean")
    comparison = explorer.compare(model, CLEAN, CLEAN.x)
    assert comparison.agrees and not comparison.notes and not comparison.other_unmatched
    assert {model.network.producer(name).op_type for name in comparison.unmatched} <= {
        "MatMul",
        "Identity",
    }  # before a bias


@both_exporters
@pytest.mark.parametrize(
    ("change", "op_type", "module", "code", "cause"),
    [
        ("activation", "Relu", "block", "self.activation(self.fc(x))", "the module runs `gelu` at net.py"),
        ("epsilon", "LayerNormalization", "block.norm", "self.norm(y)", "the module runs `native_layer_norm`"),
        ("axis", "Softmax", "block", ".softmax(", "the module runs `softmax` at net.py"),
        ("branch", "Mul", "block", "y * 0.5", "The module has no such step"),
    ],
)
def test_a_change_is_named_by_its_node_module_and_line(exporter, change, op_type, module, code, cause):
    model = export(exporter, change)
    comparison = explorer.compare(model, CLEAN, CLEAN.x)
    first = comparison.first
    assert comparison.culprits == [first.node] and cause in str(comparison)
    assert (model.network.node(first.node).op_type, first.location.module) == (op_type, module)
    if exporter == "dynamo":
        assert first.location.line == comparison.to_dict()["location"]["line"] == line_of(code)
        assert f"net.py:{line_of(code)} in {module}" in str(comparison) and code in str(comparison)
    assert "/project" not in str(comparison) + comparison.to_json()


@both_exporters
def test_a_step_that_the_export_lacks_is_named_by_the_modules_line(exporter):
    comparison = explorer.compare(export(exporter, "clean"), RecordedModule("branch"), CLEAN.x)
    assert f"goes on to `mul` at net.py:{line_of('y * 0.5')} in block" in str(comparison)


def test_bare_outputs_are_the_other_side():
    logits, hidden = (CLEAN.record.tensors[at].data for at in CLEAN.record.outputs.values())
    for other in hidden, (logits, hidden), [logits, hidden]:
        assert explorer.compare(export("dynamo", "clean"), other, CLEAN.x).verdict == "agree"
        assert explorer.compare(export("dynamo", "epsilon"), other, CLEAN.x).verdict == "diverge"
    whole = export("dynamo", "clean")
    assert explorer.compare(whole.extract(whole.outputs[0]), np.zeros(3, "float32"), CLEAN.x).verdict == "diverge"


def test_copies_among_saved_tensors_leave_no_doubt():
    hidden = CLEAN.record.tensors[CLEAN.record.outputs["hidden"]].data
    assert explorer.compare(export("legacy", "clean"), {"block.norm": hidden, "block": hidden}, CLEAN.x).agrees


def test_the_last_output_is_paired_with_the_last_saved_tensor():
    model = export("legacy", "clean")
    logits, hidden = (CLEAN.record.tensors[at].data for at in CLEAN.record.outputs.values())
    comparison = explorer.compare(model, {"one": hidden, "two": logits[::-1]}, CLEAN.x)
    assert (comparison.first.name, comparison.first.other_name) == (model.outputs[0], "two")


@pytest.mark.parametrize("option", ["example", "dynamic_shapes"])
def test_a_file_takes_no_export_options(option):
    with pytest.raises(InputError, match=f"Only a PyTorch module .*`{option}`"):
        explorer.load(FOLDER / "dynamo_clean.onnx", **{option: (CLEAN.x,)})


def test_no_framework_is_imported_for_a_file(tmp_path):
    for name in "torch", "keras", "tensorflow":
        (tmp_path / f"{name}.py").write_text("raise SystemExit(f'{__name__} was imported')")
    script = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import explorer
model = explorer.load({str(FOLDER / "dynamo_clean.onnx")!r})
inputs = model.sample_inputs()
assert explorer.compare(model, tuple(model.run(inputs).values()), inputs).agrees
"""
    subprocess.run([sys.executable, "-c", script], check=True)
