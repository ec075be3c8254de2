"""Without a run, the numbers are those of the costliest run, and never a sum over branches that exclude each other."""

import itertools

import numpy as np
import pytest

import explorer
from explorer.dims import evaluate
from tests.formats.tensorflow.writing import graph
from tests.support.corpus import case
from tests.support.models import from_text


def branch(name, test, then, otherwise):
    """An If whose branches multiply `x` by itself so many times."""

    def body(stem, part):
        if isinstance(part, str):
            return f"{stem} () => ({part.split()[0]}) {{ {part} }}"
        steps = (f"{stem}{at + 1} = MatMul({stem}{at}, x)" for at in range(part))
        return f"{stem} () => ({stem}{part}) {{ {stem}0 = Neg(x) {' '.join(steps)} }}"

    return f"{name} = If({test})<then_branch = {body(f'{name}t', then)}, else_branch = {body(f'{name}e', otherwise)}>"


def onnx_model(nodes):
    return from_text(f"g (float[3, 3] x, bool a, bool b) => (y) <int64 five = {{5}}> {{ {nodes} }}")


def twice(test):
    return onnx_model(f"c = {test} d = {test} {branch('p', 'c', 0, 2)} {branch('q', 'd', 3, 0)} y = Add(p, q)")


def in_loop(nodes):
    return f'y = Loop<body = step (i, go, h) => (on, z) {{ on = Identity(go) {nodes} z = Add(h, p) }}>(five, "", x)'


def switches(second):
    return graph(f"""x = Placeholder() f[3,3] \n a = Placeholder() b[] \n b = Placeholder() b[] \n c = LogicalNot(a)
        s = Switch(x, a) \n t = MatMul(s:1, s:1) \n e = MatMul(s, s) \n f = MatMul(e, e) \n m = Merge(t, f)
        r = Switch(m, {second}) \n u = Neg(r:1) \n v = MatMul(r, r) \n w = MatMul(v, v) \n n = Merge(u, w) \n y = Neg(n)""")


MODELS = {
    "one": lambda: onnx_model(branch("y", "a", 1, 2)),
    "nested": lambda: onnx_model(branch("y", "a", 2, branch("p", "b", 1, 3))),
    "nested on one flag": lambda: onnx_model(branch("y", "a", branch("p", "a", 1, 5), 2)),
    "independent": lambda: onnx_model(f"{branch('p', 'a', 1, 2)} {branch('q', 'b', 3, 1)} y = Add(p, q)"),
    "one flag twice": lambda: onnx_model(f"{branch('p', 'a', 0, 2)} {branch('q', 'a', 3, 0)} y = Add(p, q)"),
    "negated": lambda: onnx_model(f"c = Not(a) {branch('p', 'c', 2, 0)} {branch('q', 'a', 3, 0)} y = Add(p, q)"),
    "cast twice": lambda: twice("Cast<to = 9>(a)"),
    "computed twice": lambda: twice("And(a, b)"),
    "in a loop": lambda: onnx_model(in_loop(branch("p", "a", 1, 2))),
    "switches": lambda: switches("b"),
    "negated switches": lambda: switches("c"),
}


def shown_macs(cost):
    (line,) = [line for line in str(cost).splitlines() if line.startswith("  multiply-accumulates")]
    return int(line.split()[1].replace(",", ""))


@pytest.mark.parametrize("name", MODELS)
def test_the_report_shows_the_costliest_run(name):
    model = MODELS[name]()
    flags = itertools.product(map(np.array, (False, True)), repeat=2)
    runs = [model.cost(dict(zip("xab", (np.ones((3, 3), np.float32), *each), strict=True))) for each in flags]
    cost = model.cost()
    assert shown_macs(cost) == max(run.macs for run in runs)
    assert cost.peak_bytes == max(run.peak_bytes for run in runs)
    assert [note.kind for note in cost.notes] == ["branch_chosen"]


def test_branches_of_equal_cost_give_a_number():
    assert onnx_model(branch("y", "a", 2, 2)).cost().macs == 54


def test_the_runs_of_two_branches_add_up_to_the_iterations():
    test = "s = ReduceSum<keepdims = 0>(h)  d = Cast<to = 9>(s)"
    cost = onnx_model(in_loop(f"{test} {branch('p', 'd', 1, 2)}")).cost()
    (symbol,) = cost.symbols
    assert [evaluate(cost.macs, {symbol: runs}) for runs in (0, 2, 5)] == [10 * 27, 8 * 27, 5 * 27]


@pytest.mark.parametrize("name", ["v2_if_case_call", "if_branches"])
def test_the_branches_of_a_node_run_as_often_as_it_does(name):
    model = explorer.load(case(name).path)
    nodes = model.cost().nodes
    branching = [node for node in model.nodes if node.op_type in ("If", "StatelessIf", "Case", "StatelessCase")]
    assert branching
    for node in branching:
        runs = [next(nodes[each.name].runs for each in body.nodes[::-1] if each.name in nodes) for body in node.bodies]
        assert sum(runs) == nodes[node.name].runs


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Greater(u, zero)", "LessOrEqual(u, zero)"),
        ("Greater(u, zero)", "Less(u, zero)"),
        ("Greater(u, v)", "GreaterOrEqual(v, u)"),
        ("Greater(u, one)", "Greater(zero, u)"),
        ("Equal(u, zero)", "Equal(u, one)"),
        ("Greater(u, zero)", "Less(u, one)"),
        ("Greater(u, zero)", "Less(v, zero)"),
    ],
)
def test_comparisons_of_one_value_count_only_the_branches_that_it_can_take_together(first, second):
    nodes = f"c = {first} d = {second} {branch('p', 'c', 2, 0)} {branch('q', 'd', 3, 0)} y = Add(p, q)"
    model = from_text(
        f"g (float[3, 3] x, float u, float v) => (y) <float zero = {{0}}, float one = {{1}}> {{ {nodes} }}"
    )
    pairs = itertools.product(np.array([-1, 0, 0.5, 1, 2], np.float32), np.array([-1, 0], np.float32))
    runs = [model.cost({"x": np.ones((3, 3), np.float32), "u": u, "v": v}) for u, v in pairs]
    assert shown_macs(model.cost()) == max(run.macs for run in runs)


def test_many_switches_still_have_a_peak():
    lines = ["m0 = Placeholder() f[3,3]"]
    for at in range(8):
        lines += [f"c{at} = Placeholder() b[]", f"s{at} = Switch(m{at}, c{at})", f"t{at} = Neg(s{at}:1)"]
        lines += [f"a{at} = Neg(s{at})", f"b{at} = Neg(a{at})", f"d{at} = Add(a{at}, b{at})"]
        lines += [f"e{at} = Add(d{at}, s{at})", f"m{at + 1} = Merge(t{at}, e{at})"]
    model = graph("\n".join([*lines, "y = Neg(m8)"]))
    run = model.cost({"m0": np.ones((3, 3), np.float32), **{f"c{at}": np.array(False) for at in range(8)}})
    cost = model.cost()
    assert cost.peak_bytes == run.peak_bytes and "peak_searched" in [note.kind for note in cost.notes]
