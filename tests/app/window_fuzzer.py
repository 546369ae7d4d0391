"""Sends random input to the main window, and checks invariants after each action."""

import random

import numpy as np
from PySide6.QtWidgets import QApplication

from lobula.study.study import Study
from lobula_app.widgets.curves import get_ring_segments
from tests.app.window_driver import LEFT, MIDDLE, RIGHT, make_circle

KEYS = [
    *"OOORBPEAMSXQLYD09NCGZWT12345[]",
    *(
        "Return",
        "Esc",
        "Del",
        "Ctrl+Z",
        "Ctrl+Z",
        "Ctrl+Shift+Z",
        "PgUp",
        "PgDown",
        "Left",
        "Right",
    ),
    *("Home", "Shift+Up", "Shift+K", "Ctrl+1", "Ctrl+4", "Ctrl+5", "Ctrl+S", "Ctrl+Shift+C", "I"),
    *("`", "`", "L", "L", "J", "U", "V", "Alt+0", "Alt+2", "Alt+4", "Ctrl+Shift+L"),
    *(f"Shift+{key}" for key in ("L", "J", "M", "F", "I", "Z", "Home")),
]


class WindowFuzzer:
    def __init__(self, driver, seed):
        self.driver, self.random = driver, random.Random(seed)

    def perform_random_action(self):
        actions = {
            self.trace_circle: 3,
            self.drag_random_path: 5,
            self.click_random_point: 4,
            self.press_key: 14,
            self.interrupt_drag: 2,
            self.change_view: 1,
            self.edit_findings: 1,
            self.select_modality: 1,
            self.trace_in_random_viewport: 2,
            self.drag_thumbnail: 1,
        }
        self.random.choices(list(actions), list(actions.values()))[0]()
        QApplication.processEvents()
        if dialog := QApplication.activeModalWidget():  # A double click asks for a caliper's label.
            dialog.close()
            self.driver.activate_window()
        self.assert_display_matches_document()

    def generate_point(self):
        """Return a point on an outline's border, or anywhere in the view, even off the image."""
        view, outlines = self.driver.canvas.view, self.driver.document.outlines
        if outlines and self.random.random() < 0.5:
            point = self.random.choice(self.random.choice(outlines).points)
            if ((screen_point := view.to_screen(point)) > 0).all() and (
                screen_point < view.screen_size
            ).all():
                return point
        return view.to_image(
            view.screen_size * (self.random.random(), self.random.random()) * 0.98 + 2
        )

    def generate_path(self):
        steps = [
            (self.random.gauss(0, 25), self.random.gauss(0, 25))
            for _ in range(self.random.randint(1, 5))
        ]
        return (
            self.generate_point()
            + np.cumsum([(0, 0), *steps], axis=0) / self.driver.canvas.view.zoom
        )

    def trace_circle(self):
        radius = self.random.choice((2, 15, 40, 90)) / self.driver.canvas.view.zoom[0]
        x, y = self.generate_point()
        self.driver.drag_mouse(
            make_circle(x - radius, y, radius, self.random.uniform(0.7, 1.4), point_count=10)
        )

    def trace_in_random_viewport(self):
        images = self.driver.session.hanging.images
        self.driver.target_viewport = self.random.choice(
            [index for index, hung in enumerate(images) if hung]
        )
        self.trace_circle()
        self.driver.target_viewport = None

    def drag_thumbnail(self):
        driver = self.driver
        position = driver.get_entry_position(self.random.choice(driver.session.worklist.entries))
        tree = driver.window.case_list.tree
        if tree.rect().contains(tree.mapFrom(driver.window, position)):
            driver.drag_to_viewport(
                position, self.random.randrange(len(driver.session.hanging.images))
            )

    def drag_random_path(self):
        self.driver.drag_mouse(self.generate_path())

    def click_random_point(self):
        self.random.choice(
            (self.driver.click_point, self.driver.click_point, self.driver.double_click_point)
        )(self.generate_point())

    def press_key(self):
        self.driver.press_keys(self.random.choice(KEYS))

    def interrupt_drag(self):
        first, *remaining_points = self.generate_path()
        self.driver.press_mouse(first)
        for point in remaining_points:
            self.driver.move_mouse(point)
            self.random.choice((self.press_key, QApplication.processEvents))()
        self.driver.release_mouse(remaining_points[-1])

    def change_view(self):
        self.driver.scroll_wheel(self.generate_point(), self.random.randint(-3, 3))
        self.driver.drag_mouse(self.generate_path(), self.random.choice((MIDDLE, RIGHT, LEFT)))

    def edit_findings(self):
        self.driver.press_keys(*self.random.sample(["Y", "F5", "F7", "3", "4", "5"], 3), "Esc")

    def select_modality(self):
        buttons = [
            button
            for button in self.driver.side_panel.modality_selector.buttons.values()
            if button.isVisible()
        ]
        if buttons:
            self.driver.click_widget(self.random.choice([buttons[0], *buttons]))

    def assert_display_matches_document(self):
        driver = self.driver
        document, live_analysis = driver.document, driver.live_analysis
        assert driver.canvas.image is document.image
        assert driver.canvas.hung is driver.session.hanging.active
        if document.draft is None:
            drawn_segments = driver.window.image_area.overlays.outline_curve.segments
            assert (
                np.array_equal(drawn_segments, get_ring_segments(document.outline.points))
                if document.outline
                else not len(drawn_segments)
            )
        if driver.card.probability.isEnabled():
            assessment = driver.session.lesion_analysis.assessment
            if assessment and assessment.malignancy:
                outlines = [view.outline for view in driver.session.lesions.selected.key_views]
                assert [view.outline for view in assessment.results] == outlines
                malignancy = assessment.malignancy
            else:
                geometry, malignancy = (
                    live_analysis.result.geometry,
                    live_analysis.result.malignancy,
                )
                assert geometry is None or geometry.outline == document.outline
            assert driver.card.probability.text() == (
                malignancy.percent_text if malignancy else "–"
            )

    def assert_disk_matches_document(self):
        self.driver.wait_until_idle()
        document = self.driver.document
        assert self.driver.load_saved_reading() == document.reading
        study = Study(document.opened_case.study.directory)
        for reading in document.readings.readings.values():
            if reading.status != "unread":
                assert study.load_reading(study.get_case(reading.case), reading.reader) == reading
