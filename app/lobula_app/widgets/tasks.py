"""Background tasks whose results are delivered on the GUI thread."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QProgressDialog, QWidget

from lobula.errors import USER_ERRORS
from lobula.utils.progress import Cancelled, Progress
from lobula_app.widgets.messages import create_label, show_error

T = TypeVar("T")
_PROGRESS_INTERVAL_SECONDS = 0.05
_TIME_SLICE_SECONDS = 0.008


class LatestWorker(QObject):
    """A worker thread on which a new request replaces the request that is still queued."""

    _finished = Signal(int, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(1)
        self._pending_future: Future[None] | None = None
        self._epoch = 0
        self._is_closed = False
        self._finished.connect(self._deliver_result, Qt.ConnectionType.QueuedConnection)

    def submit(
        self,
        function: Callable[[], T],
        on_done: Callable[[T], None],
        on_error: Callable[[str], None] | None = None,
    ) -> None:
        """Queue `function` and pass its result to `on_done`.

        `on_error` receives the message of an exception in `USER_ERRORS`. A request that is
        already running still delivers its result.
        """
        if self._is_closed:
            return
        if self._pending_future is not None:
            self._pending_future.cancel()
        self._pending_future = self._executor.submit(
            self._run_request, self._epoch, function, on_done, on_error
        )

    def deliver_pending_result(self) -> None:
        """Block until the last request has finished, and call its callback."""
        if self._pending_future is not None:
            wait([self._pending_future])
        QCoreApplication.sendPostedEvents(self, QEvent.Type.MetaCall)

    def cancel_pending_requests(self) -> None:
        """Cancel the queued request and discard the results of all earlier requests."""
        self._epoch += 1
        if self._pending_future is not None:
            self._pending_future.cancel()

    def close(self) -> None:
        self.cancel_pending_requests()
        self._is_closed = True
        self._executor.shutdown()

    def _run_request(
        self,
        epoch: int,
        function: Callable[[], T],
        on_done: Callable[[T], None],
        on_error: Callable[[str], None] | None,
    ) -> None:
        try:
            self._finished.emit(epoch, on_done, _SignalPayload(function()))
        except Exception as error:
            if on_error is not None and isinstance(error, USER_ERRORS):
                self._finished.emit(epoch, on_error, _SignalPayload(str(error)))
            else:
                self._finished.emit(epoch, _report_unhandled_exception, _SignalPayload(error))

    def _deliver_result(
        self, epoch: int, callback: Callable[[Any], None], payload: "_SignalPayload"
    ) -> None:
        if epoch == self._epoch:
            callback(payload.value)


def run_in_time_slices(parent: QObject, steps: Iterator[None], on_done: Callable[[], None]) -> None:
    """Exhaust `steps` on the GUI thread, returning to the event loop between time slices."""

    def run_slice() -> None:
        deadline = time.monotonic() + _TIME_SLICE_SECONDS
        for _ in steps:
            if time.monotonic() > deadline:
                QTimer.singleShot(0, parent, run_slice)
                return
        on_done()

    QTimer.singleShot(0, parent, run_slice)


class _SignalPayload:
    """Wraps a signal argument, so that Qt does not convert lists and dictionaries."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _report_unhandled_exception(error: Exception) -> None:
    sys.excepthook(type(error), error, error.__traceback__)


class ProgressTask(QProgressDialog):
    """A background task with a progress dialog that appears after a short delay."""

    _progress_changed = Signal(int, int)
    _task_finished = Signal(object)

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Lobula")
        self.setLabel(create_label(title))
        self.setRange(0, 0)
        self.setAutoReset(False)
        self.setMinimumDuration(400)
        self.setValue(0)  # Starts the minimum-duration timer in place of Qt's default of 4 s.
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self._stop_event = threading.Event()
        self._last_report_time = 0.0
        self.canceled.connect(self._stop_event.set)
        self._progress_changed.connect(
            self._update_progress_bar, Qt.ConnectionType.QueuedConnection
        )
        self._task_finished.connect(self._on_task_finished, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        function: Callable[[Progress], T],
        on_done: Callable[[T], None],
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        self._on_done, self._on_error = on_done, on_error
        self._thread = threading.Thread(target=self._run_task, args=(function,))
        self._thread.start()

    def stop(self) -> None:
        """Request cancellation and wait for the thread to exit."""
        self._stop_event.set()
        self._thread.join()

    def _report_progress(self, done: int, total: int) -> None:
        if self._stop_event.is_set():
            raise Cancelled
        if time.monotonic() - self._last_report_time > _PROGRESS_INTERVAL_SECONDS:
            self._last_report_time = time.monotonic()
            self._progress_changed.emit(done, total)

    def _run_task(self, function: Callable[[Progress], T]) -> None:
        future: Future[T] = Future()
        try:
            future.set_result(function(self._report_progress))
        except Exception as error:
            future.set_exception(error)
        self._task_finished.emit(future)

    def _update_progress_bar(self, done: int, total: int) -> None:
        # The bar is set directly: a modal dialog's setValue() runs a nested event loop.
        bar = self.findChild(QProgressBar)
        if bar is not None:
            bar.setRange(0, total)
            bar.setValue(done)

    def _on_task_finished(self, future: "Future[Any]") -> None:
        parent = self.parentWidget()
        self.reset()
        self.hide()
        self.deleteLater()
        error = future.exception()
        if isinstance(error, USER_ERRORS) and self._on_error is not None:
            self._on_error(error)
        elif isinstance(error, USER_ERRORS):
            show_error(parent, str(error))
        elif isinstance(error, Exception) and not isinstance(error, Cancelled):
            _report_unhandled_exception(error)
        elif error is None and not self._stop_event.is_set():
            self._on_done(future.result())


def run_with_progress(
    parent: QWidget,
    title: str,
    function: Callable[[Progress], T],
    on_done: Callable[[T], None],
    on_error: Callable[[Exception], None] | None = None,
) -> ProgressTask:
    """Run `function` on a thread, with a progress dialog labelled `title`.

    A user error goes to `on_error`, or to a message box without one. `on_done` receives the
    result, and is not called after an error or a cancellation.
    """
    task = ProgressTask(parent, title)
    task.start(function, on_done, on_error)
    return task
