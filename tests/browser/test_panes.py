"""The widget on a laptop's screen: what is in sight, and the handles between its panes."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import literal, tab, written

# Whether each of these elements is wholly in the window, and not clipped or covered.
IN_SIGHT = """elements => elements.length > 0 && elements.every(element => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const hits = [top + 5, bottom - 5].map(y => document.elementFromPoint((left + right) / 2, y));
    return hits.every(hit => element.contains(hit));
})"""


@pytest.fixture
def laptop(lab):
    before = lab.page.viewport_size
    lab.page.set_viewport_size({"width": 1366, "height": 768})
    yield lab
    lab.page.set_viewport_size(before)


def wait_until_in_sight(widget, selector):
    widget.page.wait_for_function(
        f"([root, selector]) => ({IN_SIGHT})([...root.querySelectorAll(selector)])",
        arg=[widget.element_handle(), selector],
    )


def size(locator, side):
    return round(locator.bounding_box()[side])


def drag(handle, right, down):
    box, mouse = handle.bounding_box(), handle.page.mouse
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    mouse.move(x, y)
    mouse.down()
    mouse.move(x + right, y + down, steps=2)
    mouse.up()


def test_the_plot_and_its_sliders_are_in_sight_beside_an_open_tab_and_the_panes_resize(laptop):
    widget = laptop.explore(literal("keras_mobilenet_frozen") + ", [numpy.random.rand(2, 64, 48, 3).astype('f')]")
    laptop.python("view.select(next(node for node in view.model.nodes if node.op_type == 'Conv2D'))")
    page, inspector = tab(widget, "Inputs"), widget.locator(".tgx-inspector")
    expect(inspector.locator(".readout")).to_contain_text("↓ height")
    inspector.get_by_role("button", name="heatmap", exact=True).click()
    expect(inspector.locator(".sliders label")).to_have_count(2)
    widget.evaluate("root => root.scrollIntoView()")
    wait_until_in_sight(widget, ".tgx-tensor :is(.plot, .track), .tgx-controls .buttons, .tab-bar")

    for name, pane, side, move, change in (
        ("Width of the inspector", inspector, "width", (-90, 0), 90),
        ("Height of the tab", page, "height", (0, -50), 50),
        ("Height of the widget", widget, "height", (0, -40), -40),
    ):
        handle, before = widget.get_by_role("separator", name=name), size(pane, side)
        drag(handle, *move)
        assert size(pane, side) == pytest.approx(before + change, abs=1)
        handle.press("ArrowRight" if side == "width" else "ArrowDown")
        assert abs(size(pane, side) - before - change) == pytest.approx(20, abs=1)
        handle.dblclick()
        assert size(pane, side) == before


def test_the_status_is_whole_and_numbers_in_cells_stand_apart(laptop):
    name = "a_node_with_quite_a_long_name"
    model = written(laptop, f'g (float[3, 6] x) => (y) {{ ["{name}"] y = Neg(x) }}')
    widget = laptop.explore(model + ", [numpy.linspace(100.5, 900.5, 18, dtype='f').reshape(3, 6)]")
    laptop.python(f"view.debugger.break_at('{name}'); view.debugger.resume()")
    status = widget.locator(".tgx-status")
    expect(status).to_contain_text("breakpoint")
    assert status.evaluate("line => line.scrollWidth <= line.clientWidth && line.scrollHeight <= line.clientHeight")

    numbers = widget.locator(".tgx-tensor :is(.on-light, .on-dark)")
    expect(numbers).to_have_count(18)
    edges = numbers.evaluate_all("all => all.slice(0, 6).map(each => each.getBoundingClientRect().toJSON())")
    assert min(right["left"] - left["right"] for left, right in itertools.pairwise(edges)) >= 6
