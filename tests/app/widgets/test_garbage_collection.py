import gc
import threading
import weakref

from PySide6.QtWidgets import QWidget

from lobula_app.widgets.garbage_collection import GarbageCollector


def test_widget_in_a_cycle_is_destroyed_on_the_gui_thread(qtbot):
    gc.enable()
    owner, widget, threads, retained = QWidget(), QWidget(), [], []
    GarbageCollector(owner)
    widget.cycle = widget
    weakref.finalize(widget, lambda: threads.append(threading.current_thread()))
    del widget
    worker = threading.Thread(target=lambda: retained.extend([] for _ in range(100_000)))
    worker.start()
    worker.join()
    assert threads == []
    qtbot.waitUntil(lambda: bool(threads))
    assert threads == [threading.main_thread()]
