"""The result of `Model.infer`. What few users need is imported on first use, to keep `import explorer` quick."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.dims import Size
from explorer.errors import InputError, suggestion
from explorer.evaluator.readonly import private_copy
from explorer.evaluator.runner import ProgressLine
from explorer.graph import Loop, Node
from explorer.graph.axis_roles import AxisRoles
from explorer.inputs.arguments import by_name, whole_number
from explorer.inputs.preparation import Inputs, prepare_inputs
from explorer.notes import Note
from explorer.solver import Fact
from explorer.solver.blame.sites import BakedSize
from explorer.solver.checking import bind_sizes
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.explanation import Explanation
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.solver.explain.working_sizes import nearest_sizes
from explorer.solver.inference import Inference
from explorer.views import summaries
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.api.model import Model
    from explorer.solver.axes.trace import AxisTrace
    from explorer.solver.explain.deductions import Deduction


class Facts(Displayed, Mapping[str, Fact]):
    """A mapping from each value's name to its `Fact`, with what else the solver found. Made by `Model.infer`.

    >>> facts = explorer.examples.load("scorer").infer()
    >>> facts["h1"], facts.conflicts
    (float32[n, 3], [])
    """

    def __init__(self, model: Model, inference: Inference) -> None:
        self.model = model
        self._inference = inference

    def __getitem__(self, name: str) -> Fact:
        fact = self._inference.fact(self.model.network.value(name).name)
        return fact if fact.value is None else dataclasses.replace(fact, value=private_copy(fact.value))

    def __iter__(self) -> Iterator[str]:
        return iter(self.model.network.values)

    def __len__(self) -> int:
        return len(self.model.network.values)

    def plain(self, name: str) -> Fact:
        """Returns a value's fact as it reads when no input is empty, such as `i + seq` for `i * min(seq, 1) + seq`.

        Args:
            name: The value.

        >>> explorer.examples.load("scorer").infer().plain("h1")
        float32[n, 3]
        """
        return self._inference.nonempty.plain(self[name])

    @property
    def conflicts(self) -> list[Conflict]:
        """The contradictions in the model. Each has `.node`, `.message`, `.chains` and `.suspects`."""
        return list(self._inference.conflicts)

    @property
    def requirements(self) -> list[Requirement]:
        """What the inputs must satisfy. Each prints like `seq <= 512` or `W % 32 == 0`.

        Each has `.node`, `.reason`, `.declared`, `.advice` on the sizes that work, and `.says_not_empty`.
        """
        return [*self._inference.requirements, *self._inference.declared_requirements]

    def nearest_sizes(self, symbol: str, size: int) -> list[int]:
        """Returns the nearest sizes below and above `size` that meet the requirements on a symbol, as far as found.

        Args:
            symbol: A symbol of the inputs.
            size: The size that you have.

        >>> explorer.examples.load("scorer").infer().nearest_sizes("n", 5)
        [4, 6]
        """
        if symbol not in self.input_symbols:
            if symbol in self.model.infer().input_symbols:
                raise InputError(
                    f"The symbol {symbol!r} is fixed or renamed in these facts. "
                    f"Use facts that leave it free, as in model.infer().nearest_sizes({symbol!r}, {size})."
                )
            raise InputError(f"The inputs have no symbol {symbol!r}.{suggestion(str(symbol), self.input_symbols)}")
        conditions = [each.condition for each in self._inference.requirements]
        return nearest_sizes(conditions, symbol, {symbol: whole_number(size, "size")})

    @property
    def pinned_sizes(self) -> list[PinnedSize]:
        """Named input sizes that can take only one value. Each has `.name`, `.value`, `.node` and `.reason`."""
        return list(self._inference.pinned_sizes)

    @property
    def baked_sizes(self) -> list[BakedSize]:
        """Every number in a constant that keeps an input size from varying, in running order.

        The sizes are those that the file declares as variable, and those for which you state another size than it does.
        Each item prints as a sentence, and has `.node`, `.constant`, `.value`, `.follows` and `.fails_at`.
        """
        return list(self._inference.baked_sizes)

    @property
    def ok(self) -> bool:
        """Whether the model passes `tgx check`: it has no conflict and no pinned size."""
        return not (self._inference.conflicts or self._inference.pinned_sizes)

    @property
    def notes(self) -> list[Note]:
        """Sentences on what was ignored, assumed or not checked. Each also has `.kind` and `.names`."""
        return list(self._inference.notes)

    @functools.cached_property
    def steps(self) -> tuple[Deduction, ...]:
        """The solver's steps in order, with `.sentence`, `.kind`, `.node`, `.direction`, `.read` and `.changes`."""
        from explorer.solver.explain.deductions import deductions

        return deductions(self._inference)

    def why(self, name: str, axis: int | None = None, *, about: str | None = None) -> Explanation:
        """Explains where a fact comes from. The result has `.sentences` and `.nodes`.

        Args:
            name: The value.
            axis: The one axis to explain. By default, the whole fact.
            about: "dtype", "rank", "shape" or "value", to explain only that.

        >>> explorer.examples.load("scorer").infer().why("sum1", axis=1).nodes
        ('mix1',)
        """
        name = self.model.network.value(name).name
        axis = None if axis is None or self[name].shape is None else self._axis(name, axis)
        return self._inference.why(name, axis, about)

    def trace_axis(self, name: str, axis: int) -> AxisTrace:
        """Follows an axis forwards through the graph. The result has `.axes`, `.events`, `.nodes` and `.outputs`.

        Args:
            name: The value to start from.
            axis: Its axis.

        >>> explorer.examples.load("scorer").infer().trace_axis("x", 0).outputs
        (('score', 0),)
        """
        from explorer.solver.axes.trace import trace_axis

        name = self.model.network.value(name).name
        return trace_axis(self._inference.hinted, name, self._axis(name, axis))

    def axis_roles(self, name: str) -> AxisRoles:
        """Returns what each axis of a tensor stands for, according to the ops that use it.

        A role is "batch", "channel", "height", "width", "time", "head" or "frequency", or None if no op tells.
        The result is empty for a value that is not a tensor of known rank.

        Args:
            name: The value.

        >>> explorer.examples.load("scorer").infer().axis_roles("x")
        (None, None)
        """
        from explorer.solver.axes.roles import roles_of

        name = self.model.network.value(name).name
        return roles_of(name, self[name], self._inference.axis_roles)

    def trips(self, loop: str | Node) -> Size | None:
        """Returns a loop's number of iterations: a number, an expression, or a symbol if only a run can tell.

        Args:
            loop: The loop's node, or its name.
        """
        node = self.model.network.node(loop)
        if not isinstance(node.op, Loop):
            raise InputError(f"{node.title} is not a loop.")
        return self._inference.sure.trips(node.name)

    @property
    def input_symbols(self) -> list[str]:
        """The names of the symbols in the shapes of the inputs."""
        solution = self._inference.sure
        assumed = {str(fact.value.item()) for fact in solution.stated.values() if fact.value is not None}
        return [name for name in solution.input_symbols if name not in assumed]

    @property
    def stated_inputs(self) -> dict[str, Fact]:
        """Each input's fact as it is declared or stated, before requirements and assumptions narrow it."""
        return {name: self._inference.sure.inputs[name] for name in self.model.network.required_inputs}

    def sample_inputs(
        self, *, seed: int = 0, sizes: Mapping[str, int] | None = None, given: Inputs = None, trials: bool = True
    ) -> dict[str, Any]:
        """Returns random inputs by name that fit these facts and meet the requirements.

        Args:
            seed: The same seed gives the same inputs.
            sizes: Numbers for some of the symbols.
            given: Your own data for some inputs. It is returned with samples that fit it for the others.
            trials: Whether to run the model on the samples, and to vary them if it fails or if its loops hardly turn.
        """
        from explorer.inputs.sampling.sampler import sample_inputs

        fixed = {name: whole_number(size, name) for name, size in by_name(sizes, "sizes", "symbols to sizes").items()}
        own = prepare_inputs(self.model.network, given)
        try:
            with ProgressLine():
                return sample_inputs(self._inference, whole_number(seed, "seed"), fixed, own, trials)
        except (MemoryError, ValueError) as error:
            raise InputError(f"Inputs of these sizes cannot be made ({error}). Give smaller `sizes`.") from None

    def sizes(self, inputs: Inputs) -> dict[str, int]:
        """Returns the number that each symbol stands for.

        Args:
            inputs: In any form that `Model.run` takes.
        """
        given = prepare_inputs(self.model.network, inputs)
        return bind_sizes(self._inference.hinted.inputs, given) | bind_sizes(
            {name: self[name] for name in given}, given
        )

    def _display(self) -> Display:
        return summaries.facts_display(self.model.network, self)

    def _axis(self, name: str, axis: Any) -> int:
        rank = len(self[name].shape or ())
        if not isinstance(axis, int | np.integer) or not -rank <= axis < rank:
            raise InputError(f"'{name}' is {self[name]}, so it has no axis {axis!r}.")
        return operator.index(axis) % rank
