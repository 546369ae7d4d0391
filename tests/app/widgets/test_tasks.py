import threading

from PySide6.QtWidgets import QWidget

from lobula_app.widgets.tasks import LatestWorker, run_with_progress


def test_new_request_replaces_queued_request(qtbot):
    parent, release_event, results = QWidget(), threading.Event(), []
    worker, started = LatestWorker(parent), threading.Event()
    worker.submit(lambda: (started.set(), release_event.wait(), "running")[-1], results.append)
    started.wait()
    for name in ("dropped", "newest"):
        worker.submit(lambda name=name: name, results.append)
    release_event.set()
    qtbot.waitUntil(lambda: "newest" in results)
    worker.close()
    assert results == ["running", "newest"]


def test_slow_task_shows_progress_dialog_and_can_be_cancelled(qtbot):
    def run_until_cancelled(progress):
        while True:
            progress(1, 2)
            threading.Event().wait(0.005)

    parent, results = QWidget(), []
    qtbot.addWidget(parent)
    task = run_with_progress(parent, "Working", run_until_cancelled, results.append)
    qtbot.waitUntil(task.isVisible)
    with qtbot.waitSignal(task.destroyed):
        task.close()
    assert results == []
