"""The settings outside a model that decide what a run computes. A replay uses those of the first time."""

from __future__ import annotations

import contextvars
from typing import NamedTuple

from explorer.ops.base import custom
from explorer.settings import Limits, limits, pinned_limits


class Environment(NamedTuple):
    """The limits and the registered ops, as they were at one moment."""

    limits: tuple[tuple[str, int], ...]
    ops: custom.Registry

    @classmethod
    def current(cls) -> Environment:
        return cls(tuple([(name, getattr(limits, name)) for name in Limits.__slots__]), custom.registered_ops())

    def context(self) -> contextvars.Context:
        """A context whose `run` calls a function with these settings, whatever the user has changed since."""
        context = contextvars.copy_context()
        context.run(custom.pinned_ops.set, self.ops)
        context.run(pinned_limits.set, Limits.frozen_at(self.limits))
        return context
