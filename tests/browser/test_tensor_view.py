"""The tensor view alone in an ipywidgets layout. All tests share one notebook and one view."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from explorer.views import palette

NOTEBOOK = """
import explorer, ipywidgets, ml_dtypes, numpy as np
cube = np.arange(3 * 20 * 30, dtype=np.float32).reshape(3, 20, 30)
view = explorer.TensorView(cube, axis_names=["batch", "seq", ""])
box = ipywidgets.VBox([view, explorer.TensorView(np.float32(7))])
box
"""


class View:
    def __init__(self, lab):
        self.lab, self.page = lab, lab.page
        self.root = lab.notebook.locator(".tgx-tensor").first
        self.readout, self.plot = self.root.locator(".readout"), self.root.locator(".plot")

    def python(self, code):
        """Runs it, and waits until the browser has drawn what it led to."""
        *printed, serial = self.lab.python(f"{code}\nprint(view._view['serial'])").split("\n")
        self.page.wait_for_function(
            "([root, serial]) => Number(root.dataset.serial) >= serial", arg=[self.root.element_handle(), int(serial)]
        )
        return "\n".join(printed)

    def show(self, arguments):
        self.page.mouse.move(0, 0)
        self.python(f"view.show({arguments})")

    def resize(self, width):
        self.lab.python(f"box.layout.width = '{width}px'")
        expect(self.root).to_have_js_property("clientWidth", width)
        expect(self.root.locator(".frame.wide")).to_have_count(int(width >= 700))

    def choose(self, kind):
        self.root.get_by_role("button", name=kind, exact=True).click()
        expect(self.root).to_have_attribute("data-kind", kind)

    def centre(self, x, y):
        """Where on the page that cell of the canvas is."""
        canvas = self.root.locator("canvas")
        canvas.scroll_into_view_if_needed()
        box, (columns, rows) = canvas.bounding_box(), canvas.evaluate("canvas => [canvas.width, canvas.height]")
        return box["x"] + (x + 0.5) * box["width"] / columns, box["y"] + (y + 0.5) * box["height"] / rows

    def point(self, x, y):
        self.page.mouse.move(*self.centre(x, y))

    def colours(self):
        rows = self.root.locator("canvas").evaluate(
            """canvas => Array.from({ length: canvas.height }, (_, y) => {
                const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
                const hex = (at) => data[at].toString(16).padStart(2, "0");
                return Array.from({ length: canvas.width }, (_, x) => `#${hex(4 * x)}${hex(4 * x + 1)}${hex(4 * x + 2)}`);
            })"""
        )
        return np.array(rows)


@pytest.fixture(scope="module")
def opened(shared_lab):
    shared_lab.open("tensors.ipynb", NOTEBOOK)
    shared_lab.run_all()
    return View(shared_lab)


@pytest.fixture
def view(lab, opened):
    opened.resize(300)
    opened.show("cube, ['batch', 'seq', '']")
    return opened


def test_a_heatmap_reads_the_value_under_the_pointer_on_the_axes_picked(view):
    expect(view.readout).to_have_text("↓ seq → axis 2")
    view.point(7, 5)
    expect(view.readout).to_have_text("[0, 5, 7] = 157")
    view.root.get_by_role("slider", name="batch").fill("2")
    expect(view.readout).to_have_text("[2, 5, 7] = 1357")
    view.root.get_by_label("rows", exact=True).select_option(label="0: batch · 3")
    view.root.get_by_role("slider", name="seq").fill("4")
    expect(view.root.locator("canvas")).to_have_attribute("height", "3")
    view.point(7, 1)
    expect(view.readout).to_have_text("[1, 4, 7] = 727")
    assert view.python("print((view.plot().axes[0].images[0].get_array() == cube[:, 4]).all())") == "True"
    expect(view.lab.notebook.locator(".tgx-tensor").last.locator(".scalar")).to_have_text("7.0")


def test_dragging_zooms_in(view):
    view.point(10, 4)
    view.page.mouse.down()
    view.point(14, 6)
    view.page.mouse.up()
    expect(view.root.locator("canvas")).to_have_attribute("width", "5")
    view.point(0, 0)
    expect(view.readout).to_have_text("[0, 4, 10] = 130")
    view.root.get_by_role("button", name="zoom out").click()
    expect(view.root.locator("canvas")).to_have_attribute("width", "30")


def test_all_of_it_works_by_keyboard(view):
    press = view.page.keyboard.press
    view.root.get_by_role("button", name="channels").focus()
    for key in ("Tab", "ArrowRight", "ArrowDown", "Shift+ArrowRight"):
        press(key)
    expect(view.readout).to_have_text("[0, 1, 10] = 40")
    press("Enter")
    expect(view.root.locator("canvas")).to_have_attribute("width", "9")
    press("Escape")
    expect(view.root.locator("canvas")).to_have_attribute("width", "30")
    for key in ("Tab", "ArrowRight", "Tab", "ArrowDown"):  # the slider, then the picker of the rows
        press(key)
    expect(view.readout).to_have_text("↓ axis 2 → seq")
    expect(view.root.get_by_label("rows", exact=True)).to_be_focused()
    view.root.get_by_role("button", name="table").press("Enter")
    expect(view.root).to_have_attribute("data-kind", "table")
    view.plot.press("ArrowDown")
    expect(view.readout).to_have_text("[1, 0, 0] = 600.0")
    for key in ("Shift+ArrowDown", "ArrowDown", "Shift+ArrowRight"):
        press(key)
    expect(view.root.locator("td.marked")).to_have_text("940")


def test_lines_and_histograms_can_be_read(view):
    view.show("np.array([4, 1.5, np.nan, 2, -np.inf, 2])")
    expect(view.root).to_have_attribute("data-kind", "line")
    expect(view.root.locator("path.special")).to_have_count(2)
    for reading in ("[0] = 4", "[1] = 1.5", "[2] = NaN", "[3] = 2", "[4] = -inf"):
        view.plot.press("ArrowRight")
        expect(view.readout).to_have_text(reading)
    view.show("np.array([1, 1, 1, 3] * 30)")
    view.choose("histogram")
    for reading in ("90 elements equal to 1", "0 elements equal to 2", "30 elements equal to 3"):
        view.plot.press("ArrowRight")
        expect(view.readout).to_have_text(reading)


def test_an_image_has_its_colours_and_a_tile_opens_its_channel(view):
    view.show("np.broadcast_to(np.uint8([200, 16, 32]).reshape(1, 3, 1, 1), (1, 3, 24, 32))")
    expect(view.root).to_have_attribute("data-kind", "image")
    assert set(view.colours().flat) == {"#c81020"}
    view.point(3, 2)
    expect(view.readout).to_have_text("[0, 0:3, 2, 3] holds 200, 16, 32")
    view.show("np.arange(6 * 5 * 5.0).reshape(1, 6, 5, 5)")
    expect(view.root).to_have_attribute("data-kind", "channels")
    view.point(6 + 3, 2)
    expect(view.readout).to_have_text("[0, 1, 2, 3] = 38")
    view.page.mouse.click(*view.centre(6 + 3, 2))
    expect(view.root).to_have_attribute("data-kind", "heatmap")
    expect(view.root.get_by_role("slider", name="axis 1")).to_have_value("1")


def test_signed_data_diverges_in_both_themes_and_nan_and_infinity_stand_apart(view):
    view.show("np.array([[-2, 0, 2], [np.nan, np.inf, 0]])")
    for theme, ramp in (("Light", palette.DIVERGING), ("Dark", palette.DIVERGING_ON_DARK)):
        if theme == "Dark":
            view.lab.command("apputils:change-theme", theme="JupyterLab Dark")
            expect(view.root.locator(".ramp")).to_have_attribute("style", re.compile("181, 220, 255"))
        (low, _, high), (nan, infinity, _) = view.colours()
        assert (low, high, nan, infinity) == (ramp[0], ramp[-1], palette.NAN, palette.INFINITY)
    view.lab.command("apputils:change-theme", theme="JupyterLab Light")
    expect(view.page.locator("body")).to_have_attribute("data-jp-theme-light", "true")
    expect(view.page.locator("#jupyterlab-splash")).to_have_count(0)
    expect(view.root.locator(".key")).to_have_text(["NaN", "inf"])


def test_the_scale_can_be_held_across_iterations(view):
    ends = view.root.locator(".ends small")
    view.root.get_by_role("checkbox", name="hold").check()
    expect(view.root.get_by_label("scale", exact=True)).to_have_value("given")
    view.show("cube * 2, afresh=False")
    expect(ends).to_have_text(["0", "≥ 1799"])
    view.show("cube, extent=lambda: (-5000, 100)")
    view.root.get_by_role("checkbox", name="hold").check()
    expect(ends).to_have_text(["-5000", "5000"])
    chosen = view.root.get_by_label("scale", exact=True).locator("option:checked")
    expect(chosen).to_have_text("all iterations")
    view.show("cube * 9, afresh=False, extent=lambda: (0, 1e5)")  # as after a run on other inputs
    expect(chosen).to_have_text("held")


@pytest.mark.parametrize(
    ("numbers", "text"), [("np.float32([0.99999994, 0.1])", "0.99999994"), ("np.array([5e-324, 0])", "5e-324")]
)
def test_the_pointer_reads_every_digit_and_close_values_differ_in_colour(view, numbers, text):
    view.show(f"np.tile({numbers}, (4, 4))")
    view.point(0, 1)
    expect(view.readout).to_have_text(f"[1, 0] = {text}")
    colours = view.colours()
    assert not np.array_equal(colours[0][0], colours[0][1])


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        ("np.array(2**63 - 1)", ["9223372036854775807"]),
        ("np.zeros((3, 0), np.float32)", ["float32[3, 0] has no elements"]),
        ("np.array([True, False, True])", ["true2", "TrueFalseTrue"]),
        ("np.array(['<img src=x>', 'b'], object), ['<img src=y>']", ["'<img src=x>'", "→ <img src=y>"]),
        ("np.array([3 + 4j, 1j])", ["3+4j", "max |z|5"]),
        ("np.array([1.5, -448], ml_dtypes.float8_e4m3fn)", ["float8_e4m3fn[2]", "1.5-448"]),
        ("np.array([-8, 7], ml_dtypes.int4)", ["int4[2]", "-87"]),
        ("[{'cat': 0.25}]", ["'cat'0.25"]),
    ],
)
def test_every_sort_of_value_shows(lab, opened, value, texts):
    opened.show(value)
    for text in texts:
        expect(opened.root).to_contain_text(text)
    expect(opened.root.locator("img")).to_have_count(0)


def test_a_sequence_is_slid_through(view):
    view.show("[np.arange(3), np.float32([[0.5]])]")
    view.root.get_by_role("slider", name="element").press("ArrowRight")
    expect(view.root.locator(".scalar")).to_have_text("0.5")


def test_a_hundred_million_elements_hide_neither_an_outlier_nor_a_nan(view):
    view.python("huge = np.zeros((10_000, 10_000), np.float32); huge[7777, 123], huge[12, 9001] = np.nan, 5")
    view.show("huge")
    colours = view.colours()
    assert (colours == palette.NAN).sum() == (colours == palette.SEQUENTIAL[-1]).sum() == 1
    expect(view.root.locator(".ring")).to_have_count(2)
    ((y, x),) = np.argwhere(colours == palette.SEQUENTIAL[-1])
    view.point(x, y)
    expect(view.readout).to_have_text("[12, 9001] = 5.0")
    view.root.get_by_role("button", name="NaN").click()
    expect(view.readout).to_have_text("[7777, 123] = NaN")
    view.choose("line")
    expect(view.root.locator("path.nan")).to_have_count(1)
    view.python("del huge")


def test_a_drag_does_not_queue_behind_a_slow_kernel(view):
    view.show("np.arange(200.0).reshape(200, 1, 1) * np.ones((2, 3))")
    view.python("asked = []\ndef note(_, message, __): asked.append(message.get('index'))\nview.on_msg(note)")
    view.root.get_by_role("slider").evaluate(
        "input => { for (let at = 1; at < 200; at++) { input.value = at; input.dispatchEvent(new Event('input')) } }"
    )
    expect(view.root.locator(".picture text").last).to_have_text("199")
    assert view.python("view.on_msg(note, remove=True); print(asked)") == "[1, 199]"


@pytest.mark.parametrize("width", [300, 760])
def test_every_kind_fits_its_column(view, width):
    view.resize(width)
    view.show("np.sin(np.arange(2 * 3 * 500 * 700.0)).reshape(2, 3, 500, 700), ['a_long_name' * 4, 'C', 'H', 'W']")
    for kind in ("heatmap", "line", "histogram", "table", "image", "channels"):
        view.choose(kind)
        assert view.root.evaluate("root => root.scrollWidth") <= width + 1, kind
        if kind == "heatmap":  # or the browser would drop cells
            assert view.root.locator("canvas").evaluate("c => c.width <= c.clientWidth && c.height <= c.clientHeight")


def test_a_quantised_tensor_is_shown_as_real_numbers_or_codes(view):
    view.show("np.arange(10, 110, dtype='uint8'), quantisation=explorer.Quantisation(0.5, 10, dtype=np.dtype('uint8'))")
    view.choose("histogram")
    expect(view.root.locator("path.limit")).to_have_count(2)
    expect(view.root).to_contain_text("representable: -5 to 122.5")
    view.root.get_by_role("button", name="codes").click()
    expect(view.root).to_contain_text("representable: 0 to 255")
