"""The op contract: all that the solver, the evaluator and the debugger may ask of an op, without importing any."""

from __future__ import annotations

import enum
from collections.abc import Callable, Coroutine, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from explorer.graph.dtypes import DType
from explorer.graph.elements import Do, Expression, Index, Link, Tensor
from explorer.graph.quantisation import Encoding

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class OperandError(ValueError):
    """The operands do not fit the op. The solver reports a conflict, and the evaluator a failed node.

    The message is a clause that can follow the node's name and a colon.
    """


class CannotRun(OperandError):
    """The node may be sound, but the explorer cannot run it: it lacks the op or the feature, or a limit forbids it."""


class UninitialisedStateError(OperandError):
    """A node reads a variable in which nothing has been stored."""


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
    """Who supplies an op's rule or kernel."""

    OURS = "ours"
    FALLBACK = "fallback"
    USER = "user"
    NONE = "none"


class Context(Protocol):
    """What a stateful kernel gets before its operands."""

    state: dict[str, Any]
    """Outlives the run. Entries are replaced, never changed in place, so that snapshots can share them."""
    scratch: dict[Any, Any]
    """Like `state`, but discarded when the run ends."""

    def next_draw(self) -> int:
        """Counts one more draw of this node, and returns its number. The first is 1."""

    def random(self, seed: int | None = None) -> np.random.Generator:
        """The generator for this draw of this node."""


class Traits:
    """The static facts that every node's op has, be it an `Operation` or a `Control`. Ops are frozen, so these are too.

    An op overrides those that differ from the defaults. `Wrapper` forwards every trait that is declared here.
    """

    category: Category = Category.OTHER
    rule_provider: Provider = Provider.OURS
    kernel_provider: Provider = Provider.OURS
    elementwise: bool = False
    """Each element of the result depends only on the operands' elements at that position, after broadcasting."""
    keeps_order: bool = False
    """The op only reshapes or broadcasts its first operand, so a result of the same shape equals that operand."""
    fills_container: bool = False
    """The op may keep its operands, or copies of their parts, in a container. They count against the memory limit."""
    lost_axis: str = "reduced"
    """What axis tracing reports for an operand's axis that no axis of the result follows."""

    # Effects. An op on stored tensors also lists what it moves: see `explorer.ops.base.effects`.
    stateful: bool = False
    """The kernel takes a Context before its operands, for state or random numbers. Such an op is never folded."""
    has_effect: bool = False
    """The op writes state, so a run of the whole model includes it even if no output depends on it."""
    is_sink: bool = False
    """Every call of a session includes the op, even a call that asks for only some outputs."""

    @property
    def state_key(self) -> str | None:
        """The entry of the session's state that the op names, if any."""
        return None

    @property
    def identity(self) -> Hashable:
        """What the op computes, whatever its parameters. It is equal across formats and through wrappers."""
        return type(self)  # type: ignore[return-value]  # mypy does not see that a class is hashable

    @property
    def summary(self) -> str:
        """What the op does, for users to read. By default, the first paragraph of its docstring."""
        return " ".join((type(self).__doc__ or "").split("\n\n")[0].split())


class Operation(Traits):
    """An op with a kernel and a rule. To write one, subclass `explorer.ops.op.Op`."""

    moves: slice = slice(0)
    """The operands whose elements the op only copies. Its kernel must accept any dtype there, including `object`."""

    if TYPE_CHECKING:

        @property
        def run(self) -> Callable[..., Any]: ...
        @property
        def infer(self) -> Callable[..., Coroutine[Any, Any, None]]: ...

    def kernel(self) -> Callable[..., Any]:
        """The function that the machine calls. Override this to choose a kernel once rather than at every call."""
        return self.run

    def overwriting(self) -> Callable[..., Any] | None:
        """A float32 kernel that also takes `out`, an operand whose buffer it may reuse for the result.

        That is the first operand or, for an elementwise op, any operand of the result's shape.
        """
        return None

    def first_result_only(self) -> Operation:
        """The op to run if only the first result is used. Override this if the others are costly."""
        return self

    def moved(self, operand_count: int) -> Sequence[int]:
        """The positions of the operands that `moves` selects."""
        return range(operand_count)[self.moves]

    def parameters(self, stored: Sequence[int]) -> int:
        """The number of learned parameters, given how many stored elements lie behind each operand."""
        return sum(stored)

    def encodings(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterable[Encoding]:
        """Which of a node's operands and results are quantised, and how, given their names."""
        return ()

    @property
    def real_identity(self) -> Hashable:
        """The identity of the op that does on real numbers what this one does on codes."""
        return self.identity

    def symbolic(self, values: Sequence[Any], dtypes: Sequence[DType | None]) -> Any:
        """The result for small values of which some are object arrays of Dims, or None if it is unknown."""
        return None

    # Element dependence, in the vocabulary of `explorer.graph.elements`. Each operand is a Tensor, or None if it is
    # omitted. An `Op` that sets `moves` or `elementwise` needs none of these methods. With `**_`, type checkers let an
    # override name its operands.

    def dependence(self, y: Tensor, *operands: Any, **_: Any) -> Iterable[Link] | None:
        """Which elements of the operands each element of the result `y` depends on. None leaves that to `parts`.

        An operand with no link, such as a list of axes, counts as a whole, and may decide the result's shape.
        """
        return None

    def formula(self, y: Tensor, index: Index, *operands: Any, **_: Any) -> Expression | None:
        """The arithmetic that makes the element of the result `y` at `index`. None leaves that to `parts`."""
        return None

    def parts(self, do: Do, *operands: Any, **_: Any) -> Any:
        """The results, computed by other ops with `do`. None if the op has no parts: it may then read any element."""
        return None

    def notation(self, operand_count: int) -> str:
        """How formulas write an elementwise op, with a `{}` for each operand."""
        return f"{type(self).__name__}({', '.join(['{}'] * operand_count)})"


def axis_index(axis: int, rank: int) -> int:
    """An axis that may count from the end, as a non-negative index."""
    if not -rank <= axis < rank:
        raise OperandError(f"axis {axis} does not exist in a tensor of rank {rank}")
    return int(axis) % rank


def axis_indices(axes: Sequence[int], rank: int) -> list[int]:
    indices = [axis_index(axis, rank) for axis in axes]
    if len(set(indices)) < len(indices):
        raise OperandError(f"the axes {list(axes)} name one axis twice")
    return indices
