import ast
from pathlib import Path

import pytest

import explorer
from explorer.graph.edges import edges, invariant_inputs, iteration_results
from tests.formats.tensorflow.writing import graph, loop
from tests.support.models import from_text

LOOP = from_text("""
    g (int64 n, bool go, float[2] x, float[2] w) => (float[2] y, float[2] v, float[n, 2] all) {
        y, v, all = Loop(n, go, x, w) <body = b (int64 i, bool c, float[2] s, float[2] k)
                                          => (bool more, float[2] t, float[2] same, float[2] each) {
            more = Not(c)
            t = Add(s, k)
            same = Identity(k)
            each = Neg(t)
        }>
    }""").network


def described(*nodes):
    return {(edge.source, edge.target, edge.kind.name) for node in nodes for edge in edges(node)}


def test_a_loop():
    assert described(LOOP.producer("y")) == {
        *[("n", "i", "TRIP_COUNT"), ("", "i", "COUNTER"), ("go", "", "START"), ("more", "", "CONTINUE")],
        *[("go", "c", "INITIAL"), ("x", "s", "INITIAL"), ("w", "k", "INITIAL")],
        *[("more", "c", "BACK"), ("t", "s", "BACK"), ("same", "k", "BACK")],
        *[("t", "y", "RESULT"), ("same", "v", "RESULT"), ("each", "all", "GATHER")],
        *[("x", "y", "BYPASS"), ("w", "v", "BYPASS")],
    }
    assert iteration_results(LOOP.producer("y")) == ["t", "same", "each"]
    assert described(LOOP.producer("t")) == set()


def test_a_carried_value_that_comes_back_unchanged_is_invariant():
    assert invariant_inputs(LOOP, LOOP.producer("y")) == {"k": "w"}


def test_a_scan_slices_its_input():
    network = from_text("""
        g (float[3, 2] x) => (float[3, 2] y) {
            y = Scan(x) <num_scan_inputs = 1, body = b (float[2] row) => (float[2] out) { out = Neg(row) }>
        }""").network
    assert described(network.producer("y")) == {("x", "row", "SLICE"), ("out", "y", "GATHER")}


def test_a_branch_has_a_result_in_each_body():
    network = from_text("""
        g (float[2] x, bool p) => (float[2] y) {
            y = If(p) <then_branch = t () => (float[2] a) { a = Exp(x) },
                       else_branch = e () => (float[2] b) { b = Log(x) }>
        }""").network
    found = [(edge.source, edge.target, edge.body.role) for edge in edges(network.producer("y"))]
    assert found == [("a", "y", "then"), ("b", "y", "else")]


def test_a_tensorflow_frame_is_described_in_the_same_terms():
    network = graph("x = Placeholder() f[-1]\n" + loop("Neg(y)")).network
    assert described(*map(network.node, ["x", "enter_y", "merge_y", "switch_y", "out", "loop"])) == {
        ("x:0", "enter_y:0", "FORWARD"),
        ("enter_y:0", "merge_y:0", "INITIAL"),
        ("next_y:0", "merge_y:0", "BACK"),
        ("merge_y:0", "switch_y:0", "FORWARD"),
        ("merge_y:0", "switch_y:1", "FORWARD"),
        ("switch_y:0", "out:0", "RESULT"),
    }
    assert "next_y:0" in iteration_results(network.node("loop"))


PACKAGE = Path(explorer.__file__).parent
ENGINES = {"graph", "solver", "evaluator", "debugger", "formats"}
GATE_WORDS = {"gate", "Gate", "GatedLoop", "FrameGates", "on_demand"}


def gate_words_in(source):
    parts = [part for part in ast.walk(ast.parse(source)) if isinstance(part, ast.Attribute | ast.alias)]
    return GATE_WORDS.intersection(part.attr if isinstance(part, ast.Attribute) else part.name for part in parts)


@pytest.mark.parametrize("source", ["node.gate is None", "from explorer.graph import Gate", "network.on_demand"])
def test_a_use_of_gates_is_noticed(source):
    assert gate_words_in(source)


def test_only_the_engines_and_readers_know_of_gates():
    """Any other code asks `edges`, or a property of the node."""
    paths = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in ENGINES]
    assert {path: words for path in paths if (words := gate_words_in(path.read_bytes()))} == {}
