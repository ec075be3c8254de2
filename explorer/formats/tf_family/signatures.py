"""Chooses one of a model's signatures, and names the unknown sizes of its inputs."""

from __future__ import annotations

from explorer.dims import Size, identifier, symbol
from explorer.errors import InputError, suggestion
from explorer.graph import Shape

DEFAULT_SIGNATURE = "serving_default"


def choose_signature(keys: list[str], wanted: str | None) -> str | None:
    """The signature to load: the one that is asked for, the default or the only one. None if there is none."""
    if wanted is None and (DEFAULT_SIGNATURE in keys or len(keys) < 2):
        return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else next(iter(keys), None)
    if wanted not in keys:
        name = DEFAULT_SIGNATURE if wanted is None else wanted
        advice = (
            f"Give one of {', '.join(map(repr, sorted(keys)))} as `signature`." if keys else "Leave `signature` out."
        )
        raise InputError(f"The model has no signature {name!r}.{suggestion(str(name), keys)} {advice}")
    return wanted


class InputSymbols(set[str]):
    """The names of the symbols that stand for the unknown sizes of a model's inputs."""

    def fill(self, name: str, shape: Shape | None) -> Shape | None:
        """The shape of the input `name`, with a new symbol for each unknown size."""
        return shape and tuple(self._new(name, axis) if size is None else size for axis, size in enumerate(shape))

    def _new(self, name: str, axis: int) -> Size:
        stem = identifier(f"{name.removesuffix(':0')}_dim{axis}")
        while stem in self:
            stem = f"_{stem}"
        self.add(stem)
        return symbol(stem)
