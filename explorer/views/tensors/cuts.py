"""A cut is the slice of a tensor that a plot shows: the kind of plot, its axes, and an index on the other axes."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from explorer.analysis.labels.kinds import BatchLabels, ClassLabels, TokenLabels
from explorer.errors import InputError, suggestion
from explorer.graph import Array, describe
from explorer.graph.axis_roles import AxisRole, AxisRoles
from explorer.phrases import count
from explorer.views.markup import printable
from explorer.views.tensors import plot_kinds
from explorer.views.tensors.labels import MOST_LABELS, AxisLabels, by_axis, checked, holds_scores, visible
from explorer.views.tensors.plot_kinds import ROLES, Axis
from explorer.views.tensors.scales import ScaleSpec
from explorer.views.tensors.summary import Index, Summary, is_numeric
from explorer.views.words import shorten

AxisKey: TypeAlias = int | str
Places: TypeAlias = Mapping[Any, int | slice]

_GENERATED_NAME = re.compile(r"(_dim|^unk__|^s)\d+$")


@dataclass(frozen=True)
class Cut:
    summary: Summary
    names: tuple[str, ...]
    roles: AxisRoles
    kind: str
    axes: tuple[int, ...]
    """The axes that are shown, in the order of the kind's roles."""
    spans: tuple[range, ...]
    """The visible range of each shown axis."""
    index: Index
    """One visible element. It fixes the axes that are not shown, and the page of a table."""
    labels: AxisLabels = field(default_factory=dict)

    @property
    def array(self) -> Array:
        return self.summary.array

    @property
    def part(self) -> Array:
        """A view of what is shown, with its axes in the order of `axes`."""
        shown = {axis: slice(span.start, span.stop) for axis, span in zip(self.axes, self.spans, strict=True)}
        part = self.array[(*(shown.get(axis, at) for axis, at in enumerate(self.index)), ...)]
        return part.transpose([sorted(self.axes).index(axis) for axis in self.axes])

    @property
    def others(self) -> list[int]:
        """The axes that get a slider. A histogram has none, since it covers the whole tensor."""
        hidden = [axis for axis, size in enumerate(self.array.shape) if size > 1 and axis not in self.axes]
        return [] if self.kind == "histogram" else hidden

    def index_of(self, within: Index) -> Index:
        """Converts an index into `part` to an index into the tensor."""
        shown = {axis: span[at] for axis, span, at in zip(self.axes, self.spans, within, strict=True)}
        return tuple(shown.get(axis, at) for axis, at in enumerate(self.index))

    def label(self, axis: int) -> str:
        name = shorten(printable(self.titles[axis]), 24)
        if not name or self.titles.count(self.titles[axis]) > 1:
            return f"{name} (axis {axis})" if name else f"axis {axis}"
        return name

    def label_at(self, axis: int, at: int, limit: int = 40) -> str:
        """The label of a position on an axis, or "" if the axis has none."""
        labels = self.labels.get(axis)
        if isinstance(labels, BatchLabels) and (batch := labels.batch_axis) in self.others:
            labels = labels.rows[self.index[batch]] if self.array.shape[batch] == len(labels.rows) else labels
        return "" if labels is None else visible(labels[at], limit)

    def tick_labels(self, axis: int, span: range) -> list[str] | None:
        """The labels of a stretch of an axis, if it has labels and they are few enough to draw."""
        return (
            [self.label_at(axis, at, 14) for at in span] if axis in self.labels and len(span) <= MOST_LABELS else None
        )

    @property
    def titles(self) -> list[str]:
        """What to call each axis: its name, or its role if the name is missing, shared, a formula or generated."""

        def is_telling(name: str) -> bool:
            return name.isidentifier() and self.names.count(name) == 1 and not _GENERATED_NAME.search(name)

        return [
            role.value if role and not is_telling(name) else name
            for name, role in zip(self.names, self.roles, strict=True)
        ]


def choose(
    summary: Summary,
    kind: str | None = None,
    axes: AxisKey | Iterable[AxisKey] | None = None,
    at: Places | None = None,
    names: Sequence[str] = (),
    roles: AxisRoles = (),
    labels: AxisLabels | None = None,
) -> Cut:
    """Validates the user's options and chooses defaults for the rest. The tensor must not be empty."""
    check_kind(kind, tuple(ROLES))
    array = summary.array
    kind = kind if is_numeric(array) else "table"
    all_axes, labels = axes_of(array, names, roles), labels or {}
    if not isinstance(at, Mapping | None):
        raise InputError(f"`at` maps axes to an index or a slice, like {{0: 3}}, and cannot be {at!r}.")
    places = {(axis := _axis(key, all_axes)): _place(place, all_axes[axis]) for key, place in (at or {}).items()}
    if len(places) < len(at or {}):
        raise InputError(f"`at` can place each axis only once, but it is {at!r}.")
    free = [axis for axis in all_axes if not isinstance(places.get(axis.number), int)]
    if axes is None:
        kind = kind or _suitable(array, free, labels)
        classes = [axis for axis in free if kind == "top" and isinstance(labels.get(axis.number), ClassLabels)]
        shown = plot_kinds.usual_axes(kind, classes or free)
    else:
        keys = [axes] if isinstance(axes, str) or not isinstance(axes, Iterable) else axes
        shown = tuple(_axis(key, all_axes) for key in keys)
        kind = kind or {0: "table", 1: "line", 2: "heatmap"}.get(len(shown), "channels")
    _check_axes(kind, [all_axes[axis] for axis in shown], places)
    spans = {axis.number: range(axis.size) for axis in all_axes}
    spans |= {axis: range(place, place + 1) if isinstance(place, int) else place for axis, place in places.items()}
    initial = summary.remarkable or (0,) * array.ndim
    if kind == "top" and not (summary.nan or summary.infinite):  # the last token's scores predict the next one
        are_tokens = (
            axis.role is AxisRole.TIME or isinstance(labels.get(axis.number), TokenLabels) for axis in all_axes
        )
        initial = tuple(size - 1 if is_tokens else 0 for size, is_tokens in zip(array.shape, are_tokens, strict=True))
    index = tuple(start if start in spans[axis] else spans[axis].start for axis, start in enumerate(initial))
    names, roles = tuple(axis.name for axis in all_axes), tuple(axis.role for axis in all_axes)
    return Cut(summary, names, roles, kind, shown, tuple(spans[axis] for axis in shown), index, labels)


def axes_of(array: Array, names: Sequence[str], roles: AxisRoles) -> list[Axis]:
    """Names or roles for another rank would describe other axes, so they are left out."""
    names = names if len(names) == array.ndim else ("",) * array.ndim
    roles = roles if len(roles) == array.ndim else (None,) * array.ndim
    return list(map(Axis, range(array.ndim), array.shape, names, roles))


def _suitable(array: Array, free: Sequence[Axis], labels: AxisLabels) -> str:
    if holds_scores(array, free, labels):
        return "top"
    kind = plot_kinds.suitable(array, free)
    is_labelled_plane = kind == "channels" and all(axis in labels for axis in plot_kinds.usual_axes("heatmap", free))
    return "heatmap" if is_labelled_plane else kind  # small tiles have no room for labels


def as_labels(labels: Any, array: Any, names: Sequence[str], roles: AxisRoles) -> AxisLabels:
    """Validates labels, and gives them by the number of their axis."""
    if not (given := by_axis(labels)):
        return {}
    if not isinstance(array, np.ndarray):
        raise InputError(f"`labels` are for the axes of one tensor, but the value is {describe(array)}.")
    all_axes = axes_of(array, names, roles)
    return {(axis := _axis(key, all_axes)): checked(each, all_axes[axis]) for key, each in given.items()}


def check_kind(kind: str | None, known: Sequence[str]) -> None:
    if kind is not None and not (isinstance(kind, str) and kind in known):
        given = repr(kind) if isinstance(kind, str) else f"of type {type(kind).__name__}"
        raise InputError(f"There is no kind of plot {given}. Use one of: {', '.join(map(repr, known))}.")


def as_tensor(data: Any) -> Array:
    advice = "Give one array; for a sequence or a map, one of its elements."
    if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
        raise InputError("A plot would show what this array masks. Give `array.filled(...)` instead.")
    try:
        tensor = _from_torch(data) if hasattr(data, "detach") else np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        kind = type(data).__name__
        raise InputError(f"Cannot plot this {kind}, as it is not one array ({error}). {advice}") from None
    is_text = tensor.dtype.kind == "O" and all(isinstance(item, str | bytes) for item in tensor.flat)
    if (tensor.dtype.kind in "OMm" and not is_text) or tensor.dtype.type is np.void:
        raise InputError(f"Cannot plot a {type(data).__name__} that holds neither numbers nor strings. {advice}")
    return tensor


def _from_torch(tensor: Any) -> Array:
    """Converts a PyTorch tensor, including one that has a gradient, is on a GPU or has a dtype that NumPy lacks."""
    tensor = tensor.detach().cpu()
    narrow = getattr(ml_dtypes, str(tensor.dtype).removeprefix("torch."), None)
    return np.asarray(tensor.float()).astype(narrow) if narrow else np.asarray(tensor)


def as_names(names: Iterable[Any] | None, array: Array | None = None) -> tuple[str, ...]:
    """Validates axis names. A fact's shape is accepted, and its integer sizes give unnamed axes."""
    if isinstance(names, str | Mapping | set) or not isinstance(names, Iterable | None):
        raise InputError(f"`axis_names` has a name for each axis, like ['batch', 'seq'], and cannot be {names!r}.")
    found = tuple(
        "" if isinstance(name, int | np.integer | None) else str(name) for name in (() if names is None else names)
    )
    if found and array is not None and len(found) != array.ndim:
        given = count(len(found), "name")
        raise InputError(f"`axis_names` has {given}, but the tensor is {describe(array)}. Use '' for an unnamed axis.")
    return found


def as_roles(roles: Iterable[Any] | None, array: Array | None = None) -> AxisRoles:
    """Validates axis roles."""
    known = ", ".join(map(repr, AxisRole))
    problem = f"`axis_roles` has one of {known} or None for each axis, and cannot be {roles!r}."
    if isinstance(roles, str | Mapping | set):
        raise InputError(problem)
    try:
        found = tuple(None if role is None else AxisRole(role) for role in (() if roles is None else roles))
    except (TypeError, ValueError):
        raise InputError(problem) from None
    if found and array is not None and len(found) != array.ndim:
        given = count(len(found), "role")
        raise InputError(f"`axis_roles` has {given}, but the tensor is {describe(array)}. Use None for an unknown one.")
    return found


def _axis(key: Any, all_axes: Sequence[Axis]) -> int:
    if isinstance(key, str):
        named = [axis.number for axis in all_axes if axis.name == key]
        named = named or [axis.number for axis in all_axes if axis.role == key]
        if len(named) > 1:
            raise InputError(f"The axes {named} are all called {key!r}. Give one of those numbers.")
        if not named:
            hint = suggestion(key, (axis.name for axis in all_axes)) or " Give its number, or give `axis_names`."
            raise InputError(f"No axis is called {key!r}.{hint}")
        return named[0]
    try:
        return all_axes[operator.index(key)].number
    except (IndexError, TypeError):
        raise InputError(
            f"A tensor of rank {len(all_axes)} has no axis {key!r}. Give an axis's number or name."
        ) from None


def _place(place: Any, axis: Axis) -> int | range:
    try:
        found: int | range = range(axis.size)[place]
        if isinstance(found, int) or (found and found.step == 1):
            return found
    except (IndexError, TypeError, ValueError):
        pass
    raise InputError(
        f"Axis {axis.number} has size {axis.size}, so it cannot be at {place!r}. "
        "Give an index within it, or a slice that has elements and no step."
    )


def _check_axes(kind: str, shown: Sequence[Axis], places: Mapping[int, int | range]) -> None:
    roles, numbers = ROLES[kind], [axis.number for axis in shown]
    if len(shown) > len(roles):
        takes = f"at most these axes: {', '.join(roles)}" if roles else "the whole tensor, and no `axes`"
        raise InputError(f"A plot of kind {kind!r} shows {takes}. It cannot show {numbers}.")
    if len(set(numbers)) < len(numbers):
        raise InputError(f"An axis can be shown only once, but `axes` is {numbers}.")
    if kind == "histogram" and places:
        raise InputError("A histogram is of the whole tensor, so it takes no `at`. Index the array instead.")
    has_colour = kind == "image" and len(shown) == 3
    for axis, place in places.items():
        if axis in numbers and isinstance(place, int):
            raise InputError(f"Axis {axis} is shown, so `at` can give it a slice but not one index.")
        if isinstance(place, range) and axis not in (numbers[1:] if has_colour else numbers):
            raise InputError(f"Axis {axis} is not laid out in this plot, so `at` cannot slice it. Choose it in `axes`.")
    if has_colour and shown[0].size not in plot_kinds.COLOUR_SIZES:
        raise InputError(
            f"An image's axes are colour, rows and columns, and axis {numbers[0]} has {shown[0].size} colours, "
            "not 3 or 4. Give two axes for a grey image, or use the kind 'channels'."
        )


@dataclass
class Viewpoint:
    """A user's choices in the tensor view. They are kept when the tensor changes, even to another shape."""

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

    def cut(
        self, summary: Summary, names: Sequence[str], roles: AxisRoles = (), labels: AxisLabels | None = None
    ) -> Cut:
        """The cut of this tensor that is closest to the user's choices."""
        shape = summary.array.shape
        kind = self.kind if self.kind in plot_kinds.offered(summary.array, with_top=True) else None
        cut = choose(summary, kind, names=names, roles=roles, labels=labels)
        axes = self.axes.get(cut.kind, cut.axes)
        if any(axis >= len(shape) for axis in axes) or not _can_show(cut.kind, [shape[axis] for axis in axes]):
            axes = cut.axes
        if self.initial_index is None or len(self.initial_index) != len(shape) or summary.nan or cut.kind == "top":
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
