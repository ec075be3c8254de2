"""Lets one thread stop long work that another thread is doing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar


class Cancelled(BaseException):
    """The work was cancelled. Like KeyboardInterrupt, it passes through `except Exception`."""


class CancelToken:
    """Work done inside `with token.applied():` raises Cancelled at its next check once `cancel()` has been called."""

    def __init__(self) -> None:
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        previous = _token.set(self)
        try:
            yield
        finally:
            _token.reset(previous)


_token: ContextVar[CancelToken | None] = ContextVar("cancel_token", default=None)


def check_cancelled() -> None:
    """Raises Cancelled if the current token is cancelled. Long work calls it wherever it is safe to stop."""
    if (token := _token.get()) is not None and token.is_cancelled:
        raise Cancelled
