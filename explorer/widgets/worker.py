"""Does a widget's work one piece at a time, and off the thread that hears the browser, so that it can be cancelled."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, Protocol, TypeAlias

from explorer.errors import ExplorerError
from explorer.evaluator import Machine
from explorer.evaluator.progress import describe_progress
from explorer.evaluator.runner import observed_by

QUIET_SECONDS = 0.5
"""Work that is over sooner shows no progress."""
_REFRESH_SECONDS = 0.2
_STREAM_MOVES, _STREAM_GAP_SECONDS = 20, 0.05

Action: TypeAlias = Callable[[], object]


class Activity(NamedTuple):
    text: str
    share: float | None = None
    """Of the main graph's nodes. None for work that is not a run, which cannot be stopped."""


class _Request(NamedTuple):
    action: Action
    refreshes: bool = True
    is_aside: bool = False


class Client(Protocol):
    def _refresh(self) -> None:
        """Brings every part up to date. A new request cuts it short, since another refresh will follow that."""

    def _refresh_aside(self) -> None:
        """Shows what it can without the debugger, which is in the middle of a move."""

    def _show_activity(self, activity: Activity | None) -> None: ...
    def _show_problem(self, problem: str | None) -> None: ...
    def _before_request(self) -> None: ...
    def _after_cancel(self) -> None: ...


class _Stop(KeyboardInterrupt):
    """The debugger already knows how to survive an interrupt."""


class Worker:
    def __init__(self, client: Client, lock: threading.RLock) -> None:
        self.lock = lock
        """Shared with the debugger, which Python may move from a cell at any time."""
        self._client = client
        self._queue: dict[Hashable, _Request] = {}
        self._mutex = threading.Lock()  # for the queue, the thread and the activity; never held during work
        self._thread: threading.Thread | None = None
        self._busy_thread: int | None = None
        self._is_stale = self._is_refreshing = self._must_cancel = self._was_cancelled = False
        self._shown: Activity | None = None
        self._due = 0.0
        self._problem: str | None = None
        self._streak, self._idle_since, self._is_behind = 0, 0.0, False

    def submit(self, action: Action, *, refreshes: bool = True, topic: Hashable = None) -> None:
        """Does it soon, in place of any request on the same `topic` that has not begun, as from a dragged slider."""
        self._enqueue(_Request(action, refreshes), topic)

    def submit_aside(self, action: Action) -> None:
        """For what runs nothing, such as opening a scope: it need not wait for the end of a run."""
        self._enqueue(_Request(action, is_aside=True))

    def _enqueue(self, request: _Request, topic: Hashable = None) -> None:
        with self._mutex:
            self._queue[object() if topic is None else topic], self._streak = request, 0
            if self._thread is None:
                self._thread = threading.Thread(target=self._drain, name="explorer widget", daemon=True)
                self._thread.start()

    def run(self, action: Action = lambda: None) -> None:
        """Does it now, and refreshes. From within other work, that work's refresh serves."""
        if self._busy_thread == threading.get_ident():
            action()
            self._is_stale = True
        else:
            self._perform([_Request(action)])

    def follow(self) -> None:
        """Shows a move at once. A stream of them, as from a `for` loop, shows now and then, so as not to slow it."""
        if self._busy_thread == threading.get_ident():
            self._is_stale = True
            return
        now = time.monotonic()
        self._streak = self._streak + 1 if now - self._idle_since < _STREAM_GAP_SECONDS else 0
        self._idle_since = now
        if self._streak < _STREAM_MOVES:
            self.run()
        elif not self._is_behind:
            self._is_behind = True
            threading.Timer(_REFRESH_SECONDS, self.catch_up).start()

    def catch_up(self) -> None:
        if self._is_behind and self._busy_thread != threading.get_ident():
            with self.lock:
                self.run()
                self._is_behind = False

    def wait(self, seconds: float | None = None) -> None:
        if (thread := self._thread) is not None and self._busy_thread != threading.get_ident():
            thread.join(seconds)

    def cancel(self) -> None:
        """Stops the run under way, and drops the moves behind it. Sliders wait for an answer, so theirs stay."""
        with self._mutex:
            for topic, request in self._queue.items():
                if request.refreshes and not request.is_aside and type(topic) is object:
                    self._queue[topic] = _Request(lambda: None)
            self._must_cancel = self._busy_thread is not None

    def _drain(self) -> None:
        while True:
            with self._mutex:
                if not self._queue:
                    self._thread = None
                    return
            self._perform(iter(self._next, None))

    def _next(self, *, only_aside: bool = False) -> _Request | None:
        with self._mutex:
            topics = (topic for topic, request in self._queue.items() if request.is_aside or not only_aside)
            return self._queue.pop(next(topics, None), None)

    def _perform(self, requests: Iterable[_Request]) -> None:
        with self.lock, observed_by(self._listen):
            self._busy_thread, self._due = threading.get_ident(), time.monotonic() + QUIET_SECONDS
            timer = threading.Timer(QUIET_SECONDS, lambda: self._show(self._shown or Activity("Working…")))
            timer.start()
            try:
                self._work(requests)
            except KeyboardInterrupt:  # the kernel's own, in a cell: it is a cancel too
                self._client._after_cancel()
                self.submit(lambda: None)
                raise
            finally:
                timer.cancel()
                self._idle_since = time.monotonic()
                with self._mutex:
                    self._busy_thread, self._is_refreshing, self._must_cancel = None, False, False
                self._show(None)

    def _work(self, requests: Iterable[_Request]) -> None:
        self._problem = None
        for action, refreshes, _ in requests:
            self._is_stale |= refreshes
            self._client._before_request()
            self._attempt(action)
        while self._is_stale and not self._queue:
            self._is_stale, self._is_refreshing = False, True
            self._client._show_problem(self._problem)
            self._attempt(self._client._refresh)
        self._client._show_problem(self._problem)

    def _attempt(self, action: Action) -> None:
        try:
            action()
        except _Stop:
            self._is_stale = True
        except ExplorerError as error:
            self._problem = str(error)
        except Exception as error:  # from a breakpoint's condition, or a fault of ours
            self._problem = f"{type(error).__name__}: {error}"
            logging.getLogger(__name__).exception("The widget could not do what was asked.")
        if self._was_cancelled:
            self._was_cancelled, self._is_stale = False, True
            self._client._after_cancel()

    def _listen(self, machine: Machine) -> None:
        if self._must_cancel:
            self._must_cancel, self._was_cancelled = False, True
            raise _Stop
        if self._is_refreshing and self._queue:
            raise _Stop
        while not self._is_refreshing and self._queue and (request := self._next(only_aside=True)):
            self._is_stale = True
            self._attempt(request.action)
            self._attempt(self._client._refresh_aside)
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _REFRESH_SECONDS
            main, verb = machine.frames[0], "Looking ahead" if self._is_refreshing else "Running"
            self._show(Activity(f"{verb}: {describe_progress(machine)}", main.pc / max(main.block.size, 1)))

    def _show(self, activity: Activity | None) -> None:
        with self._mutex:
            activity = activity if self._busy_thread is not None else None  # the timer may fire as the work ends
            if activity != self._shown:
                self._shown = activity
                self._client._show_activity(activity)
