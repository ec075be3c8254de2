"""The graph alone: search, colourings, hidden shape arithmetic and the selection."""

import re

import ipywidgets
import pytest

import explorer
from explorer.views import palette
from tests.support.corpus import case, cases
from tests.support.models import from_text
from tests.views.test_structure import residual_stack
from tests.widgets.driving import key, plain, post

SOFTMAX = "/bert/encoder/layer.1/attention/self/Softmax"


def pane(model, **options):
    return explorer.GraphView(model, **options)._graph


@pytest.fixture
def graph():
    return pane(case("bert_legacy").path)


def found(graph, query):
    post(graph, "search", query=query)
    return re.findall(r'title="([^"]*)"', graph._results["html"])


def colours(graph):
    names = {name: key for key, name in re.findall(r'data-key="(\w+)"[^>]* data-(?:node|value)="([^"]*)"', graph.svg)}
    tints, shades = graph._colours["tints"], graph._colours["palette"]
    return {name: shades[tints[key]["place"]] for name, key in names.items() if key in tints}


def test_search_reaches_into_folded_scopes(graph):
    assert found(graph, "softmax layer.1") == [SOFTMAX]
    assert graph.marks["found"] == [key(graph, "bert/encoder/layer.1")]
    post(graph, "go", key=re.search(r'data-key="(\w+)"', graph._results["html"])[1])
    assert graph.selected == SOFTMAX and graph.marks["selected"] == graph.marks["found"] == [key(graph, SOFTMAX)]
    assert plain(graph._breadcrumb).endswith("›layer.1›attention›self")
    post(graph, "home")
    assert graph.selected is None and SOFTMAX not in graph.svg


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("add", ["add", "address"]),
        ("op:add", ["add"]),
        ("name:add", ["add", "address"]),
        ("dtype:int8", ["narrow"]),
        ("int8", ["narrow", "address"]),
        ("shape:[3, n]", ["flip", "narrow"]),
        ("float32[3,n", ["flip"]),
        ("op:cast [n, 3]", ["address"]),
        ("op:input", ["x"]),
        ("wide", ["address"]),
        ("conv", []),
        ("  ", []),
    ],
)
def test_search_by_name_op_dtype_and_shape(query, expected):
    model = from_text("""g (float[n, 3] x) => (small, wide) {
        [flip] t = Transpose(x)   [narrow] small = Cast<to = 3>(t)
        [add] y = Add(x, x)       [address] wide = Cast<to = 2>(y)
    }""")
    assert found(pane(model), query) == expected


def test_shape_arithmetic_is_written_into_its_readers():
    model = from_text("""g (float[n, 4] x, int64[1] k) => (y, size, z) <int64[1] zero = {0}, int64[1] rest = {-1}> {
        [measure] s = Shape(x)    [pick] rows = Gather(s, zero)    [join] target = Concat<axis = 0>(rest, rows)
        [reshape] y = Reshape(x, target)
        [give] size = Size(x)
        [with_data] z0 = Add(rows, k)    [copy] z = Identity(z0)
    }""")
    graph = pane(model, shape_arithmetic=False)
    assert re.findall('data-node="([^"]*)"', graph.svg) == ["reshape", "give", "with_data", "copy"]
    assert "shape = [-1, n]" in graph.svg
    graph.select("pick")
    assert 'data-node="measure"' in graph.svg and not graph._options["hides"]
    post(graph, "arithmetic", shown=False)
    assert 'data-node="measure"' not in graph.svg


@pytest.mark.parametrize("each", [*cases("tensorflow"), *cases("openvino")], ids=str)
def test_every_format_draws_in_every_colouring_without_its_arithmetic(each):
    graph = pane(each.path, shape_arithmetic=False)
    assert not graph.problem
    for name in ("Dtype", "Unknown facts"):
        post(graph, "colour", name=name)
        assert colours(graph) and graph._colours["legend"]


def test_colouring_by_dtype_and_by_what_is_unknown():
    model = from_text(
        """g (float[n] x) => (y, mystery) {
            [positive] p = Greater(x, x)   [where] y = NonZero(p)   [custom] mystery = my.Op(x)
        }""",
        my=1,
    )
    graph = pane(model)
    post(graph, "colour", name="Dtype")
    assert len({colours(graph)[name] for name in ("x", "positive", "where", "custom")}) == 4
    assert all(name in graph._colours["legend"] for name in ("float32", "bool", "int64"))
    post(graph, "colour", name="Unknown facts")
    assert [colours(graph)[name] for name in ("positive", "where", "custom")] == [
        palette.GREY,
        palette.SKY,
        palette.RED,
    ]


def test_the_selection_can_be_set_and_observed_and_closing_leaves_nothing():
    before, heard = set(ipywidgets.widgets.widget._instances), []
    view = explorer.GraphView(case("bert_legacy").path, layout={"height": "300px"})
    view.observe(lambda change: heard.append(change.new), "selected")
    post(view._graph, "select", key=key(view, "input_ids"))
    view.selected = f"{SOFTMAX}_output_0"
    view.selected = "bert/pooler"
    assert heard == ["input_ids", SOFTMAX, "bert/pooler"]
    with pytest.raises(explorer.ExplorerError, match="Did you mean"):
        view.selected = SOFTMAX[:-1]
    assert view.selected == view._graph.selected == "bert/pooler"
    view.close()
    assert set(ipywidgets.widgets.widget._instances) <= before


def test_requirements_are_flagged_on_the_scope_that_hides_them(graph):
    assert re.search(r'data-node="bert/embeddings">(?:(?!data-node).)*Requires seq &lt;= 64', graph.svg)


def test_a_counter_that_nothing_reads_does_not_stretch_its_frame():
    svg = pane(case("script_nested_loops").path).svg
    tops = {name: float(y) for y, name in re.findall(r'translate\([\d.]+ ([\d.]+)\)" data-\w+="([^"]*)"', svg)}
    assert tops["45"] > tops["/mix/Gemm"]  # which comes before the inner loop


def test_a_large_model_of_many_loops_starts_with_them_folded():
    assert 'class="frame control"' not in pane(case("v2_while_tensor_list").path).svg
    assert 'class="frame control"' in pane(case("keras_lstm").path).svg


def test_an_instance_of_a_repeat_is_chosen_by_its_button_or_by_going_to_a_node():
    graph = pane(residual_stack(12))
    post(graph, "instance", key=graph.outline.key(graph.outline.find("block 7")))
    assert graph.selected == "block 7" and 'data-scope="block 7"' in graph.svg
    assert 'data-node="block 1 … block 6"' in graph.svg
    graph.select("e1")
    assert 'data-scope="block 2"' in graph.svg and plain(graph._breadcrumb).endswith("›block 2")
