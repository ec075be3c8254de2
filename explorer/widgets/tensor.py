"""One value: its statistics, and a plot of it that can be turned, slid, zoomed and probed."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import ipywidgets
import numpy as np
import traitlets

from explorer import frontend
from explorer.debugger import elements
from explorer.errors import InputError
from explorer.graph import Quantisation, describe
from explorer.graph.axis_roles import AxisRoles
from explorer.graph.persistent_list import ListValue
from explorer.views import palette
from explorer.views.panels.still import Still
from explorer.views.tensors.charts import element_at
from explorer.views.tensors.cuts import (
    AxisKey,
    Cut,
    Places,
    Viewpoint,
    as_labels,
    as_names,
    as_roles,
    check_kind,
    choose,
)
from explorer.views.tensors.labels import AxisLabels
from explorer.views.tensors.payloads import Payloads
from explorer.views.tensors.plot_kinds import ROLES
from explorer.views.tensors.preferences import Preferences
from explorer.views.tensors.quantised import FORMS, QuantisedTensor, check_quantisation
from explorer.views.tensors.scales import RANGES, ScaleSpec, as_bounds
from explorer.views.tensors.summary import Bounds, Index, Summary, glimpse
from explorer.views.tensors.values import as_value, first_nonfinite, is_same_view, marks_along, unwrap
from explorer.widgets.box import Displayable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ELEMENT = -1  # in place of an axis: the slider that picks an element of a sequence


class TensorView(Displayable):
    """An interactive view of a tensor, a sequence or a map, alone or in any ipywidgets layout.

    Args:
        data: The value to show. It can also be given later, with `show`.
        kind, axes, at, axis_names, axis_roles, labels, scale, quantisation, numbers: As for `explorer.plot`.
        layout: An ipywidgets layout.

    >>> view = explorer.TensorView(np.eye(3))
    >>> view.show(2 * np.eye(3), afresh=False)
    >>> view.close()
    """

    _esm = frontend.script("tensor/view.js")
    _css = frontend.styles("tensor/view.css", "widgets/host.css")
    _view = traitlets.Dict().tag(sync=True)

    _data: Any
    _length: int | None  # of the value, if it is a sequence
    _marks: list[tuple[int, str]]  # the sequence's elements that are not finite
    _inner: Any  # the part of the value that is shown
    _payloads: Payloads | None  # if that part is a tensor with elements
    _quantisation: Quantisation | None
    _converted: dict[str, QuantisedTensor]  # the quantised value in each form that has been shown
    _names: tuple[str, ...]
    _roles: AxisRoles
    _labels: AxisLabels
    _extent: Callable[[], Bounds | None] | None

    def __init__(
        self,
        data: Any = None,
        kind: str | None = None,
        *,
        axes: AxisKey | Iterable[AxisKey] | None = None,
        at: Places | None = None,
        axis_names: Iterable[Any] | None = None,
        axis_roles: Iterable[str | None] | None = None,
        labels: Any = None,
        scale: Bounds | None = None,
        quantisation: Quantisation | None = None,
        numbers: str = "real",
        layout: Any = None,
    ) -> None:
        self._lock = threading.RLock()  # JupyterLab may deliver messages on a thread of their own
        self._width, self._serial = 340, 0
        self._room: int | None = None  # the height that the inspector has for the plot, if that limits it
        self._forget()
        check_kind(kind, tuple(ROLES))
        check_quantisation(quantisation, numbers)
        self._numbers = numbers
        if not isinstance(layout, ipywidgets.Layout | dict | None):
            raise InputError(f"`layout` is an ipywidgets.Layout, or a dict like {{'width': '400px'}}, not {layout!r}.")
        self._new_viewpoint = functools.partial(Viewpoint, kind, scale_spec=as_bounds(scale))
        self._viewpoint: Viewpoint = self._new_viewpoint()
        self._preferences = Preferences(kind)
        if data is not None:
            self._take(data, axis_names, axis_roles, labels, quantisation, afresh=True)
            tensor = self._payloads.summary.array if self._payloads and self._length is None else None
            as_names(self._names, tensor)
            as_roles(self._roles, tensor)
        elif labels is not None:
            raise InputError("`labels` need a tensor. Give one as the first argument, or give both to `show`.")
        if axes is not None or at is not None:
            if self._payloads is None:
                raise InputError("`axes` and `at` need a tensor that has elements. Give one as the first argument.")
            cut = choose(self._payloads.summary, kind, axes, at, self._names, self._roles, self._labels)
            self._viewpoint = Viewpoint.of(cut, as_bounds(scale))
        moves: dict[str, Callable[..., None]] = {
            "kind": self._choose_kind,
            "axis": self._choose_axis,
            "slide": self._slide,
            "point": self._point,
            "pick": self._pick,
            "find": self._find,
            "zoom": self._zoom,
            "tile": self._open_tile,
            "scale": self._choose_scale,
            "numbers": self._choose_numbers,
            "hold": self._hold,
            "resize": self._resize,
        }
        handlers = {name: functools.partial(self._move, move) for name, move in moves.items()}
        super().__init__(probe=self._probe, **handlers)
        if layout is not None:
            unused = self.layout
            self.set_trait("layout", layout)
            unused.close()
        self._draw()

    def show(
        self,
        data: Any,
        axis_names: Iterable[Any] | None = None,
        *,
        axis_roles: Iterable[str | None] | None = None,
        labels: Any = None,
        afresh: bool = True,
        keep_view: bool = False,
        extent: Callable[[], Bounds | None] | None = None,
        quantisation: Quantisation | None = None,
    ) -> None:
        """Shows another value.

        Args:
            data: A tensor, a sequence or a map.
            axis_names: A name for each axis.
            axis_roles: A role or None for each axis, as from `Facts.axis_roles`.
            labels: As for `explorer.plot`. They belong to this value, and are not kept for the next.
            afresh: False keeps the user's choices and a held scale, as for the same value in another iteration.
            keep_view: For a value shown afresh, keeps the chosen kind of plot, and the axes and indices that apply.
            extent: A function that returns (low, high) over all iterations, called when the user holds the scale.
            quantisation: How the value is quantised, as from `Debugger.quantisation`.
        """
        check_quantisation(quantisation)
        if not (extent is None or callable(extent)):
            raise InputError(f"`extent` is a function that gives (low, high), like `lambda: (-1, 1)`, not {extent!r}.")
        with self._lock:
            names = self._names if axis_names is None and not afresh else axis_names
            roles = self._roles if axis_roles is None and not afresh else axis_roles
            pointed = self.pointed
            self._take(data, names, roles, labels, quantisation, afresh=afresh)
            if afresh and not keep_view:
                self._preferences = Preferences(self._viewpoint.kind)
            elif afresh and self._payloads is not None:
                self._viewpoint = self._preferences.viewpoint(self._cut)
            self._extent = extent
            self._pointed = not afresh and pointed is not None and self.pointed == pointed
            self._draw()

    @property
    def pointed(self) -> Index | None:
        """The index of the element that was clicked, or None. It can be set. A sequence's position comes first."""
        with self._lock:
            if not self._pointed or self._payloads is None or self._map:
                return None
            index = self._cut.index
            return (min(self._element, self._length - 1), *index) if self._length else index

    @pointed.setter
    def pointed(self, index: Index | None) -> None:
        with self._lock:
            if index is None:
                self._pointed = False
            else:
                element = elements.element_at("The value on show", self._data, index)
                self._element = element.item or 0
                self._open()
                self._point(element.position_in(self._data)[element.item is not None :])
            self._draw()

    def clear(self) -> None:
        """Shows nothing. The user's choices stay for a `show` that is not afresh."""
        with self._lock:
            self._data = self._inner = self._payloads = self._length = self._extent = None
            self._is_clear, self._quantisation, self._converted = True, None, {}
            self._draw()

    def plot(self, *, title: str | None = None) -> Figure:
        """A matplotlib figure of what is shown, with the same axes, position and scale.

        Args:
            title: The figure's title.
        """
        from explorer.views.tensors.figures import figure_of, figure_of_words  # matplotlib is slow to import

        with self._lock:
            if self._is_clear:
                raise InputError("This view shows nothing, so there is nothing to plot. Call `show` first.")
            if self._length:
                title = ", ".join(filter(None, (title, f"element {self._view['element']}")))
            if self._quantisation:
                title = ", ".join(filter(None, (title, FORMS[self._numbers])))
            if self._payloads is None:
                return figure_of_words(self._inner, title)
            scale_spec = None
            if scale := self._view["scale"]:  # the figure's blocks have another size, and so another usual range
                scale_spec = scale["spans"] if scale["spans"] in ("whole", "shown") else (scale["low"], scale["high"])
            return figure_of(self._cut, scale_spec, title, self._map, self._payloads.representable)

    def close(self) -> None:
        """Closes the widget and drops its value."""
        if getattr(self, "comm", None) is not None:
            self.layout.close()
        super().close()
        self._forget()

    def __repr__(self) -> str:
        return f"<TensorView of {'nothing' if self._is_clear else describe(self._data)}>"

    def _still(self) -> Still:
        if self._is_clear:
            return Still("A tensor view")
        return Still.of_figure(f"A view of {describe(self._data)}", self.plot())

    # The value

    def _forget(self) -> None:
        self._data = self._inner = self._payloads = self._length = self._extent = None
        self._names, self._roles, self._marks, self._holds_all = (), (), [], False
        self._element, self._is_clear, self._pointed = 0, True, False
        self._quantisation, self._converted, self._labels = None, {}, {}

    def _take(
        self,
        data: Any,
        names: Iterable[Any] | None,
        roles: Iterable[Any] | None,
        labels: Any,
        quantisation: Quantisation | None,
        *,
        afresh: bool,
    ) -> None:
        data, names, roles = as_value(data), as_names(names), as_roles(roles)
        labelled = as_labels(labels, data, names, roles)
        if not (quantisation == self._quantisation and is_same_view(data, self._data)):
            self._converted = (
                {self._numbers: QuantisedTensor.of(data, quantisation, self._numbers)} if quantisation else {}
            )
        self._names, self._roles, self._data, self._quantisation = names, roles, data, quantisation
        self._labels, self._is_clear = labelled, False
        self._marks = marks_along(self._data)
        if afresh:
            self._viewpoint, self._holds_all = self._new_viewpoint(), False
            self._element = first_nonfinite(self._marks)
        self._open()

    def _open(self) -> None:
        inner, self._length = unwrap(self._data, self._element)
        representable = None
        if self._quantisation:
            if self._numbers not in self._converted:
                self._converted[self._numbers] = QuantisedTensor.of(inner, self._quantisation, self._numbers)
            inner, representable = self._converted[self._numbers]
        if not (self._payloads and is_same_view(inner, self._inner) and self._payloads.representable == representable):
            self._payloads = Payloads(inner, representable) if isinstance(inner, np.ndarray) and inner.size else None
        self._inner = inner

    @property
    def _cut(self) -> Cut:
        assert self._payloads is not None
        return self._viewpoint.cut(self._payloads.summary, self._names, self._roles, self._labels)

    @property
    def _map(self) -> dict[Any, Any] | None:
        """The map that is shown as a table, if any."""
        shown = self._data[min(self._element, self._length - 1)] if self._length else self._data
        return shown if isinstance(shown, dict) else None

    @property
    def _iterates(self) -> bool:
        """Whether the range over all iterations can be found. It is known only for the numbers that the model holds."""
        return self._extent is not None and (self._quantisation is None or self._inner is self._data)

    def _draw(self) -> None:
        self._serial += 1
        view: dict[str, Any] = {"serial": self._serial}
        if self._payloads is not None:
            cut = self._cut
            view |= self._payloads.build(cut, self._viewpoint.scale_spec, self._width, self._room)
            view |= {"held": isinstance(self._viewpoint.scale_spec, tuple), "iterates": self._iterates}
            view["holds_all"] = self._holds_all
            view |= {"type": describe(self._map)} if self._map else {}
            if self._quantisation:
                about = {"text": str(self._quantisation), "forms": FORMS, "form": self._numbers}
                view |= {"type": describe(self._data), "quantisation": about}
            view["pointed"] = self._pointed and element_at(cut, cut.index)
        elif not self._is_clear:
            view |= {"kind": "words", "words": _in_words(self._inner), "sliders": []}
        if self._length:
            marks = self._marks if self._length > 1 else []
            view["sliders"].insert(0, {"key": _ELEMENT, "label": "element", "size": self._length, "marks": marks})
            view |= {"special": palette.SPECIALS, "element": min(self._element, self._length - 1)}
        self._view = view

    # What the user does

    def _move(self, move: Callable[..., None], **arguments: Any) -> None:
        """Does a user's request. It always answers with a view, since the browser waits for that answer."""
        with self._lock:
            try:
                if self._payloads is not None or move in (self._resize, self._slide):  # a late message may find none
                    move(**arguments)
                if self._payloads is not None and move != self._resize:
                    self._preferences.remember(self._viewpoint, self._cut)
            finally:
                self._draw()

    def _choose_kind(self, key: str) -> None:
        self._viewpoint.kind = key

    def _choose_axis(self, key: int, axis: int | None) -> None:
        self._viewpoint.assign(self._cut, key, axis)

    def _slide(self, key: int, index: int) -> None:
        if key == _ELEMENT:
            self._element = index
            self._open()
        else:
            self._viewpoint.point_at({key: index})

    def _point(self, index: Iterable[int]) -> None:
        self._viewpoint.point_at(dict(enumerate(index)))
        self._pointed = True

    def _pick(self, spans: list[list[int]]) -> None:
        if (index := self._behind(spans)) is not None:
            self._point(index)

    def _behind(self, spans: list[list[int]]) -> Index | None:
        """The element that a cell of the plot shows. A cell of a reduced plot stands for a block of elements."""
        if self._payloads is None or len(spans) != len((cut := self._cut).axes):
            return None
        block = replace(cut, spans=tuple(range(*span) for span in spans))
        if not block.part.size:
            return None
        summary = Summary(block.part)
        if cut.kind == "image" and not (summary.nan or summary.infinite):
            return block.index_of((0,) * len(spans))
        return block.index_of(summary.furthest_from(cut.summary.middle))

    def _find(self, key: str) -> None:
        cut = self._cut
        self._point(cut.summary.find(key))
        if cut.kind == "histogram":  # which cannot show where an element is
            self._viewpoint.kind = None

    def _zoom(self, spans: list[list[int]]) -> None:
        cut = self._cut
        self._viewpoint.zoom = {axis: range(*span) for axis, span in zip(cut.axes, spans, strict=False)}
        self._pointed = self._pointed and self._cut.index == cut.index

    def _open_tile(self, index: int) -> None:
        *tiles, rows, columns = self._cut.axes
        self._viewpoint.point_at(dict.fromkeys(tiles, index))
        self._viewpoint.kind, self._viewpoint.axes["heatmap"] = "heatmap", (rows, columns)

    def _choose_scale(self, key: str) -> None:
        self._viewpoint.scale_spec = key if key in RANGES else None

    def _choose_numbers(self, key: str) -> None:
        if key in FORMS and key != self._numbers:
            self._numbers, self._viewpoint.scale_spec = key, None
            self._open()

    def _hold(self, on: bool) -> None:
        scale_spec: ScaleSpec = None
        if on and (scale := self._view.get("scale")):
            low, high = (self._extent() if self._extent and self._iterates else None) or (np.nan, np.nan)
            self._holds_all = bool(-np.inf < low <= high < np.inf)
            scale_spec = (float(low), float(high)) if self._holds_all else (scale["low"], scale["high"])
        self._viewpoint.scale_spec = scale_spec

    def _resize(self, width: int, room: int | None = None) -> None:
        self._width, self._room = width, room

    def _probe(self, spans: list[list[int]], token: int) -> None:
        """Reports the element behind a cell of the plot. The browser has only rounded or merged cells."""
        with self._lock:
            index = self._behind(spans)
            text = None if index is None else element_at(self._cut, index)
        self.send({"token": token, "text": text})


def _in_words(data: Any) -> str:
    if isinstance(data, np.ndarray):
        return f"{describe(data)} has no elements."
    if isinstance(data, ListValue | dict):
        return f"An empty {'map' if isinstance(data, dict) else 'sequence'}."
    return glimpse(data)
