"""An eager run of a PyTorch module as the other side of a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.compare.sides.base import SavedSide
from explorer.debugger.search import Iterations
from explorer.formats.torch.eager_run import EagerRun, EagerTensor
from explorer.graph import Array, SourceLocation
from explorer.graph.types import UNKNOWN
from explorer.inputs.coercion import as_array
from explorer.notes import Note


@dataclass(frozen=True)
class ModuleSide(SavedSide):
    """`values` holds every tensor of the run by its label, and each module's first result by the module's path too."""

    run: EagerRun
    arrays: Sequence[Array]
    labels: Sequence[str]
    """Like `arrays`, in the order of `run.tensors`."""
    positions: Mapping[str, int]
    causes: dict[str, str] = field(default_factory=dict)
    """For each value of the model that matching found at fault, what the module does in its place."""

    @classmethod
    def of(cls, run: EagerRun) -> ModuleSide:
        arrays = [as_array("A tensor of the module", tensor.data, UNKNOWN).view() for tensor in run.tensors]
        for array in arrays:
            array.flags.writeable = False
        positions = dict(run.outputs)
        for call in run.calls:
            if call.results:
                positions.setdefault(call.paths[0], call.results[0])
        named = {position: label for label, position in reversed(positions.items())}
        uses: Counter[str] = Counter()
        labels = []
        for position, tensor in enumerate(run.tensors):
            stem = f"{tensor.module}:{tensor.op or 'tensor'}"
            labels.append(named.get(position) or (f"{stem}_{uses[stem]}" if uses[stem] else stem).removeprefix(":"))
            uses[stem] += 1
            if positions.setdefault(labels[-1], position) != position:  # the root's op `relu`, and its module `relu`
                labels[-1] = f"{labels[-1]}#{position}"
                positions[labels[-1]] = position
        return cls({label: arrays[at] for label, at in positions.items()}, run, arrays, labels, positions)

    @property
    def title(self) -> str:
        return f"the module {self.run.name}"

    @property
    def notes(self) -> list[Note]:
        sentence = "The module is in training mode. It was run in eval mode, and then put back."
        return [Note(sentence, "module_in_training_mode")] if self.run.was_training else []

    def fetch(self, names: Collection[str], iterations: Iterations) -> dict[str, Any]:
        """The pairs of a data set may name a tensor that the module does not make for this sample."""
        return super().fetch([name for name in names if name in self.values], iterations)

    def outputs_without_match(self, matched: Collection[str]) -> list[str]:
        return [label for label in self.run.outputs if label not in matched and not self.twin_of(label, matched)]

    def describe_op(self, position: int) -> str:
        """The op that computed a tensor, and its innermost line outside torch. Views and copies are looked through."""
        tensor = self._computed(self.run.tensors[position])
        location = SourceLocation.of(tensor.module, [line for line in tensor.trace if not line.is_framework][-1:])
        place = f" {'at' if location.file else 'in'} {location.with_code}" if location else ""
        return f"`{tensor.op}`{place}" if tensor.op else "its argument"

    def _computed(self, tensor: EagerTensor) -> EagerTensor:
        while tensor.is_view and tensor.operands:
            source = self.run.tensors[tensor.operands[-1]]
            if tensor.op and (source.module != tensor.module or not source.op):
                break
            tensor = source
        return tensor
