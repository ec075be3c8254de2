"""The result of `Model.run`."""

from __future__ import annotations

from typing import Any

from explorer.api.displayed import Displayed


class Results(Displayed, dict[str, Any]):
    """The values that a run was asked for, by name."""
