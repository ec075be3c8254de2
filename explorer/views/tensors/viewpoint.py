"""Where a user stands in a tensor. It outlasts the tensor, since the next iteration's may have another shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.views.tensors import plot_kinds
from explorer.views.tensors.cuts import Cut, choose
from explorer.views.tensors.scales import ScaleSpec
from explorer.views.tensors.summary import Summary


@dataclass
class Viewpoint:
    """Only what has been chosen. The rest follows the tensor."""

    kind: str | None = None
    axes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By kind."""
    index: dict[int, int] = field(default_factory=dict)
    zoom: dict[int, range] = field(default_factory=dict)
    wish: ScaleSpec = None
    opening: tuple[int, ...] | None = None
    """Where the axes stand that have not been moved."""

    @classmethod
    def of(cls, cut: Cut, wish: ScaleSpec) -> Viewpoint:
        zoom = dict(zip(cut.axes, cut.spans, strict=True))
        zoom = {axis: span for axis, span in zoom.items() if len(span) < cut.array.shape[axis]}
        return cls(cut.kind, {cut.kind: cut.axes}, dict(enumerate(cut.index)), zoom, wish)

    def cut(self, summary: Summary, names: Sequence[str]) -> Cut:
        """As near to the choices as this tensor allows."""
        shape = summary.array.shape
        kind = self.kind if self.kind in plot_kinds.offered(summary.array) else None
        cut = choose(summary, kind, names=names if len(names) == len(shape) else ())  # or they would name other axes
        axes = self.axes.get(cut.kind, cut.axes)
        if any(axis >= len(shape) for axis in axes) or not _can_show(cut.kind, [shape[axis] for axis in axes]):
            axes = cut.axes
        if self.opening is None or len(self.opening) != len(shape) or summary.nan:
            self.opening = cut.index
        spans = {axis: _within(self.zoom.get(axis), shape[axis]) for axis in axes}
        if cut.kind == "image" and len(axes) == 3:  # a zoom made in another kind of plot must not drop a colour
            spans[axes[0]] = range(shape[axes[0]])
        index = (
            _nearest(self.index.get(axis, start), spans.get(axis, range(shape[axis])))
            for axis, start in enumerate(self.opening)
        )
        return replace(cut, axes=axes, spans=tuple(spans.values()), index=tuple(index))

    def assign(self, cut: Cut, role: int, axis: int | None) -> None:
        """Gives an axis one of the kind's roles; if it had another, the two swap. None leaves the first role out."""
        roles = len(plot_kinds.ROLES[cut.kind])
        axes = [*(None,) * (roles - len(cut.axes)), *cut.axes]
        if axis is not None and axis in axes:
            axes[axes.index(axis)] = axes[role]
        axes[role] = axis
        self.kind, self.zoom = cut.kind, {}
        self.axes[cut.kind] = tuple(axis for axis in axes if axis is not None)

    def point_at(self, index: Mapping[int, int]) -> None:
        self.index |= index
        if any(axis in self.zoom and at not in self.zoom[axis] for axis, at in index.items()):
            self.zoom = {}


def _can_show(kind: str, sizes: Sequence[int]) -> bool:
    return kind != "image" or len(sizes) < 3 or sizes[0] in plot_kinds.COLOUR_SIZES


def _within(span: range | None, size: int) -> range:
    return (span and range(span.start, min(span.stop, size))) or range(size)


def _nearest(at: int, span: range) -> int:
    return min(max(at, span.start), span.stop - 1)
