"""Loading PyTorch's objects, and comparing an export with its module."""

import collections
import copy
import inspect

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import explorer
from explorer.errors import InputError, ModelError
from tests.formats.torch.real.exporting import EXPORTERS, blamed, exported

X = torch.randn(3, 5, 8, generator=torch.Generator().manual_seed(0))
both_exporters = pytest.mark.parametrize("exporter", EXPORTERS)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def line_of(text, holder):
    lines, start = inspect.getsourcelines(holder)
    return start + next(at for at, line in enumerate(lines) if text in line)


class Block(nn.Module):
    def __init__(self, axis=-1, activation=F.gelu, doubles=False):
        super().__init__()
        self.fc, self.out, self.norm, self.drop = nn.Linear(8, 8), nn.Linear(8, 8), nn.LayerNorm(8), nn.Dropout(0.5)
        self.axis, self.activation, self.doubles = axis, activation, doubles

    def forward(self, x):
        y = self.activation(self.fc(x)) + 1
        y = (y @ x.transpose(1, 2)).softmax(self.axis) @ x
        y = self.out(y)
        if self.doubles:
            y = y * 2
        return self.norm(x + self.drop(y))


def blocks():
    return nn.Sequential(collections.OrderedDict(first=Block(), second=Block(), third=Block())).eval()


def changed(module, path, **attributes):
    module = copy.deepcopy(module)
    vars(module.get_submodule(path)).update(attributes)
    return module


def test_a_module_is_loaded_as_its_export_and_left_as_it_was():
    module = blocks().train()
    model = explorer.load(module, example=(X,), dynamic_shapes=({0: "batch"},))
    assert all(each.training and not each._forward_hooks for each in module.modules())
    assert (
        "export of the module Sequential" in repr(model)
        and str(model.infer()[model.outputs[0]]) == "float32[batch, 5, 8]"
    )
    (result,) = model.run(X[:2]).values()
    np.testing.assert_allclose(result, module.eval()(X[:2]).detach(), atol=1e-5)
    softmax = next(node for node in model.nodes if node.op_type == "Softmax")
    assert softmax.location[:3] == (__file__, line_of("softmax", Block), "first")


def test_programs_are_loaded_and_a_pt2_file_gets_advice_that_works(tmp_path):
    module = Block().eval()
    torch.export.save(torch.export.export(module, (X,)), tmp_path / "block.pt2")
    with pytest.raises(ModelError, match=r"explorer\.load\(torch\.export\.load\(path\)\)"):
        explorer.load(tmp_path / "block.pt2")
    for program in torch.export.load(tmp_path / "block.pt2"), torch.onnx.export(module, (X,), verbose=False):
        model = explorer.load(program)
        assert "an export" in repr(model) and explorer.compare(model, module(X), X).agrees


def test_the_widget_opens_on_the_example():
    for view in explorer.explore(Block(), example=(X,)), explorer.explore(Block(), {"x": X.numpy()}):
        np.testing.assert_array_equal(view.debugger.inputs["x"], X)
        view.close()


class Branching(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return x * 2
        return x.tanh()


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.linalg.eigh(x @ x.mT)[0]


def test_a_failed_export_names_the_users_line():
    with pytest.raises(ModelError, match=rf"test_modules\.py:{line_of('if x.sum', Branching)} \(`if x.sum\(\) > 0:`\)"):
        explorer.load(nn.Sequential(nn.ReLU(), Branching()), example=X)
    with pytest.raises(ModelError, match=rf"test_modules\.py:{line_of('self.fc(x)', Block)}"):
        explorer.load(Block(), example=X[..., :3])
    with pytest.raises(ModelError, match=rf"test_modules\.py:{line_of('eigh', Spectrum)}"):
        explorer.load(Spectrum(), example=X)  # it is traced, but ONNX lacks the op
    with pytest.raises(InputError, match="example="):
        explorer.load(Block())


def test_a_view_that_needs_the_strides_of_fused_attention_still_runs():
    class Heads(nn.Module):
        def forward(self, x):
            heads = x.view(3, 5, 2, 4).transpose(1, 2)
            return F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).view(3, 5, 8)

    assert explorer.compare(exported(Heads(), (X,), "legacy"), Heads(), X).agrees


@both_exporters
@pytest.mark.parametrize(
    ("path", "change", "op_type", "text"),
    [
        ("second", {"axis": 1}, "Softmax", "softmax"),
        ("second", {"activation": F.relu}, "Relu", "self.activation"),
        ("second", {"doubles": True}, "Mul", "y * 2"),
        ("second.norm", {"eps": 0.1}, "LayerNormalization", "self.norm("),
    ],
)
def test_a_change_is_named_by_its_node_module_and_line(exporter, path, change, op_type, text):
    module = blocks()
    model = exported(
        changed(module, path, **change), (X,), exporter, **({"verbose": True} if exporter == "legacy" else {})
    )
    comparison = explorer.compare(model, module, X)
    node, line = blamed(comparison), line_of(text, Block.forward)
    assert (node.op_type, node.location.module, node.location.line) == (op_type, path, line), comparison
    assert comparison.culprits == [comparison.first.node] and f"test_modules.py:{line} in {path}" in str(comparison)


@both_exporters
def test_an_op_that_the_export_lacks_is_named_by_the_modules_line(exporter):
    module = blocks()
    comparison = explorer.compare(exported(module, (X,), exporter), changed(module, "second", doubles=True), X)
    assert blamed(comparison).location.module == "second.out"
    assert f"goes on to `mul` at test_modules.py:{line_of('y * 2', Block)} in second" in str(comparison)


def test_an_activation_that_passes_the_right_result_on_is_still_the_one_at_fault():
    linear = nn.Linear(8, 8)
    model = exported(nn.Sequential(linear, nn.ReLU()), (X,), "legacy")
    assert blamed(explorer.compare(model, nn.Sequential(linear, nn.Sigmoid()), X)).op_type == "Relu"


@both_exporters
def test_each_of_several_changes_is_a_culprit(exporter):
    module = blocks()
    wrong = changed(changed(module, "first", axis=1), "third", activation=F.relu)
    comparison = explorer.compare(exported(wrong, (X,), exporter), module, X)
    nodes = map(comparison.model.network.node, comparison.culprits)
    assert {(node.op_type, node.location.module) for node in nodes} == {("Softmax", "first"), ("Relu", "third")}


def test_a_branch_on_data_is_caught_by_the_sample_that_takes_the_other_way():
    module = nn.Sequential(collections.OrderedDict(gate=Branching(), fc=nn.Linear(8, 8)))
    model = exported(module, (X.abs(),), "legacy")
    assert explorer.compare(model, module, X.abs() + 1).agrees
    comparison = explorer.compare(model, module, dataset=[X.abs(), -X.abs()])
    assert blamed(comparison).name == "/gate/Mul" and comparison.worst_sample.number == 1
    np.testing.assert_allclose(comparison.tensors(comparison.first.name)[1], (-X.abs()).tanh(), rtol=1e-6)


class Awkward(nn.Module):
    """Shared modules, in-place ops, fused layers, a recurrent layer and attention, with nested arguments and results."""

    def __init__(self):
        super().__init__()
        self.shared, self.relu = nn.Linear(8, 8), nn.ReLU(inplace=True)
        self.again = self.shared
        self.parts = nn.ModuleDict({"conv": nn.Conv1d(5, 5, 3, padding=1), "norm": nn.BatchNorm1d(5)})
        self.parts["norm"].running_var.fill_(3)
        self.lstm, self.attention = nn.LSTM(8, 8, batch_first=True), nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x, pair):
        y = self.relu(self.shared(x))
        y += self.relu(self.again(pair[0]))
        y[:, 0] *= 2
        z = self.relu(self.parts["norm"](self.parts["conv"](y)))
        z, (hidden, _) = self.lstm(z + pair[1])
        z, weights = self.attention(z, z, z)
        return {"z": self.shared(z), "more": (hidden, weights, y)}


@both_exporters
def test_an_awkward_module_raises_no_alarm(exporter):
    module, arguments = Awkward().eval(), (X, (X + 1, X * 2))
    model = exported(module, arguments, exporter)
    by_name = dict(zip(model.inputs, (X.numpy(), X.numpy() + 1, X.numpy() * 2), strict=True))
    for inputs, other_inputs in (arguments, None), (by_name, arguments), *[(by_name, None)] * (exporter == "dynamo"):
        comparison = explorer.compare(model, module, inputs, other_inputs=other_inputs)
        assert comparison.agrees and not comparison.notes and comparison.values.keys() >= set(model.outputs), comparison
    wrong = copy.deepcopy(module)
    wrong.parts["norm"].eps = 1.0
    assert blamed(explorer.compare(model, wrong, arguments)).op_type == "Conv"  # the export has fused the two


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.norm, self.seen = nn.Linear(8, 8), nn.BatchNorm1d(5), []
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        self.last = torch.rand(1)
        self.seen.append(1)
        return self.norm(self.fc(x.mul_(2)))


@pytest.mark.parametrize("fails", [False, True])
def test_the_module_and_the_inputs_are_left_as_they_were(fails):
    module, x = Stateful(), X.clone()
    model = exported(copy.deepcopy(module).eval(), (X.clone(),), "legacy")
    module.fc.eval().weight.grad = torch.ones(8, 8)
    module.fc.register_forward_hook(lambda *_: 1 / 0 if fails else None)

    def state():
        modules = [
            (each.training, sorted(vars(each)), len(each._forward_hooks), len(each._forward_pre_hooks))
            for each in module.modules()
        ]
        tensors = [*module.state_dict().values(), module.fc.weight.grad, x, torch.get_rng_state()]
        return (
            modules,
            [each.tolist() for each in tensors],
            module.seen[:],
            module.fc.bias.grad,
            torch.is_grad_enabled(),
        )

    before = state()
    if fails:
        with pytest.raises(InputError, match=r"Stateful fails at test_modules\.py:\d+ .* with ZeroDivisionError"):
            explorer.compare(model, module, x)
    else:
        comparison = explorer.compare(model, module, x)
        assert comparison.agrees and [note.kind for note in comparison.notes] == ["module_in_training_mode"]
    assert state() == before


def test_a_module_is_compared_with_its_own_export_in_one_call():
    module = blocks()
    assert explorer.compare(module, module, X).agrees
    assert explorer.compare(explorer.load(module, X), module).agrees  # on the example


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_scripted_compiled_and_wrapped_modules_are_the_other_side_too():
    module = blocks()
    model = exported(changed(module, "second", axis=1), (X,), "legacy")
    for other in torch.jit.trace(module, X), torch.compile(module), nn.Sequential(module):
        assert blamed(explorer.compare(model, other, X)).name == "/second/Softmax"


class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x + torch.randn_like(x))


def test_random_numbers_are_taken_from_the_module():
    module = Noisy(8, 8).eval()
    assert explorer.compare(exported(module, (X,), "legacy"), module, X).agrees


def test_a_float16_export_agrees_at_the_default_tolerance_and_a_change_is_still_named():
    module = blocks()
    model = exported(copy.deepcopy(module).half(), (X.half(),), "legacy")
    for other in module, copy.deepcopy(module).half():
        assert (comparison := explorer.compare(model, other, X.half().numpy())).agrees, comparison
    wrong = changed(module, "second.norm", eps=0.02)
    assert blamed(explorer.compare(model, wrong, X.half().numpy())).location.module == "second.norm"
