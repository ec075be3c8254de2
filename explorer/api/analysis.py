"""The base of results such as Comparison and Cost, by which the widget knows them without importing them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from explorer.views.display import Displayed
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model
    from explorer.api.picture import Picture


class GenerationBase:
    """The base of Generation, by which `compare` and `explore` know one without importing it."""

    compare: Callable[..., Any]
    debug: Callable[..., Any]


class Analysis(Displayed, ABC):
    model: Model
    inputs: Mapping[str, Any] | None

    @property
    def kind(self) -> str:
        """What the result is called in messages, such as "comparison"."""
        return type(self).__name__.lower()

    def draw(self, **options: Any) -> Picture:
        """Returns a static picture of the model's graph, in the colours of this result.

        Args:
            options: As for `Model.draw`.
        """
        return self.model.draw(colouring=self.overlay().colouring, **options)

    @abstractmethod
    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
