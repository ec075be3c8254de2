"""The limits that keep a hostile or mistaken file from using up time and memory."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from explorer.errors import InputError, suggestion

_GIB = 2**30
_UNITS = {"": 1, "B": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
_UNITS |= {"KiB": 2**10, "MiB": 2**20, "GiB": _GIB, "TiB": 2**40}
_AMOUNT = re.compile(rf"\s*(\d{{1,20}}(?:\.\d{{1,20}})?(?:e\d\d?)?)\s*({'|'.join(_UNITS)})\s*", re.IGNORECASE)
_CONTAINER_MEMORY = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _memory() -> int:
    """The machine's memory in bytes, or its container's limit if that is less."""
    amounts = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        amounts.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in _CONTAINER_MEMORY:
        with contextlib.suppress(ValueError, OSError):
            amounts.append(int(Path(file).read_text()))
    return min(amounts, default=16 * _GIB)


class _Range(NamedTuple):
    default: int
    most: int = 2**62


_RANGES = {
    # Every stage recurses into bodies. These two maximums keep that within Python's recursion limit.
    "nesting": _Range(32, 64),
    "call_depth": _Range(64, 96),
    "nodes": _Range(1_000_000),
    "expression_size": _Range(400),
    "unpacked_bytes": _Range(8 * _GIB),
    "tensor_bytes": _Range(_memory() // 8),  # a node also holds operands and temporary arrays
    "live_bytes": _Range(_memory() // 2),
    "prepared_bytes": _Range(_memory() // 8),
}


class Limits:
    """Limits on the size of files and runs. Past a limit, the explorer raises an error that names it.

    Set a limit to a number, or to text such as "16 GiB". Display `explorer.limits` to see them all.

    >>> explorer.limits.tensor_bytes = "16 GiB"
    >>> explorer.limits.reset()
    """

    __slots__ = tuple(_RANGES)

    nesting: int
    """How deep loops and branches may be nested."""
    call_depth: int
    """How deep functions may call one another."""
    nodes: int
    """How many nodes a model may have, with a function's counted once for each call."""
    expression_size: int
    """How many symbols and operations the expression for one size may have."""
    unpacked_bytes: int
    """How much a compressed file or an archive may hold."""
    tensor_bytes: int
    """How many bytes one new tensor may take."""
    live_bytes: int
    """How much all the values that a run holds at once may take, without its weights and inputs."""
    prepared_bytes: int
    """How much the unpacked weights that are kept between runs may take. A larger model unpacks them in every run."""

    def __init__(self) -> None:
        self.reset()

    @staticmethod
    @functools.lru_cache(maxsize=16)
    def frozen_at(amounts: tuple[tuple[str, int], ...]) -> Limits:
        """A snapshot with these amounts, which later changes to `explorer.limits` do not affect."""
        frozen = Limits()
        for name, amount in amounts:
            object.__setattr__(frozen, name, amount)
        return frozen

    def reset(self) -> None:
        """Restores the default of every limit."""
        for name, allowed in _RANGES.items():
            setattr(self, name, allowed.default)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _RANGES:
            raise InputError(
                f"There is no limit {name!r}.{suggestion(name, _RANGES)} The limits are {', '.join(_RANGES)}."
            )
        match = _AMOUNT.fullmatch(str(value))
        unit = match and next(size for unit, size in _UNITS.items() if unit.lower() == match[2].lower())
        amount = float(match[1]) * unit if match and unit and (name.endswith("_bytes") or not match[2]) else 0.0
        most = _RANGES[name].most
        if not 1 <= amount <= most or not (amount.is_integer() or unit != 1):
            wanted = "a number of bytes, or text such as '16 GiB'" if name.endswith("_bytes") else "a whole number"
            reach = f"from 1 to {most}" if most < 2**62 else "from 1 up"
            raise InputError(f"The limit {name} must be {wanted}, {reach}, not {value!r}.")
        super().__setattr__(name, int(amount))

    def _shown(self, name: str) -> str:
        amount = getattr(self, name)
        return in_bytes(amount) if name.endswith("_bytes") else f"{amount:,}"

    def __repr__(self) -> str:
        return "\n".join(f"{name:<16} {self._shown(name)}" for name in _RANGES)


limits = Limits()

pinned_limits: ContextVar[Limits] = ContextVar("pinned_limits", default=limits)
limits_in_force = pinned_limits.get
"""The limits that a running node must keep: `limits`, or in a replay those that the step first ran with."""


def in_bytes(amount: int) -> str:
    for unit in ("TiB", "GiB", "MiB", "KiB"):
        if amount >= _UNITS[unit]:
            return f"{min(amount, 10**300) / _UNITS[unit]:.4g} {unit}"
    return f"{amount} bytes"


def over_limit(name: str) -> str:
    """The end of an error message about exceeding a limit, with advice on raising it."""
    return (
        f"over the limit of {limits_in_force()._shown(name)}. "
        f"If that is meant, raise explorer.limits.{name}, or use tgx with --limit"
    )
