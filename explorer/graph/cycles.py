"""Orders the nodes that are on or after a cycle, and finds where each cycle closes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

_MOST_SHOWN = 6


def break_cycles(blocked: Iterable[int], readers: Sequence[Sequence[int]]) -> tuple[list[int], dict[int, list[int]]]:
    """Orders the nodes depth first. Also returns the start of each cycle, by the node that reads from a later one."""
    finished: list[int] = []
    cycles: dict[int, list[int]] = {}
    seen: set[int] = set()
    path: list[int] = []
    depths: dict[int, int] = {}
    pending = [iter(blocked)]
    while pending:
        node = next(pending[-1], None)
        if node is None:
            pending.pop()
            if path:
                del depths[path[-1]]
                finished.append(path.pop())
        elif node in depths:
            cycles.setdefault(node, path[depths[node] : depths[node] + _MOST_SHOWN + 1])
        elif node not in seen:
            seen.add(node)
            depths[node] = len(path)
            path.append(node)
            pending.append(iter(readers[node]))
    return finished[::-1], cycles


def describe_cycle(names: Sequence[str]) -> str:
    shown = " → ".join(f"'{name}'" for name in names[:_MOST_SHOWN]) + (" → …" if len(names) > _MOST_SHOWN else "")
    return f"it is on the cycle {shown} → '{names[0]}', so its inputs can never be ready"
