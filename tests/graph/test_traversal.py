from explorer.graph.traversal import ancestors, copy_chain, descendants, reachable
from tests.support.models import from_text

NETWORK = from_text("""
    g (float[2] x, float[2] w, bool p) => (float[2] y, float[2] z) {
        a = Neg(x)
        b = Identity(a)
        c = Identity(b)
        y = If(p) <
            then_branch = t () => (float[2] up) { up = Exp(c) },
            else_branch = e () => (float[2] down) { down = Log(w) }
        >
        z = Abs(w)
    }""").network


def op_types(nodes):
    return [node.op_type for node in nodes]


def test_a_search_gives_each_item_once_and_the_nearest_first():
    neighbours = {1: [2, 3], 2: [4, 1], 3: [4], 4: [4], 5: [1]}
    assert reachable([1, 1], neighbours.__getitem__) == [1, 2, 3, 4]


def test_a_node_is_walked_with_its_bodies():
    assert op_types(NETWORK.producer("y").walk()) == ["If", "Exp", "Log"]
    assert op_types(NETWORK.enclosing(NETWORK.value("up"))) == ["If"]
    assert NETWORK.enclosing_loops(NETWORK.value("up")) == []
    assert NETWORK.graph_of(NETWORK.producer("down")).role == "else"


def test_ancestors_include_bodies_and_end_where_they_are_told_to():
    assert ancestors(NETWORK, ["y"]) == {"y", "p", "up", "down", "w", "c", "b", "a", "x"}
    assert ancestors(NETWORK, ["up"], stops=["a"]) == {"up", "c", "b"}
    assert ancestors(NETWORK, ["up"], through=lambda node: node.op_type != "Neg") == {"up", "c", "b", "a"}


def test_descendants_include_the_node_whose_body_captures_a_value():
    assert sorted(op_types(descendants(NETWORK, ["b"]))) == ["Exp", "Identity", "If"]
    assert descendants(NETWORK, ["x"], through=lambda node: node.op_type != "Identity") == [NETWORK.producer("a")]


def test_a_copy_leads_back_to_its_original():
    assert copy_chain(NETWORK, "c") == ["c", "b", "a"]


def test_a_cycle_of_copies_ends():
    network = from_text("g (float[2] x) => (float[2] a) { a = Identity(b) \n b = Identity(a) }").network
    assert set(copy_chain(network, "a")) <= ancestors(network, ["a"]) == {"a", "b"}
