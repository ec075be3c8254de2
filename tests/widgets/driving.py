"""Drives the widget's Python side with the messages that its scripts send, and reads what it sends back."""

import html
import re

import explorer


def explore(*arguments):
    view = explorer.explore(*arguments)
    view._worker.wait()
    return view


def post(part, action, *buffers, **message):
    part._handle_custom_msg({"action": action, **message}, list(buffers))


def send(view, part, action, *buffers, **message):
    post(part, action, *buffers, **message)
    if view is not None:
        view._worker.wait()


def key(view, name):
    svg = getattr(view, "_graph", view).svg
    return re.search(rf'data-key="(\w+)"[^>]* data-(?:node|value|scope)="{re.escape(name)}"', svg)[1]


def press(view, *names):
    for name in names:
        assert is_enabled(view, name), name
        send(view, view._controls, "press", key=name)


def is_enabled(view, name):
    return "aria-disabled" not in re.search(rf'<button [^>]*data-key="{name}"[^>]*>', view._controls.buttons)[0]


def click(view, panel, text):
    """Clicks the first button of the panel that starts with this text."""
    buttons = re.findall(r"<button ([^>]*)>(.*?)</button>", panel.html)
    attributes = next(attributes for attributes, label in buttons if plain(label).startswith(text))
    send(view, panel, **dict(re.findall(r'data-(action|key)="([^"]*)"', attributes)))


def slide(view, row, iteration):
    timeline = view._timeline
    send(view, timeline, "slide", key=timeline.rows[row]["key"], iteration=iteration, number=1)


def plain(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def words(*panels):
    return plain(" ".join(panel.html for panel in panels))


def replies(view):
    """The errors and notices on show: in the banner, or beside a control."""
    return plain(view._banner.html + view._drawer.reply + view._inspector.top.reply)


def inspected(view):
    return words(view._inspector.top, view._inspector.bottom)
