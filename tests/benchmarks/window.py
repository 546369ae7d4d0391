"""Times the window against its speed budgets, with real input events on synthetic images.

Run it on a display or under xvfb-run, and again with QT_SCALE_FACTOR=2. Arguments select among
the benchmarks: editing, dense_outline, navigation, large_study.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lobula_app.launch import configure_process

configure_process()

import numpy as np
import PIL.Image
import pydicom
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.geometry.outline import MAX_POINTS, Outline
from lobula.geometry.rings import resample_ring
from lobula.study.study import Study
from lobula_app.application import get_qt_application
from lobula_app.tools.base import Draft
from tests.app.window_driver import WindowDriver, write_synthetic_image
from tests.benchmarks import files, large_study

MOUSE_INTERVAL_SECONDS = 1 / 60


def format_timings(seconds):
    median, p95, maximum = 1000 * np.percentile(seconds, (50, 95, 100))
    return f"median {median:.1f} ms, p95 {p95:.1f} ms, worst {maximum:.0f} ms"


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def process_events_for(driver, seconds):
    end = time.perf_counter() + seconds
    driver.wait_until(lambda: time.perf_counter() >= end)


def time_drag_frames(driver, path):
    """Return the seconds from each mouse move to the end of its paint, at 60 moves a second.

    The time that a move waits for earlier work on the GUI thread is included.
    """
    driver.press_mouse(path[0])
    times, due_time = [], time.perf_counter()
    for point in path[1:]:
        driver.move_mouse(point)
        QApplication.processEvents()
        now = time.perf_counter()
        times.append(now - due_time)
        due_time = max(due_time + MOUSE_INTERVAL_SECONDS, now)
        while (remaining_seconds := due_time - time.perf_counter()) > 0:
            QApplication.processEvents()
            if remaining_seconds > 0.001:
                time.sleep(0.0003)
    driver.release_mouse(path[-1])
    return times


def time_tools(driver, name, outline):
    driver.document.apply_draft(Draft(outline, is_new=True), "")
    driver.press_keys("Z")
    driver.wait_for_result()
    process_events_for(driver, 0.5)
    start_point, size = outline.points[0], np.ptp(outline.points, axis=0).max()
    angles = np.linspace(0, 5.5 * np.pi, 240)
    circular_path = start_point + 0.12 * size * np.column_stack(
        [np.sin(angles), 1 - np.cos(angles)]
    )
    strokes = {
        "O": circular_path,
        "B": circular_path - (0.05 * size, 0),
        "R": outline.points[:120] * 1.004,
        "P": circular_path,
    }
    for (key, path), tool in zip(
        strokes.items(), ("pull", "brush", "redraw", "points"), strict=True
    ):
        driver.press_keys(key)
        print(f"Frame, {name}, {tool}: {format_timings(time_drag_frames(driver, path))}")
        driver.press_keys("Ctrl+Z")
    driver.press_keys("O")
    result_latencies = []
    for _ in range(20):
        driver.drag_mouse(circular_path[:8])
        result_latencies.append(measure_seconds(driver.wait_for_result))
        driver.press_keys("Ctrl+Z")
        driver.wait_for_result()
    print(f"Result after an edit, {name}: {format_timings(result_latencies)}")
    driver.press_keys("Del")
    print(f"Frame, {name}, tracing: {format_timings(time_drag_frames(driver, outline.points))}")
    driver.wait_for_result()
    windowing_times = []
    driver.press_mouse(start_point, Qt.MouseButton.RightButton)
    for point in circular_path[:60]:
        windowing_times.append(
            measure_seconds(
                lambda point=point: (driver.move_mouse(point), QApplication.processEvents())
            )
        )
    driver.release_mouse(start_point, Qt.MouseButton.RightButton)
    print(f"Frame, {name}, windowing: {format_timings(windowing_times)}")


@contextmanager
def report_longest_stall(name):
    """Print the block's duration and the longest time that the GUI thread was blocked."""
    tick_times = [time.perf_counter()]
    timer = QTimer(interval=2, timeout=lambda: tick_times.append(time.perf_counter()))
    timer.start()
    yield
    timer.stop()
    total, longest_stall = (
        time.perf_counter() - tick_times[0],
        max(np.diff([*tick_times, time.perf_counter()])),
    )
    print(
        f"{name}: {1000 * total:.0f} ms; "
        f"the window is held for at most {1000 * longest_stall:.0f} ms"
    )


def time_editing(driver, directory):
    outline = write_synthetic_image(directory / "ultrasound.png", seed=7)
    driver.open_path(directory / "ultrasound.png", modality="ultrasound")
    time_tools(driver, "ultrasound", outline)
    for seed in range(4):
        write_synthetic_image(directory / "four" / f"{seed}.png", seed=7 + seed)
    driver.press_key_and_wait("Alt+4")
    driver.open_path(directory / "four")
    if driver.document.needs_modality:
        driver.document.declare_modality("ultrasound")
    for _ in range(4):
        driver.press_keys("`")
        driver.document.apply_draft(Draft(outline, is_new=True), "")
    time_tools(driver, "ultrasound, four viewports", outline)
    driver.press_key_and_wait("Alt+0")
    mammogram = next(files.write_mammograms(directory))
    dataset = pydicom.dcmread(mammogram)
    dataset.SOPClassUID = pydicom.uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.save_as(mammogram)
    with report_longest_stall("Open a 12-megapixel DICOM"):
        driver.open_path(mammogram)
    time_tools(driver, "12-megapixel mammogram", Outline(outline.points * 2 + (400, 1600)))


def time_dense_outline(driver, directory):
    outline = write_synthetic_image(directory / "dense" / "1.png", seed=8)
    driver.open_path(directory / "dense", modality="ultrasound")
    ring = resample_ring(outline.points, MAX_POINTS)
    driver.document.apply_draft(Draft(Outline(ring), is_new=True), "")
    driver.wait_for_result()
    process_events_for(driver, 0.5)
    for key, tool in (("O", "pull"), ("B", "brush"), ("P", "points")):
        driver.press_keys(key)
        with report_longest_stall(f"Nudge {MAX_POINTS:,} points, {tool}"):
            driver.drag_mouse(ring[0] + np.linspace((0, 0), (9, 5), 6))
            driver.wait_for_result()
        driver.press_keys("Ctrl+Z")
        driver.wait_for_result()
    driver.press_keys("O")


def time_case_change(driver, key):
    """Return the seconds from pressing `key` until the other case and its outline are painted."""
    previous_image, paint_times = driver.canvas.image, []

    def record_paint():
        if driver.canvas.image is not previous_image:
            paint_times.append(time.perf_counter())

    driver.canvas.painted.connect(record_paint)
    start_time = time.perf_counter()
    driver.press_keys(key)
    driver.wait_until(lambda: paint_times)
    driver.canvas.painted.disconnect(record_paint)
    return paint_times[0] - start_time


def time_navigation(driver, directory):
    example = generate_synthetic_lesion("irregular", seed=7)
    (directory / "cases").mkdir()
    for index in range(41):
        pixels = np.pad(example.pixels, ((0, 160), (0, 240)), constant_values=index)
        PIL.Image.fromarray(pixels).save(directory / "cases" / f"{index}.png")
    driver.open_path(directory / "cases", modality="ultrasound")
    for _ in range(40):
        driver.document.apply_draft(Draft(example.outline, is_new=True), "")
        driver.press_key_and_wait("PgDown")
    for key, name in (("PgUp", "Previous"), ("PgDown", "Next")):
        times = []
        for _ in range(40):
            times.append(time_case_change(driver, key))
            process_events_for(driver, 0.3)
        print(f"{name} case, 800 × 600, outlined: {format_timings(times)}")
    driver.open_path(files.write_cine(directory))
    times = []
    for frame in range(7, files.FRAME_COUNT, 29):
        start_time = time.perf_counter()
        driver.window.image_area.cine_bar.slider.setValue(frame)
        driver.wait_until(lambda frame=frame: driver.document.image.frame == frame)
        QApplication.processEvents()
        times.append(time.perf_counter() - start_time)
    print(f"A frame of a loop of {files.FRAME_COUNT:,}: {format_timings(times)}")


def time_large_study(driver, directory):
    large_study.build_study(directory / "study")
    Study(directory / "study").update_settings(lambda settings: replace(settings, mode="open"))
    driver.session.navigator.reader = large_study.READER
    with report_longest_stall(f"Reopen a study of {large_study.CASE_COUNT:,} cases"):
        driver.open_path(directory / "study")
    process_events_for(driver, 0.5)
    with report_longest_stall("Search it"):
        driver.window.case_list.search.setText("99")
        QApplication.processEvents()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["LOBULA_HOME"] = temporary_directory
        application = get_qt_application()
        window_driver = WindowDriver()
        for benchmark in (time_editing, time_dense_outline, time_navigation, time_large_study):
            if not sys.argv[1:] or benchmark.__name__.removeprefix("time_") in sys.argv[1:]:
                benchmark(window_driver, Path(temporary_directory))
        window_driver.close()
