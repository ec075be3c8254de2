"""Stepping through an OpenVINO TensorIterator, in real JupyterLab."""

import pytest
from playwright.sync_api import expect

import explorer
from tests.support.corpus import case


def test_stepping_moves_the_highlighted_slices(lab):
    path = str(case("iterator_part_size").path)
    widget = lab.explore(f"model := explorer.load({path!r}), model.sample_inputs(sizes={{'x_dim1': 6}})")
    step = widget.locator(".tgx-controls").get_by_role("button", name="Step")
    ports, status = widget.locator(".tgx-inspector .ports"), widget.locator(".tgx-status")
    body = [node.name for node in explorer.load(path).nodes if node.owner and node.op_type != "Const"]
    lab.python(f"view.debugger.goto({body[0]!r}, iteration=0)")
    for iteration in range(3):
        expect(status).to_contain_text(f"'{body[0]}', iteration {iteration}")
        picked = f"[:, {2 * iteration}:{2 * iteration + 2}] of 6"
        expect(ports.locator(".slice small")).to_have_text([f"reads x{picked}", f"writes all{picked}"])
        bar, mark = (ports.locator(part).first.bounding_box() for part in (".strip", ".strip span"))
        assert (mark["x"] - bar["x"]) / bar["width"] == pytest.approx(iteration / 3, abs=0.02)
        assert mark["width"] / bar["width"] == pytest.approx(1 / 3, abs=0.02)
        for name in body:
            expect(status).to_contain_text(f"'{name}', iteration {iteration}")
            step.click()
    expect(status).to_contain_text("TensorIterator")
    expect(ports).to_contain_text("sliced on axis 1 in parts of 2")
