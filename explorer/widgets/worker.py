"""Runs a widget's requests on a thread of its own, so that the kernel stays free to hear Cancel.

Only the worker thread uses the debugger on the widget's behalf, and it holds the debugger's lock while it does. When
it has been busy for a moment, a second thread shows its progress and serves the requests that only browse the graph.
"""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

from explorer.api.debugger import Debugger
from explorer.cancellation import Cancelled, CancelToken
from explorer.errors import ExplorerError
from explorer.evaluator import Machine
from explorer.evaluator.runner import describe_progress, observed_by
from explorer.widgets import kernel

QUIET_SECONDS = 0.5
"""Work that ends sooner shows no progress."""
_REFRESH_SECONDS, _POLL_SECONDS = 0.2, 0.05
_STREAM_MOVES, _STREAM_GAP_SECONDS = 20, 0.05

Action: TypeAlias = Callable[[], object]


class Activity(NamedTuple):
    text: str
    share: float | None = None
    """The fraction of the main graph's nodes that have run. None for other work, such as solving or layout."""
    job: str = ""
    """What to give `Worker.cancel` to stop this work and no later work."""


class _Request(NamedTuple):
    action: Action = lambda: None
    refreshes: bool = True
    is_browsing: bool = False
    is_dropped_by_cancel: bool = False


class Client:
    """The widget that a worker serves. It overrides the hooks that it needs."""

    def _live_debugger(self) -> Debugger | None: ...
    def _refresh(self) -> None:
        """Brings every part up to date. A new request stops any run that it makes, and another refresh follows."""

    def _refresh_browsing(self) -> None:
        """Updates what can be shown without the debugger, which the worker thread is using."""

    def _show_activity(self, activity: Activity | None) -> None: ...
    def _show_problem(self, problem: str | None) -> None: ...
    def _before_request(self) -> None: ...
    def _after_cancel(self) -> None: ...


class _WidgetThread(threading.Thread):
    """A thread of any widget. It never waits for a worker, since two widgets could then wait for each other."""


_busy_workers: set[Worker] = set()


def _cancel_in_any_widget(job: str | None) -> None:
    for worker in _busy_workers.copy():
        worker.cancel(job)


class Worker:
    def __init__(self, client: Client) -> None:
        self.views = threading.RLock()
        """Held by whichever thread is changing the widget's parts. Take it after the debugger's lock, never before."""
        self._client = client
        self._idle = threading.Event()
        self._idle.set()
        self._mutex = threading.RLock()  # guards the fields of the next group, and is never held during work

        self._queue: dict[Hashable, _Request] = {}
        self._thread: threading.Thread | None = None
        self._current: _Request | None = None  # None during a refresh
        self._token = CancelToken()
        self._job = ""  # names the work from one Cancel, or from being idle, to the next
        self._user_cancelled = self._is_stale = self._is_preempted = False

        self._problem: str | None = None
        self._activity, self._progress_due = Activity(""), 0.0
        self._streak, self._last_move, self._is_behind = 0, 0.0, False
        kernel.listen_for_cancel(_cancel_in_any_widget)

    @property
    def lock(self) -> Any:
        """The lock of the widget's present debugger, if it has one."""
        return debugger.lock if (debugger := self._client._live_debugger()) else threading.RLock()

    @property
    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    # Requests, from any thread

    def submit(self, action: Action, *, refreshes: bool = True, topic: Hashable = None) -> None:
        """Queues work that may run the model. It must hold `views` while it changes a part.

        It replaces a waiting request with the same `topic`, as when a slider is dragged.
        """
        self._streak = 0
        self._enqueue(_Request(action, refreshes, is_dropped_by_cancel=refreshes and topic is None), topic)

    def submit_browsing(self, action: Action) -> None:
        """Queues work that does not need the debugger, such as opening a scope. It is served during a run too."""
        self._enqueue(_Request(action, is_browsing=True))

    def call(self, action: Action = lambda: None) -> None:
        """Does work that Python asks for, and waits until the widget shows the result."""
        if self.is_current_thread:
            action()
            self._is_stale = True
        else:
            with self._cancelled_by_interrupt():  # starting the thread also waits
                self._enqueue(_Request(action))
            self.wait()

    def follow(self) -> None:
        """Shows a move of the debugger. A stream of moves, as from a `for` loop, is shown a few times a second."""
        if self.is_current_thread:
            self._is_stale = True
            return
        if isinstance(sys.exception(), KeyboardInterrupt):  # showing an interrupted move must not start a new run
            with self._mutex:
                self._enqueue(_Request())
                self.cancel()
            self.wait()
            return
        now = time.monotonic()
        self._streak = self._streak + 1 if now - self._last_move < _STREAM_GAP_SECONDS else 0
        was_behind, self._is_behind, self._last_move = self._is_behind, True, now
        if self._streak < _STREAM_MOVES:
            self.call()
        elif not was_behind:
            threading.Timer(_REFRESH_SECONDS, self._enqueue, [_Request()]).start()

    def catch_up(self) -> None:
        """Shows the moves that `follow` has put off."""
        if self._is_behind and not self.is_current_thread:
            self.call()

    def wait(self, seconds: float | None = None) -> None:
        """Waits until the worker is idle, unless that would be a deadlock. Interrupting the kernel cancels the work."""
        if isinstance(threading.current_thread(), _WidgetThread) or self.lock._is_owned() or sys.is_finalizing():
            return
        with self._cancelled_by_interrupt():
            # In short waits, since Python misses an interrupt that arrives just as a wait begins.
            while not self._idle.wait(seconds or _POLL_SECONDS) and seconds is None:
                pass

    @contextlib.contextmanager
    def _cancelled_by_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.cancel()
            raise

    def cancel(self, job: str | None = None) -> None:
        """Stops the current work and drops the moves behind it. A slider waits for its answer, so its request stays.

        With the `job` of an Activity, it stops only that work, since a click may arrive late or twice.
        """
        with self._mutex:
            if self._thread is not None and job in (None, self._job):
                self._job = uuid.uuid4().hex
                self._queue = {topic: each for topic, each in self._queue.items() if not each.is_dropped_by_cancel}
                self._user_cancelled = self._is_stale = True
                self._token.cancel()

    def suspend(self, action: Action) -> None:
        """Stops the current work silently and does `action`. Nothing is refreshed until the next request."""

        def last_action() -> None:
            action()
            self._is_stale = False

        with self._mutex:
            self._token.cancel()
            self._enqueue(_Request(last_action, refreshes=False))

    def _enqueue(self, request: _Request, topic: Hashable = None) -> None:
        with self._mutex:
            self._queue[object() if topic is None else topic] = request
            if self._thread is None:
                self._idle.clear()
                self._job = uuid.uuid4().hex
                _busy_workers.add(self)
                self._thread = _WidgetThread(target=self._work_until_idle, name="explorer widget", daemon=True)
                self._thread.start()
            elif self._current is None:
                self._is_preempted = True  # the refresh is out of date

    # The worker thread

    def _work_until_idle(self) -> None:
        while True:
            self._activity, self._progress_due = Activity("Working…"), time.monotonic() + QUIET_SECONDS
            done = threading.Event()
            attendant = _WidgetThread(target=self._attend, args=[done], name="explorer progress", daemon=True)
            attendant.start()
            with observed_by(self._listen):
                while self._serve_next():
                    pass
            done.set()
            attendant.join()
            with self._mutex:
                if not self._queue and not self._is_stale:
                    self._thread, self._user_cancelled, self._last_move = None, False, time.monotonic()
                    _busy_workers.discard(self)
                    self._idle.set()
                    return

    def _serve_next(self) -> bool:
        """Serves the first request, or refreshes if there is none. Returns False if there was nothing to do."""
        with self._mutex:
            if not self._queue and not self._is_stale:
                return False
            self._current = request = self._queue.pop(next(iter(self._queue))) if self._queue else None
            self._is_stale = request is not None and (self._is_stale or request.refreshes)
            self._is_preempted = False
            if self._token.is_cancelled and not self._user_cancelled:
                self._token = CancelToken()
        try:
            with self._token.applied():
                self._guarded(self._refresh if request is None else lambda: self._serve(request))
        except Cancelled:
            with self._mutex:
                by_user, self._user_cancelled, self._is_stale = self._user_cancelled, False, True
            if by_user:
                self._client._after_cancel()
        return True

    def _serve(self, request: _Request) -> None:
        with self.views if request.is_browsing else self.lock:
            if request.refreshes:
                self._problem = None
                self._client._before_request()
            request.action()

    def _refresh(self) -> None:
        with self.lock, self.views:
            self._client._show_problem(self._problem)
            try:
                self._client._refresh()
            finally:
                self._last_move = time.monotonic()  # a stream of moves has been waiting for the lock
            self._is_behind = False

    def _guarded(self, action: Action) -> None:
        """Shows an error in the widget, since there is no caller to raise it to."""
        try:
            action()
            return
        except Cancelled:
            raise
        except ExplorerError as error:
            self._problem = str(error)
        except BaseException as error:  # from the user's callback, or a bug of ours; the thread must survive it
            self._problem = f"{type(error).__name__}: {error}"
            logging.getLogger(__name__).exception("The widget could not do what was asked.")
        self._client._show_problem(self._problem)

    def _listen(self, machine: Machine) -> None:
        if self._is_preempted:  # only runs give way, since a layout or a solve would have to start all over again
            raise Cancelled
        if time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + _REFRESH_SECONDS
            main, verb = machine.frames[0], "Looking ahead" if self._current is None else "Running"
            self._activity = Activity(f"{verb}: {describe_progress(machine)}", main.pc / max(main.block.size, 1))

    # The attendant thread

    def _attend(self, done: threading.Event) -> None:
        quiet_until = time.monotonic() + QUIET_SECONDS
        while not done.wait(_POLL_SECONDS):
            if time.monotonic() >= quiet_until:
                self._client._show_activity(self._activity._replace(job=self._job))
            if self.views.acquire(blocking=False):
                try:
                    while request := self._take_browsing_request():
                        with self._token.applied(), contextlib.suppress(Cancelled):
                            self._guarded(request.action)
                            self._guarded(self._client._refresh_browsing)
                finally:
                    self.views.release()
        self._client._show_activity(None)

    def _take_browsing_request(self) -> _Request | None:
        with self._mutex:
            topic = next((topic for topic, request in self._queue.items() if request.is_browsing), None)
            if topic is None or (self._current and self._current.is_browsing):  # they are served in order
                return None
            self._is_stale = True
            return self._queue.pop(topic)
