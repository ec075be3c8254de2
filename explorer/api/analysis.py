"""The base of Comparison, Cost and Forecast, by which the widget knows them without importing them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from explorer.views.display import Displayed
from explorer.views.overlay import Overlay

if TYPE_CHECKING:
    from explorer.api.model import Model


class Analysis(Displayed, ABC):
    model: Model
    inputs: Mapping[str, Any] | None

    @abstractmethod
    def overlay(self) -> Overlay:
        """Returns the colours for the graph and the table that the widget shows."""
