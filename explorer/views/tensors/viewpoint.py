"""A user's choices in the tensor view. They are kept when the tensor changes, even to another shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.views.tensors import plot_kinds
from explorer.views.tensors.cuts import Cut, choose
from explorer.views.tensors.scales import ScaleSpec
from explorer.views.tensors.summary import Summary


@dataclass
class Viewpoint:
    """The choices that the user has made. All others are derived from the tensor."""

    kind: str | None = None
    axes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The axes to show, for each kind of plot."""
    index: dict[int, int] = field(default_factory=dict)
    zoom: dict[int, range] = field(default_factory=dict)
    scale_spec: ScaleSpec = None
    initial_index: tuple[int, ...] | None = None
    """The initial index, used for each axis that the user has not moved."""

    @classmethod
    def of(cls, cut: Cut, scale_spec: ScaleSpec) -> Viewpoint:
        zoom = dict(zip(cut.axes, cut.spans, strict=True))
        zoom = {axis: span for axis, span in zoom.items() if len(span) < cut.array.shape[axis]}
        return cls(cut.kind, {cut.kind: cut.axes}, dict(enumerate(cut.index)), zoom, scale_spec)

    def cut(self, summary: Summary, names: Sequence[str]) -> Cut:
        """The cut of this tensor that is closest to the user's choices."""
        shape = summary.array.shape
        kind = self.kind if self.kind in plot_kinds.offered(summary.array) else None
        cut = choose(summary, kind, names=names if len(names) == len(shape) else ())  # or they would name other axes
        axes = self.axes.get(cut.kind, cut.axes)
        if any(axis >= len(shape) for axis in axes) or not _can_show(cut.kind, [shape[axis] for axis in axes]):
            axes = cut.axes
        if self.initial_index is None or len(self.initial_index) != len(shape) or summary.nan:
            self.initial_index = cut.index
        spans = {axis: _within(self.zoom.get(axis), shape[axis]) for axis in axes}
        if cut.kind == "image" and len(axes) == 3:  # a zoom made in another kind of plot must not drop a colour
            spans[axes[0]] = range(shape[axes[0]])
        index = (
            _nearest(self.index.get(axis, start), spans.get(axis, range(shape[axis])))
            for axis, start in enumerate(self.initial_index)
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
