"""What the user has chosen in the tensor view, carried over from one value to the next."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from explorer.views.tensors.cuts import Cut, Viewpoint


@dataclass
class Preferences:
    """Choices about an axis are stored by its role, so they follow it through transposes and layers.

    They also outlast values that lack the axis, such as a shape or a scalar between two feature maps.
    """

    kind: str | None = None
    axes: dict[str, tuple[Hashable, ...]] = field(default_factory=dict)
    index: dict[Hashable, int] = field(default_factory=dict)
    scale_range: str | None = None

    def remember(self, viewpoint: Viewpoint, cut: Cut) -> None:
        """Takes the choices that were made for the tensor of `cut`. A zoom and a held scale are for that one alone."""
        keys = dict(enumerate(_keys(cut)))
        self.kind = viewpoint.kind
        for kind, axes in viewpoint.axes.items():
            if all(axis in keys for axis in axes):
                self.axes[kind] = tuple(keys[axis] for axis in axes)
        self.index |= {keys[axis]: at for axis, at in viewpoint.index.items() if axis in keys}
        self.scale_range = viewpoint.scale_spec if isinstance(viewpoint.scale_spec, str) else None

    def viewpoint(self, cut: Cut) -> Viewpoint:
        """The choices that apply to the tensor of `cut`. One that is not finite still opens where that shows."""
        numbers = {key: axis for axis, key in enumerate(_keys(cut))}
        axes = {
            kind: tuple(numbers[key] for key in keys)
            for kind, keys in self.axes.items()
            if all(key in numbers for key in keys)
        }
        index = {numbers[key]: at for key, at in self.index.items() if key in numbers}
        is_finite = not (cut.summary.nan or cut.summary.infinite)
        return Viewpoint(self.kind, axes, index if is_finite else {}, scale_spec=self.scale_range)


def _keys(cut: Cut) -> list[Hashable]:
    """What identifies each axis across values: its role or, without one, its place in a tensor of this very shape."""
    return [
        (role, cut.roles[:axis].count(role)) if role else (cut.array.shape, axis) for axis, role in enumerate(cut.roles)
    ]
