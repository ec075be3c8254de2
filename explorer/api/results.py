"""The result of `Model.run`."""

from __future__ import annotations

from typing import Any

from explorer.phrases import count
from explorer.views import summaries
from explorer.views.report import Displayed, Report


class Results(Displayed, dict[str, Any]):
    """The values that a run was asked for, by name."""

    def _report(self) -> Report:
        return Report("Results", count(len(self), "value"), [summaries.values_section("", self)])
