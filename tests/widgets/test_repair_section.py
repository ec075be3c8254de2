import pytest

from tests.support.baked import BAKED_CASES, assert_runs_at_another_batch_size
from tests.support.corpus import case
from tests.support.models import from_text
from tests.widgets.driving import click, explore, replies, send, words


def checks(model):
    view = explore(model)
    if view._drawer.opened != "Checks":
        click(view, view._drawer, "Checks")
    return view


@pytest.mark.parametrize("name", BAKED_CASES)
def test_clicks_lead_from_a_baked_batch_to_a_saved_model(tmp_path, name):
    view = checks(case(name).path)
    assert "Save repaired" not in words(view._drawer)
    click(view, view._drawer, "Look for a repair")
    assert "frees batch" in words(view._drawer) and "each sample" in words(view._drawer)
    send(view, view._drawer, "save_repair", fields={"path": str(case(name).path)})
    assert "would overwrite" in replies(view)
    send(view, view._drawer, "save_repair", fields={"path": str(tmp_path / "repaired.onnx")})
    assert "Saved" in replies(view)
    assert_runs_at_another_batch_size(name, tmp_path / "repaired.onnx")


def test_a_batch_that_the_file_declares_is_freed_once_the_user_names_it():
    view = checks(from_text("g (float[1, 2, 2] x) => (y) <int64[2] s = {1, 4}> { y = Reshape(x, s) }"))
    assert "repair" not in words(view._drawer)
    view.inputs = view.inputs.replace(facts={"x": "float32[batch, 2, 2]"})
    click(view, view._drawer, "Look for a repair")
    assert "[1, 4] becomes [batch, 4]" in words(view._drawer)


def test_without_a_repair_it_says_what_to_change_in_the_export():
    view = checks(from_text("g (float[batch, 2] x) => (y) <int64[1] s = {2}> { v = Reshape(x, s)  y = Softmax(v) }"))
    click(view, view._drawer, "Look for a repair")
    assert "export again" in words(view._drawer) and "Save repaired" not in words(view._drawer)
