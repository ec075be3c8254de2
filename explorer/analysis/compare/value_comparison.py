"""The errors of one value against its match."""

from __future__ import annotations

from dataclasses import dataclass, field

from explorer.analysis.differences import sqnr
from explorer.analysis.scores import ScoreAgreement
from explorer.analysis.slices import Slice, SliceErrors
from explorer.debugger.search import Iterations
from explorer.evaluator.machine import in_iteration
from explorer.graph import SourceLocation
from explorer.phrases import as_paragraphs, count


@dataclass(frozen=True, slots=True)
class ValueComparison:
    """One value against its match, in one iteration. For a failed node, `name` and the errors are None."""

    node: str
    """The node that makes the value, or hands it to its body."""
    name: str | None
    other_name: str | None = None
    iterations: Iterations = ()
    agrees: bool = False
    absolute: float | None = None
    relative: float | None = None
    cosine: float | None = None
    own: float | None = None
    """The relative error that is left when the node is given the other side's operands. None if that is not known."""
    inherited: float | None = None
    """How far those operands move the node's result, relative to it."""
    beyond: int = 0
    size: int = 0
    index: tuple[int, ...] | None = None
    matched_by: str = ""
    remark: str = ""
    """What the numbers do not say: another shape, dtype or layout, a NaN on one side, a failure."""
    is_own: bool | None = None
    """Whether the node's own error is beyond the tolerance."""
    weight_error: float | None = None
    """The balanced error that the other side's rounded weights cause by themselves. None if the node has none."""
    activation_error: float | None = None
    """The balanced error that is left when the node has the other side's weights too."""
    clipped: float | None = None
    """For a quantised value, the share of its elements that lie outside the representable range."""
    range_used: float | None = None
    """For a quantised value, the share of the representable range that its elements span."""
    sample: int | None = None
    """In a data set, the number of the sample with the largest error. `index` and `iterations` are of that sample."""
    location: SourceLocation | None = None
    """The module, file and line of `node`, if the model records them."""
    wrong_integers: int = 0
    norm: float = 0.0
    noise: float = 0.0
    slices: SliceErrors = field(default=SliceErrors(), compare=False)
    own_slices: SliceErrors = field(default=SliceErrors(), compare=False)
    scores: ScoreAgreement = field(default=ScoreAgreement())

    @property
    def sqnr(self) -> float | None:
        """The signal-to-quantisation-noise ratio in dB. It is infinite for identical values."""
        return None if self.relative is None else sqnr(self.relative)

    @property
    def worst_slice(self) -> Slice | None:
        """The channel or row with the largest relative error. It is measured for outputs and for diverging values."""
        return self.slices.worst

    @property
    def balanced(self) -> float | None:
        """The relative error if all channels, or all rows, weighed the same. It is never less than `relative`."""
        return None if self.relative is None else max(self.relative, self.slices.balanced)

    @property
    def own_balanced(self) -> float | None:
        """The same measure of the node's own error."""
        return None if self.own is None else max(self.own, self.own_slices.balanced)

    @property
    def top1(self) -> float | None:
        """For an output that holds scores, the share of predictions with the same best class on both sides."""
        return self.scores.top1

    @property
    def kl(self) -> float | None:
        """For an output that holds scores, the mean KL divergence of the other side from the model, in nats."""
        return self.scores.kl

    @property
    def severity(self) -> tuple[bool, bool, float]:
        """A key that sorts the comparisons of one value from best to worst."""
        return not self.agrees, bool(self.beyond), self.balanced or 0

    def __str__(self) -> str:
        source = f" ({self.location.with_module})" if self.location and self.location.file else ""
        place = f"the node '{self.node}'{source}{in_iteration(self.iterations, ' in')}"
        if self.name is None:
            return f"The two sides diverge at {place}: {self.remark}."
        match = "" if self.other_name in (None, self.name) else f" (the other's '{self.other_name}')"
        verdict = "agrees" if self.agrees else "differs"
        if self.beyond and not self.agrees:
            verdict += f" in {self.beyond:,} of {count(self.size, 'element')}"
        errors = {"absolute": self.absolute, "relative": self.relative, "own": self.own}
        figures = ", ".join(f"{kind} error {size:.3g}" for kind, size in errors.items() if size is not None)
        details = "; ".join(filter(None, (figures, self.remark)))
        return f"'{self.name}'{match} from {place} {verdict}{details and f': {details}'}."

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_paragraphs(str(self))


@dataclass
class ValueStats:
    """The comparisons of one value that matter most, over all its iterations."""

    worst: ValueComparison
    first_diverging: ValueComparison | None = None
    worst_own: ValueComparison | None = None
    """The iteration with the largest own error, if that error makes the value diverge."""
