"""Comparison of a reading with the reference, where the study permits the reader to see it."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

import lobula
from lobula.reports import colours
from lobula.study.cases import Reference
from lobula_app.panels.blinded_controls import create_action_button
from lobula_app.panels.class_section import ClassSection
from lobula_app.session.analysis.own_results import prepare_own_grades
from lobula_app.session.document import Document
from lobula_app.widgets import theme
from lobula_app.widgets.curves import NO_SEGMENTS, CurveLayer, get_path_segments
from lobula_app.widgets.messages import create_label, set_text_or_hide
from lobula_app.widgets.tasks import LatestWorker

_LEGEND = "Yellow is your outline and green the reference; red marks where they differ."


class FeedbackPage(QWidget):
    """Shows the feedback as text, and draws the reference outlines on the image."""

    def __init__(
        self, document: Document, layer: CurveLayer, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._document = document
        self.is_available = False
        self.score = create_label(role="title")
        self.sentences = create_label()
        self._legend = create_label(role="small")
        self.reference_curve = layer.add_curve(colours.REFERENCE, 1.5)
        self.deviation_curve = layer.add_curve(colours.DISAGREEMENT, 4.0, z_level=-1)
        self.class_section = ClassSection(layer)
        self.running_score = create_label(role="muted")
        self._worker = LatestWorker(self)
        self._buttons = QWidget()
        button_row = QHBoxLayout(self._buttons)
        button_row.setContentsMargins(0, 0, 0, 0)
        for name in ("try again", "results"):
            button_row.addWidget(create_action_button(actions[name]))
        column = QVBoxLayout(self)
        for widget in (
            self.score,
            self._buttons,
            self.sentences,
            self._legend,
            self.class_section,
            self.running_score,
        ):
            column.addWidget(widget)
        column.addStretch()
        self._displayed_inputs: object = None

    def refresh(self, is_active: bool) -> None:
        """Update the page. The reference is drawn only if `is_active`, to avoid biasing edits."""
        document = self._document
        opened_case, reading, image = document.opened_case, document.reading, document.image
        is_expected = opened_case and (
            opened_case.study.settings.blinded or opened_case.reference != Reference()
        )
        self.is_available = bool(is_expected and document.permissions.reference)
        inputs = (opened_case, reading, image) if self.is_available and is_active else None
        if inputs == self._displayed_inputs:
            return
        self._displayed_inputs = inputs
        self._worker.cancel_pending_requests()
        self.class_section.clear()
        is_blinded = bool(inputs and opened_case and opened_case.study.settings.blinded)
        self._buttons.setVisible(is_blinded)
        set_text_or_hide(self.running_score, "So far:" if is_blinded else "")
        if not (inputs and opened_case and reading and image):
            for label in (self.score, self.sentences, self._legend):
                set_text_or_hide(label, "")
            self.reference_curve.set_rings([])
            self.deviation_curve.set_rings([])
            return
        feedback = lobula.agreement.feedback.compute_feedback(
            opened_case.case, reading, opened_case.reference
        )
        set_text_or_hide(self.score, feedback.headline)
        self.score.setStyleSheet(f"color: {theme.WARNING}" if feedback.is_cancer_missed else "")
        if is_blinded:
            self.class_section.load_comparison(document)
            compute_grades = prepare_own_grades(document)
            self._worker.submit(
                lambda: (
                    f"So far: {lobula.agreement.grading.gradebook.format_means(compute_grades())}"
                ),
                self.running_score.setText,
                self.running_score.setText,
            )
        set_text_or_hide(self.sentences, "\n".join(feedback.sentences))
        set_text_or_hide(self._legend, _LEGEND if feedback.references else "")
        frame_references = [lesion for lesion in feedback.references if lesion.frame == image.frame]
        self.reference_curve.set_rings([lesion.outline.points for lesion in frame_references])
        deviations = feedback.get_frame_deviations(image.frame)
        lines = [
            get_path_segments(path)
            for deviation in deviations
            for path in (deviation.path, deviation.max_distance_segment)
        ]
        self.deviation_curve.set_segments(np.concatenate([NO_SEGMENTS, *lines]))
