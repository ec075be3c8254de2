"""The errors that bad input can cause. Each names the cause and what to do."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any


class ExplorerError(Exception):
    """The base class of every error that bad input can cause.

    Attributes:
        advice: What to do about it, if the message does not say so itself.
        details: Further lines, such as the operands of a node that failed.

    >>> try:
    ...     explorer.load("")
    ... except explorer.ExplorerError as error:
    ...     print(type(error).__name__)
    ModelError
    """

    def __init__(self, message: str = "", *, advice: str = "", details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.advice, self.details = advice, list(details)

    @property
    def message(self) -> str:
        """What went wrong."""
        return str(self.args[0])

    def __str__(self) -> str:
        return "\n".join([f"{self.message} {self.advice}" if self.advice else self.message, *self.details])

    def _render_traceback_(self) -> list[str]:
        # IPython prints this in place of our stack, which says nothing about the user's model.
        return [f"{type(self).__name__}: {self}"]


class ModelError(ExplorerError):
    """The model's file is missing, damaged or not a model."""


class FileChangedError(ModelError):
    """A file has changed since the model was loaded. This is no fault of a node, so no result stores it."""


class InputError(ExplorerError):
    """An input, a fact or an option does not fit the model."""


class NoSamplesError(InputError):
    """No valid sample inputs were found. `inputs` are the best attempt; if `is_complete`, a run can start on them."""

    def __init__(
        self, message: str, inputs: dict[str, Any] | None = None, is_complete: bool = False, details: Iterable[str] = ()
    ) -> None:
        super().__init__(message, details=details)
        self.inputs = inputs or {}
        self.is_complete = is_complete


class UnknownNameError(ExplorerError, KeyError):
    """A name matches no node or value, or matches several."""


class NodeError(ExplorerError):
    """A node could not run."""

    def __init__(
        self,
        message: str,
        node: str = "",
        iterations: tuple[int, ...] = (),
        *,
        is_model_fault: bool = True,
        advice: str = "",
        details: Iterable[str] = (),
    ) -> None:
        super().__init__(message, advice=advice, details=details)
        self.node = node
        self.iterations = iterations
        self.is_model_fault = is_model_fault
        """False if the model may be sound: a limit was reached, an op is not implemented, or a file is missing."""
        self.explanation = ""
        """Where the node's operands come from."""
        self.reasons: list[str] = []
        """The sentences of the explanation, if it leads to a cause."""
        self.suspects: tuple[str, ...] = ()
        """The names of the nodes that may be the cause, or that lie between the `sources` and the node."""
        self.sources: tuple[str, ...] = ()
        """For a failure on data, the inputs and the state that the offending operands depend on."""
        self.is_predicted = False
        """Whether the solver finds this failure without running the model."""

    def __str__(self) -> str:
        heading = ["The solver finds this without running:"] if self.is_predicted else []
        return "\n".join([super().__str__(), *heading, *([self.explanation] if self.reasons else [])])


def suggestion(name: str, known: Iterable[str]) -> str:
    """A " Did you mean...?" sentence with the known names nearest to `name`; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
