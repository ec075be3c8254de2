"""The values that one name takes over the calls of a session. A call's number is the outermost iteration."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from explorer.analysis.calls.log import Call, CallLog
from explorer.debugger.history import ReplayedValues, occurrences
from explorer.debugger.ranges import Extent
from explorer.debugger.search import Iterations, defining_node
from explorer.model_runner import DEFAULT_MEMORY


def _in_call(log: CallLog, call: Call, name: str, is_state: bool) -> Iterator[tuple[Iterations, Any]]:
    """Each value that the name takes in a call. For a key of the state, that is what is stored after the call."""
    if is_state:
        state = log.after(call).state
        yield from [((call.number,), state[name])] if name in state else ()
        return
    network = call.runner.network
    if (value := network.values.get(name)) is None:
        return
    search = call.search(log.before(call))
    program, node = search.recording.checkpoints[0].program, defining_node(network, value)
    if node is None:
        is_computed = name in call.inputs or program.uses(name)
    else:
        is_computed = program.runs(node) and (*network.enclosing(node), node)[0] in program.main.nodes
    if is_computed:
        yield from (((call.number, *iterations), data) for iterations, data in occurrences(search, value))


class ValuesOverCalls(ReplayedValues):
    """The values of one name in all calls that the log holds now."""

    def __init__(self, log: CallLog, name: str, is_state: bool) -> None:
        self._log, self._name, self._is_state = log.copy(), name, is_state
        super().__init__(DEFAULT_MEMORY // 2)

    def _replay(self) -> Iterator[tuple[Iterations, Any]]:
        for call in self._log:
            yield from _in_call(self._log, call, self._name, self._is_state)

    def _find(self, iterations: Iterations) -> Any:
        found = _in_call(self._log, self._log[iterations[0]], self._name, self._is_state)
        return next(data for where, data in found if where == iterations)


class RangesOverCalls:
    """Measures each call once for each of the names that were asked for lately, so an interrupt loses little."""

    def __init__(self) -> None:
        self._measured: Callable[[str], WeakKeyDictionary[Call, dict[Iterations, Extent]]]
        self._measured = functools.lru_cache(maxsize=64)(lambda name: WeakKeyDictionary())

    def of(self, log: CallLog, name: str, is_state: bool) -> dict[Iterations, Extent]:
        measured, log, extents = self._measured(name), log.copy(), {}
        for call in log:
            if call not in measured:
                measured[call] = {where: Extent.of(data) for where, data in _in_call(log, call, name, is_state)}
            extents.update(measured[call])
        return extents
