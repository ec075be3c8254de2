"""Nothing is lost by writing: not an older file, a source, a permission, a value or an annotation."""

import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import explorer
from explorer.cli import main
from explorer.errors import InputError
from explorer.formats.onnx import saving
from explorer.io.writing import Target
from tests.formats.test_loading import IR, SAVED
from tests.io.packing import zipped
from tests.support.models import from_text, proto_from_text

NEGATE = "g (float[2] x) => (y) { y = Neg(x) }"
X = np.float32([1, 2])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(proto_from_text(NEGATE), "m.onnx")
    old = os.umask(0o022)
    yield tmp_path
    os.umask(old)


def tgx(*words):
    return main(list(map(str, words)))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def succeeds(save):
    def attempt(path):
        try:
            save(path)
        except InputError:
            return False
        return True

    return attempt


WRITERS = {
    "run.npz": lambda path: tgx("run", "m.onnx", "--save", path) == 0,
    "report.html": lambda path: tgx("report", "m.onnx", "-o", path) == 0,
    "extract.onnx": lambda path: tgx("extract", "m.onnx", "--output", "y", "--save", path) == 0,
    "save.onnx": succeeds(lambda path: explorer.load("m.onnx").save(path)),
    "folded.onnx": succeeds(lambda path: explorer.load("m.onnx").fold().save(path)),
    "excerpt.onnx": succeeds(lambda path: explorer.load("m.onnx").debug(X).extract("y").save(path)),
    "picture.svg": succeeds(lambda path: explorer.load("m.onnx").draw().save(path)),
}
every_writer = pytest.mark.parametrize(("name", "write"), WRITERS.items(), ids=WRITERS)


@every_writer
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(name, write):
    assert write(name) and mode(name) == 0o644
    Path(name).write_text("old")
    os.chmod(name, 0o600)
    assert write(name) and mode(name) == 0o600 and Path(name).read_bytes() != b"old"


@every_writer
def test_a_link_is_followed_and_a_read_only_file_is_kept(name, write):
    Path("real").write_text("old")
    os.symlink("real", name)
    os.chmod("real", 0o444)
    assert not write(name) and Path("real").read_text() == "old"
    os.chmod("real", 0o644)
    assert write(name) and os.path.islink(name) and Path("real").read_bytes() != b"old"


@every_writer
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_model_is_not_overwritten_through_a_link(name, write, link):
    link("m.onnx", name)
    before = contents()
    assert not write(name) and contents() == before


@every_writer
def test_a_full_disk_or_a_foreign_suffix_changes_nothing(name, write, monkeypatch):
    Path(name).write_text("old")
    before = contents()
    assert not write("out.xml")

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert not write(name) and contents() == before and len(os.listdir()) == 2


@pytest.mark.parametrize("error", [OSError(5, "Input/output error"), KeyboardInterrupt()])
def test_several_files_are_put_back_if_the_last_cannot_take_its_place(monkeypatch, error):
    Path("a").write_text("old")
    before, replace = contents(), Path.replace

    def fail_for_main(draft, target):
        if target.name == "main":
            raise error
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", fail_for_main)
    with pytest.raises((InputError, KeyboardInterrupt)):
        Target("main").write(Path.touch, {Target("a"): Path.touch, Target("b"): Path.touch})
    assert contents() == before


def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()), daemon=True)
    reader.start()
    explorer.load("m.onnx").save("pipe")
    reader.join()
    assert Path("pipe").is_fifo() and onnx.load_from_string(received[0]).graph.node[0].op_type == "Neg"


def test_stdout_gets_the_file_and_nothing_else(capfdbinary):
    assert tgx("run", "m.onnx", "--inputs", "[1, 2]", "--save", "/dev/stdout") == 0
    Path("out.npz").write_bytes(printed := capfdbinary.readouterr().out)
    assert np.load("out.npz")["y"].tolist() == [-1, -2] and b"1 output" not in printed


@pytest.mark.parametrize("case", [IR, SAVED], ids=str)
def test_no_file_of_a_model_in_any_format_is_overwritten(case):
    shutil.copytree(case.folder, "model")
    model = explorer.load(Path("model", case.path.relative_to(case.folder)))
    files = [path for path in Path("model").rglob("*") if path.is_file() and path.suffix not in (".npz", ".json")]
    files = [path for path in files if path.name not in ("checkpoint", "fingerprint.pb", "keras_metadata.pb")]
    assert len(files) > 1
    for file in files:
        with pytest.raises(InputError, match="loaded from"):
            model.draw().save(file)


def test_an_archive_is_not_overwritten_from_another_working_directory(folder, monkeypatch):
    Path("packed.onnx").write_bytes(zipped({"m.onnx": Path("m.onnx").read_bytes()}))
    model = explorer.load("packed.onnx")
    monkeypatch.chdir("/")
    with pytest.raises(InputError, match="loaded from"):
        model.fold().extract("y").save(folder / "packed.onnx")


@pytest.mark.parametrize("given", ["in", "in/x.npy", "x=in/x.npy", '{"x": "in/x.npy"}'])
def test_inputs_are_not_overwritten(given, capsys):
    os.mkdir("in")
    np.save("in/x.npy", X)
    before = contents()
    assert tgx("run", "m.onnx", "--inputs", given, "--save", "in/x.npy") == 2
    assert "would overwrite" in capsys.readouterr().err and contents() == before
    for _ in range(2):
        assert tgx("run", "m.onnx", "--inputs", given, "--save", "in/out.npz") == 0


@pytest.mark.parametrize("given", [str, np.load])
def test_an_excerpt_does_not_overwrite_the_inputs_of_its_run(given):
    np.savez("bug.inputs.npz", x=X)
    before = contents()
    with pytest.raises(InputError, match="would overwrite"):
        explorer.load("m.onnx").debug(given("bug.inputs.npz")).extract("y").save("bug.onnx")
    assert contents() == before


def test_results_are_saved_in_the_format_that_the_suffix_names():
    for name in ("y.npy", "y.NPZ", "y.json"):
        assert tgx("run", "m.onnx", "--inputs", "[1, 2]", "--save", name) == 0
    assert np.load("y.npy").tolist() == np.load("y.NPZ")["y"].tolist() == [-1, -2]
    assert json.loads(Path("y.json").read_text())["outputs"]["y"]["values"] == [-1, -2]
    assert tgx("compare", "m.onnx", "y.json", "--inputs", "[1, 2]") == 0


@pytest.mark.parametrize("name", ["y.npy", "y.npz", "y.json"])
def test_results_that_are_cut_short_do_not_replace_the_old_ones(name):
    resource = pytest.importorskip("resource")
    onnx.save(proto_from_text("g (float[64] x) => (y) { y = Neg(x) }"), "m.onnx")
    Path(name).write_text("old")
    command = [sys.executable, "-B", "-m", "explorer", "run", "m.onnx", "--save", name]
    done = subprocess.run(
        command,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(Path(explorer.__file__).parents[1])},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (done.returncode, Path(name).read_text()) == (2, "old") and b"Cannot write" in done.stderr


def test_results_that_a_format_cannot_hold_are_refused():
    assert tgx("run", "m.onnx", "--output", "x", "--output", "y", "--save", "out.npy") == 2
    onnx.save(proto_from_text("g (string[1] x) => (y) { y = Identity(x) }"), "s.onnx")
    assert tgx("run", "s.onnx", "--inputs", '["a\\u0000"]', "--save", "out.npz") == 2
    assert sorted(os.listdir()) == ["m.onnx", "s.onnx"]


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("suffix", [".onnx", ".onnxtxt", ".textproto", ".json"])
def test_a_model_is_saved_in_the_format_that_the_suffix_names(suffix):
    proto = proto_from_text("g (float[2] x) => (y) { h = Mul(x, w)  y = LeakyRelu<alpha = 0.3>(h) }")
    proto.graph.initializer.append(numpy_helper.from_array(weight := np.float32([1 / 3, 1e-30]), "w"))
    explorer.load(proto).save(f"out{suffix}")
    assert numpy_helper.to_array(onnx.load(f"out{suffix}").graph.initializer[0]).tolist() == weight.tolist()


def test_a_text_format_that_would_drop_something_is_refused():
    proto = proto_from_text(NEGATE)
    proto.graph.input[0].doc_string = "in metres"
    with pytest.raises(InputError, match=r"graph.input\[0\].doc_string would be lost"):
        explorer.load(proto).save("out.onnxtxt")
    assert os.listdir() == ["m.onnx"]


def test_a_large_model_replaces_its_own_data_file_but_not_that_of_another(monkeypatch):
    def scaling(factor):
        proto = proto_from_text("g (float[512] x) => (y) { y = Mul(x, w) }")
        proto.graph.initializer.append(numpy_helper.from_array(np.full(512, factor, np.float32), "w"))
        return explorer.load(proto)

    def factor_of(path):
        return onnxruntime.InferenceSession(path).run(None, {"x": np.ones(512, np.float32)})[0][0]

    monkeypatch.setattr(saving, "_PROTOBUF_LIMIT", 0)
    scaling(2).save("big.onnx")
    scaling(3).save("big.onnx")
    assert sorted(os.listdir()) == ["big.onnx", "big.onnx.data", "m.onnx"]
    shutil.copy("big.onnx", "backup.onnx")
    scaling(4).save("big.onnx")
    assert (factor_of("backup.onnx"), factor_of("big.onnx")) == (3, 4)


def annotated():
    """A model in which everything that can carry a note has one, which names it."""
    proto = proto_from_text(
        """g (float[n] x, bool c) => (float[n] y) <float[1] w = {2}, float scale = {0.5}, float[n] h> {
            h = Mul(x, w)
            k = local.F(h)
            y = If<then_branch = t () => (float[n] p) <float[1] v = {3}, float s = {4}> { p = Mul(k, v) },
                   else_branch = e () => (float[n] p) { p = Neg(k) }>(c) }
        <domain: "local", opset_import: ["": 21]> F (a) => (b) { b = Abs(a) }""",
        local=1,
    )
    graph, then = proto.graph, proto.graph.node[2].attribute[0].g
    parts = {"model": proto, "graph": graph, "then": then, "function": proto.functions[0], "node": graph.node[0]}
    parts |= {"x": graph.input[0], "y": graph.output[0], "h": graph.value_info[0], "w": graph.initializer[0]}
    parts |= {"p": then.output[0], "v": then.initializer[0], "inner node": then.node[0]}
    for name, part in parts.items():
        part.doc_string = f"about {name}"
        part.metadata_props.add(key="key", value=f"metadata of {name}")
    graph.input[0].type.denotation = "AUDIO"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_TIME"
    for owner, tensor, scale in ((graph, "h", "scale"), (then, "p", "s")):
        annotation = owner.quantization_annotation.add(tensor_name=tensor)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=scale)
    return explorer.load(proto), parts


@pytest.mark.parametrize(
    "derive",
    [lambda model: model, lambda model: model.fold(), lambda model: model.extract("y").fold().extract("y")],
    ids=["saved", "folded", "extracted"],
)
def test_annotations_are_kept_at_every_level(derive):
    model, parts = annotated()
    derive(model).save("out.onnx")
    onnx.checker.check_model(saved := onnx.load("out.onnx"), full_check=True)
    notes = [f"{kind} {name}" for name in parts for kind in ("about", "metadata of")] + ["AUDIO", "DATA_TIME"]
    assert [note for note in notes if f'"{note}"' not in str(saved)] == []
    for graph, scale in ((saved.graph, 0.5), (saved.graph.node[2].attribute[0].g, 4)):
        (annotation,) = graph.quantization_annotation
        weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        assert annotation.tensor_name == graph.node[0].output[0]
        assert weights[annotation.quant_parameter_tensor_names[0].value] == scale


def test_a_path_must_be_one():
    for path in (None, "", "a\0.onnx", "absent/"):
        with pytest.raises(InputError):
            from_text(NEGATE).save(path)


def test_training_info_and_device_configurations_are_kept():
    proto = proto_from_text(NEGATE)
    proto.training_info.add().update_binding.add(key="w", value="new_w")
    proto.configuration.add(name="pair", num_devices=2)
    explorer.load(proto).save("out.onnx")
    saved = onnx.load("out.onnx")
    assert (saved.training_info, saved.configuration) == (proto.training_info, proto.configuration)


@pytest.mark.parametrize("name", ["m", "m.v2", "m.bin", "m.onnx.tmp"])
def test_a_suffix_that_names_no_format_gets_the_binary_one(tmp_path, name):
    explorer.examples.load("scorer").save(tmp_path / name)
    onnx.checker.check_model(onnx.load_model_from_string((tmp_path / name).read_bytes()))
