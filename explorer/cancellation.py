"""Lets one thread stop long work that another thread is doing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar


class Cancelled(BaseException):
    """The work was cancelled. Like KeyboardInterrupt, it passes through `except Exception`."""


class CancelToken:
    """Work done inside `with token.applied():` raises Cancelled at its next check once `cancel()` has been called."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._callbacks: list[Callable[[], object]] = []

    def cancel(self) -> None:
        self.is_cancelled = True
        for callback in tuple(self._callbacks):
            callback()

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        previous = _token.set(self)
        try:
            yield
        finally:
            _token.reset(previous)

    @contextlib.contextmanager
    def on_cancel(self, callback: Callable[[], object]) -> Iterator[None]:
        """For work that blocks and so cannot check: `callback` must end the wait, and the block raises Cancelled."""
        self._callbacks.append(callback)
        try:
            if self.is_cancelled:  # checked once the callback is in place, so that no cancel is missed
                callback()
            yield
        finally:
            self._callbacks.remove(callback)
        if self.is_cancelled:
            raise Cancelled


_token: ContextVar[CancelToken] = ContextVar("cancel_token")
_NEVER_CANCELLED = CancelToken()


def current_token() -> CancelToken:
    return _token.get(_NEVER_CANCELLED)


def check_cancelled() -> None:
    """Raises Cancelled if the current token is cancelled. Long work calls it wherever it is safe to stop."""
    if _token.get(_NEVER_CANCELLED).is_cancelled:
        raise Cancelled
