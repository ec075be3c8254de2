"""How a debugger displays."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from explorer.errors import ExplorerError
from explorer.views import report, summaries
from explorer.views.report import Report, Section


class Displayed(report.Displayed):
    def _report(self: Any) -> Report:
        def at_hand(names: Iterable[str]) -> dict[str, Any]:
            values = {}
            for name in filter(None, names):
                with contextlib.suppress(ExplorerError):  # a node that failed has no outputs
                    values[name] = self[name]
            return values

        node, network = self.position.node, self.model.network
        sections = [
            Section("Error", [(str(self.error),)] if self.error else [], alarming=True),
            summaries.values_section("Inputs", at_hand(node.inputs if node else network.required_inputs)),
            summaries.values_section("Outputs", at_hand(node.outputs if node else ())),
        ]
        return Report(f"Debugger of {network.name}", self.status, sections)
