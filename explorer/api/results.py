"""The result of `Model.run`."""

from __future__ import annotations

from typing import Any

from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display, Displayed


class Results(Displayed, dict[str, Any]):
    """The values that a run was asked for, by name."""

    def _display(self) -> Display:
        return Display("Results", count(len(self), "value"), [summaries.values_section("", self)])
