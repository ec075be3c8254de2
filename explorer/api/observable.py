"""The base of the objects that a widget follows."""

from __future__ import annotations

from collections.abc import Callable


class Observable:
    _observers: tuple[Callable[[], None], ...] = ()

    def observe(self, callback: Callable[[], None]) -> None:
        """Calls `callback()` after each change: a debugger's moves, edits and breakpoints, or a session's state.

        Args:
            callback: A function with no arguments.
        """
        self._observers += (callback,)

    def unobserve(self, callback: Callable[[], None]) -> None:
        """Stops calling a callback that was given to `observe`.

        Args:
            callback: A function with no arguments.
        """
        self._observers = tuple(observer for observer in self._observers if observer != callback)

    def _notify(self) -> None:
        for observer in self._observers:
            observer()
