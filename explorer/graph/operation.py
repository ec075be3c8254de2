"""How the solver and the evaluator reach what a node means, without importing any op."""

from __future__ import annotations

import enum
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from explorer.graph.dtypes import DType

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class OperandError(ValueError):
    """The operands do not fit the op. The solver reports a conflict, and the evaluator a failed node.

    The message is a clause that can follow the node's name and a colon.
    """


class CannotRun(OperandError):
    """The node may be sound, but the explorer cannot run it: it lacks the op or the feature, or a limit forbids it."""


def as_results(returned: Any) -> tuple[Any, ...]:
    """One entry for each output, whether the kernel gave one value or a tuple."""
    return returned if type(returned) is tuple else (returned,)


class Category(enum.StrEnum):
    """The broad kind of an op, for colours and for ranking suspects."""

    CONSTANT = "constant"
    ELEMENTWISE = "elementwise"
    ACTIVATION = "activation"
    LOGIC = "logic"
    CAST = "cast"
    SHAPE = "shape"
    INDEX = "index"
    REDUCTION = "reduction"
    LAYER = "layer"
    POOL = "pool"
    NORMALISATION = "normalisation"
    QUANTISATION = "quantisation"
    CONTAINER = "container"
    RANDOM = "random"
    STATE = "state"
    CONTROL = "control"
    OTHER = "other"


class Provider(enum.StrEnum):
    """Whose code a rule or a kernel is."""

    OURS = "ours"
    FALLBACK = "fallback"
    USER = "user"
    NONE = "none"


class Context(Protocol):
    """What a stateful kernel gets before its operands."""

    state: dict[str, Any]
    """Outlives the run. Entries are replaced, never changed in place, so that snapshots can share them."""
    scratch: dict[Any, Any]
    """The same, for what ends with the run."""

    def random(self, seed: int | None = None) -> np.random.Generator:
        """The generator for this draw of this node."""


class Operation(Protocol):
    """See `explorer.ops.base.op.Op`, which documents each member."""

    @property
    def summary(self) -> str: ...
    @property
    def category(self) -> Category: ...
    @property
    def rule_provider(self) -> Provider: ...
    @property
    def kernel_provider(self) -> Provider: ...
    @property
    def stateful(self) -> bool: ...
    @property
    def has_effect(self) -> bool: ...
    @property
    def state_key(self) -> str | None: ...
    @property
    def elementwise(self) -> bool: ...
    @property
    def lost_axis(self) -> str: ...
    @property
    def infer(self) -> Callable[..., Coroutine[Any, Any, None]]: ...

    def kernel(self) -> Callable[..., Any]: ...
    def overwriting(self) -> Callable[..., Any] | None: ...
    def updating(self) -> Callable[..., Any] | None: ...
    def moved(self, operand_count: int) -> Sequence[int]: ...
    def parameters(self, stored: Sequence[int]) -> int: ...
    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any: ...
