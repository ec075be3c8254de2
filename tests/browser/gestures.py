"""What the browser tests do to a widget, and how they name their models."""

from tests.support.corpus import case
from tests.support.models import proto_from_text


def literal(name):
    """The path of a model of the corpus, as Python."""
    return repr(str(case(name).path))


def written(lab, text, **domains):
    """The same for a model given as text."""
    (lab.folder / "model.onnx").write_bytes(proto_from_text(text, **domains).SerializeToString())
    return "'model.onnx'"


def press(widget, name):
    widget.locator(".tgx-controls").get_by_role("button", name=name, exact=True).click()


def box(widget, name):
    return widget.locator(f'[data-node="{name}"]')


def tab(widget, name):
    """Opens it, and gives its page."""
    widget.get_by_role("tab", name=name).click()
    widget.get_by_role("tab", name=name, selected=True).wait_for()
    return widget.locator(".tgx-drawer .page")
