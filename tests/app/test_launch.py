import logging
import subprocess
import sys
import threading

import pytest

from lobula_app import exception_hooks, linux_requirements
from lobula_app.main import main
from tests.app.window_driver import write_synthetic_image


def test_missing_libraries_are_reported_with_package_names(monkeypatch):
    missing_libraries = {"libEGL.so.1", "libxcb-cursor.so.0"}
    monkeypatch.setattr(
        linux_requirements, "_can_load_library", lambda library: library not in missing_libraries
    )
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    assert linux_requirements.describe_missing_requirements().endswith(
        "apt-get install libegl1 libxcb-cursor0"
    )
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert linux_requirements.describe_missing_requirements().endswith("apt-get install libegl1")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_launch_without_display_reports_error(monkeypatch, capsys):
    monkeypatch.setattr(linux_requirements, "_can_load_library", lambda library: True)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert main([]) == 1
    assert "needs a screen" in capsys.readouterr().err


def test_unhandled_exception_is_shown_and_logged_without_names_or_paths(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setattr(logging.getLogger("lobula"), "handlers", [])
    messages = []
    exception_hooks.install_exception_hooks(messages.append)
    worker = threading.Thread(target=lambda: {}["/scans/PATIENT^NAME.dcm"])
    worker.start()
    worker.join()
    log = exception_hooks.get_log_path().read_text()
    assert "KeyError" in messages[0] and "KeyError" in log and "test_launch:" in log
    assert "PATIENT" not in log and "/" not in log


FULL_RUN_SCRIPT = """
import sys
from PySide6.QtCore import QTimer
from lobula_app.application import Application

application = Application()
window = application.window
heavy = {"scipy", "sklearn", "skimage", "pydicom", "matplotlib", "highdicom", "pyqtgraph"}
print(sorted(heavy & set(sys.modules)))

def poll_window():
    if "A fault" in window.session.notifications.text:
        window.session.request_command("smooth")
        window.close()
    elif window.session.live_analysis.is_current:
        raise RuntimeError("on purpose")

timer = QTimer(window, interval=50, timeout=poll_window)
timer.start()
sys.exit(application.run(None, None))
"""


def test_application_defers_heavy_imports_survives_exception_and_exits_cleanly(lobula_home):
    process = subprocess.run(
        [sys.executable, "-c", FULL_RUN_SCRIPT], capture_output=True, text=True, timeout=120
    )
    assert (process.returncode, process.stdout.strip()) == (0, "[]"), process.stderr
    assert "RuntimeError" in (lobula_home / "lobula.log").read_text()


FINDER_SCRIPT = """
import sys
from PySide6.QtCore import QCoreApplication, QTimer
from PySide6.QtGui import QFileOpenEvent
from lobula_app.application import Application

application = Application()
window, qt = application.window, QCoreApplication.instance()
qt.installEventFilter(application)  # As on a Mac.

def print_cases_and_close():
    if window.session.navigator.source and not window.session.navigator.source.is_study:
        print(*(entry.name for entry in window.session.navigator.source.entries))
        timer.stop()
        window.close()

for path in sys.argv[1:]:
    QTimer.singleShot(0, lambda path=path: qt.sendEvent(qt, QFileOpenEvent(path)))
timer = QTimer(window, interval=50, timeout=print_cases_and_close)
timer.start()
sys.exit(application.run(None, None))
"""


def test_finder_open_events_form_one_case_list(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for seed, path in enumerate(paths):
        write_synthetic_image(path, seed=seed)
    process = subprocess.run(
        [sys.executable, "-c", FINDER_SCRIPT, *paths], capture_output=True, text=True, timeout=120
    )
    assert (process.returncode, process.stdout.strip()) == (0, "a.png b.png"), process.stderr
