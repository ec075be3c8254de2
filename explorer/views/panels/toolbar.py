"""The debugger's buttons, progress and banner."""

from __future__ import annotations

import enum
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from explorer.debugger.recording import EditRecord
from explorer.views.markup import Markup, join, tag
from explorer.views.panels.edits import edits_notice
from explorer.views.panels.elements import alarm, button, notice


class Command(enum.StrEnum):
    """What a button asks for. The value is also its label."""

    RESTART = "Restart"
    REVERSE = "Reverse"
    BACK = "Back"
    STEP = "Step"
    OVER = "Over"
    OUT = "Out"
    CONTINUE = "Continue"
    PLAY = "Play"
    PAUSE = "Pause"
    FIRST_NAN = "First NaN"


class Tool(NamedTuple):
    name: Command
    shortcut: str
    purpose: str
    icon: str
    """A path on a grid of 12 by 12."""
    is_labelled: bool = True


_PLAY = Tool(Command.PLAY, "p", "Step on by itself, up to a breakpoint", "M3 1.5v9l7-4.5z")
_PAUSE = Tool(Command.PAUSE, "p", "Stop stepping", "M3 2v8h1.5V2zM7.5 2v8H9V2z")
TOOLS = (
    Tool(Command.RESTART, "r", "Go back to before the first node", "M1 2v8M6.5 2.5v7L2 6zM11 2.5v7L6.5 6z", False),
    Tool(Command.REVERSE, "C", "Run backwards to a breakpoint or the start", "M6 2.5v7L1 6zM11 2.5v7L6 6z", False),
    Tool(Command.BACK, "S", "Go back one node", "M2.5 2v8M9.5 2v8L4 6z"),
    Tool(Command.STEP, "s", "Run one node, going into loops", "M9.5 2v8M2.5 2v8L8 6z"),
    Tool(
        Command.OVER,
        "n",
        "Run one node, or all of a loop or branch",
        "M1 7l2-4l6 0l-6 0zM9 3l1 2M8 6l3 1.5V4zM5 9h2v1.5H5z",
    ),
    Tool(Command.OUT, "o", "Run to the end of this loop or branch", "M6 7V3M3.5 4L6 1l2.5 3zM5 9h2v1.5H5z"),
    Tool(Command.CONTINUE, "c", "Run to a breakpoint, a failure or the end", "M1 2.5v7L6 6zM6 2.5v7L11 6z"),
    _PLAY,
    Tool(Command.FIRST_NAN, "f", "Go to the node that makes the first NaN or infinity", ""),
)

_ENGINE_PURPOSES = {
    "default": "Run on the explorer's own kernels, which follow the specification",
    "onnxruntime": "Run each node on onnxruntime's kernel, to see that runtime's numbers",
}


def toolbar(enabled: Collection[Command], is_playing: bool) -> Markup:
    return join(_button(_PAUSE if tool is _PLAY and is_playing else tool, tool.name in enabled) for tool in TOOLS)


@functools.cache
def _button(tool: Tool, is_enabled: bool) -> Markup:
    keys = f"Shift+{tool.shortcut}" if tool.shortcut.isupper() else tool.shortcut.upper()
    icon = tag("svg", tag("path", d=tool.icon), viewBox="0 0 12 12") if tool.icon else None
    # Not `disabled`, which would take the focus away from someone who steps to the end by keyboard.
    return button(
        [icon, tool.name if tool.is_labelled else None],
        "press",
        tool.name,
        "action primary" if tool.name is Command.STEP else "action",
        title=f"{tool.purpose} ({keys})",
        aria_label=tool.name,
        aria_disabled=None if is_enabled else "true",
        data_shortcut=tool.shortcut,
    )


def engine_switch(engines: Sequence[str], chosen: str) -> Markup:
    """A button for each engine, or nothing if there is no choice."""
    buttons = (
        button(name, "engine", name, title=_ENGINE_PURPOSES.get(name), aria_pressed=str(name == chosen).lower())
        for name in engines
    )
    return join(tag("small", "Engine"), buttons) if len(engines) > 1 else Markup()


def activity(text: str, share: float | None, job: str) -> Markup:
    cancel = button("Cancel", "cancel", job, title="Stop this work (Esc)", data_shortcut="Escape")
    return join(tag("progress", value=share), cancel, tag("small", text, title=text))


def banner(
    problem: str | None,
    message: str,
    *,
    offers_samples: bool,
    is_halted: bool,
    edits: Sequence[EditRecord],
    revision: int,
    initialisers: Sequence[str],
) -> Markup:
    retry = ["\n", button("Run on sample inputs", "sample", style="link")] if offers_samples else None
    again = button("Look ahead again", "look", style="link")
    halted = ["Cancelled. Only what the debugger has reached is shown. ", again] if is_halted else None
    offers = [[" ", button(f"Run '{name}'", "initialise", name, "link")] for name in initialisers[:3]]
    uninitialised = ["Some variables are not initialised.", offers] if offers else None
    return join(
        alarm([problem, retry]) if problem else None,
        (notice(each) for each in (message, halted, uninitialised) if each),
        edits_notice(edits, revision),
    )


def reply(problem: str | None, message: str) -> Markup:
    """The answer to a request, for beside the control that made it."""
    return join(alarm(problem) if problem else None, notice(message) if message else None)
