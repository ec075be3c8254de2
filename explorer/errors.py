"""The errors that bad input can cause. Each names the cause and what to do."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any


class ExplorerError(Exception):
    """Base of every error that bad input can cause."""

    def _render_traceback_(self) -> list[str]:
        # IPython prints this in place of our stack, which says nothing about the user's model.
        return [f"{type(self).__name__}: {self}"]


class ModelError(ExplorerError):
    """The model's file is missing, damaged or not a model."""


class FileChangedError(ModelError):
    """A file has changed since the model was loaded. That says nothing about a node, so no result records it."""


class InputError(ExplorerError):
    """An input, a fact or an option does not fit the model."""


class NoSamplesError(InputError):
    """Inputs cannot be made up. `inputs` are those that could be; if `is_complete`, a run starts on them, and fails."""

    def __init__(self, message: str, inputs: dict[str, Any] | None = None, is_complete: bool = False) -> None:
        super().__init__(message)
        self.inputs = inputs or {}
        self.is_complete = is_complete


class UnknownNameError(ExplorerError, KeyError):
    """A name stands for no node or value, or for several."""

    __str__ = ExplorerError.__str__  # KeyError would wrap the message in quotes


class NodeError(ExplorerError):
    """A node could not run."""

    def __init__(
        self, message: str, node: str = "", iterations: tuple[int, ...] = (), *, is_model_fault: bool = True
    ) -> None:
        super().__init__(message)
        self.node = node
        self.iterations = iterations
        self.is_model_fault = is_model_fault
        """False if the model may be sound: a limit was reached, an op is not implemented, or a file is missing."""
        self.explanation = ""
        """What the solver has to say about the node's inputs."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known names nearest to `name`, with a leading space; or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
