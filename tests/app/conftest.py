import gc

import pytest
from PySide6.QtCore import QCoreApplication, QEvent

from lobula_app.widgets.theme import apply_theme
from tests.app.window_driver import WindowDriver, make_circle, write_synthetic_image


@pytest.fixture(autouse=True)
def collect_on_gui_thread():
    """As in the application, let no worker's garbage collection destroy a widget."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def qtbot(qtbot, monkeypatch):
    """Keep each added widget until it is deleted on the GUI thread.

    A test's widget has no parent, so a worker that held its last reference would destroy it.
    """
    widgets, add_widget = [], qtbot.addWidget

    def add_and_keep_widget(widget):
        widgets.append(widget)
        add_widget(widget)

    monkeypatch.setattr(qtbot, "addWidget", add_and_keep_widget)
    yield qtbot
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture(scope="session")
def themed_application(qapp):
    apply_theme(qapp)


@pytest.fixture
def launch_window(qtbot, themed_application):
    """Return a factory of window drivers, and close their windows after the test.

    `qtbot` fails the test on any unhandled exception.
    """
    drivers = []

    def create_driver():
        drivers.append(WindowDriver())
        return drivers[-1]

    yield create_driver
    for window_driver in drivers:
        if window_driver.is_open:
            window_driver.close()


@pytest.fixture
def driver(launch_window):
    return launch_window()


@pytest.fixture(scope="session")
def synthetic_scans(tmp_path_factory):
    """Return a directory of three synthetic images, and their outlines by file name."""
    directory = tmp_path_factory.mktemp("scans")
    shapes = {"1.png": "irregular", "2.png": "oval", "3.png": "round"}
    return directory, {
        name: write_synthetic_image(directory / name, shape) for name, shape in shapes.items()
    }


@pytest.fixture
def ultrasound_driver(driver, synthetic_scans):
    """Return a driver with the synthetic images open and declared as ultrasound."""
    return driver.open_path(synthetic_scans[0], modality="ultrasound")


@pytest.fixture
def outlined_driver(ultrasound_driver):
    """Return `ultrasound_driver` with a circle of radius 60 traced about (280, 200)."""
    ultrasound_driver.drag_mouse(make_circle(280, 200, 60))
    ultrasound_driver.wait_for_geometry()
    return ultrasound_driver
