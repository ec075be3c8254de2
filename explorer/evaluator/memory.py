"""The state that outlives a run: stored tensors, and the number of draws that each random op has made."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Memory:
    seed: int = 0
    state: dict[str, Any] = field(default_factory=dict)
    draws: dict[str, int] = field(default_factory=dict)
    scratch: dict[Any, Any] = field(default_factory=dict)
    """State that lasts for one run only, such as the contents of stacks."""

    def copy(self) -> Memory:
        return Memory(self.seed, dict(self.state), dict(self.draws), dict(self.scratch))


class NodeContext:
    """The view of the memory that a stateful kernel is given."""

    def __init__(self, memory: Memory, node: str) -> None:
        self.state = memory.state
        self.scratch = memory.scratch
        self._memory = memory
        self._node = node

    def next_draw(self) -> int:
        """Counts one more draw of this node, and returns its number. The first is 1."""
        draw = self._memory.draws[self._node] = self._memory.draws.get(self._node, 0) + 1
        return draw

    def random(self, seed: int | None = None) -> np.random.Generator:
        # A draw depends only on its node and its number, so neither replay nor pruning changes it.
        draw = self.next_draw()
        if seed is not None:
            return np.random.default_rng([seed % 2**64, draw])
        return np.random.default_rng([self._memory.seed % 2**64, zlib.crc32(self._node.encode()), draw])
