"""The dialog that redacts and approves a study's images, and saves the handout for readers."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QSplitter, QVBoxLayout, QWidget

from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.study.blanking import Blanking, Margins, load_redaction
from lobula.study.exchange.archives import suggest_archive_name
from lobula.study.handing_out import describe_handout, write_handout
from lobula.study.study import Study
from lobula.utils.formatting import format_truncated_list
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import (
    BaseDialog,
    ask_confirmation,
    ask_save_path,
    create_push_button,
    create_row_layout,
)
from lobula_app.dialogs.studies.redaction_views import (
    PreviewGrid,
    PreviewListModel,
    RedactionView,
    load_review_image,
)
from lobula_app.widgets.messages import create_label, show_notice
from lobula_app.widgets.tasks import LatestWorker, run_with_progress

_WARNING = (
    "Scanners burn names, dates and numbers into the picture, sometimes over tissue. Lobula leaves "
    "out headers and file names, but it cannot find such text and does not anonymise anything. "
    "Look at every picture, and drag a box over whatever must not go out."
)
_SCOPES = ("every picture of this size", "this picture only")
_MAX_MARGIN_PERCENT = 45


class HandoutDialog(BaseDialog):
    """Prepares a handout. Raises `InputError` if the study's saved redaction is damaged."""

    handout_saved = Signal(object)  # the file's path

    def __init__(self, parent: QWidget | None, study: Study) -> None:
        redaction = load_redaction(study)
        super().__init__(parent, "Hand out")
        self.resize(1280, 690)
        self._study = study
        self._redaction_history = [redaction]
        self._closing_event = threading.Event()
        self._error_message = ""
        self._worker = LatestWorker(self)
        self.model = PreviewListModel(self, study, self._raise_if_closing)
        self.preview_grid, self.view = PreviewGrid(self.model), RedactionView()
        self.scope = QComboBox()
        self.scope.addItems(_SCOPES)
        self.margins = [self._create_margin_box(side) for side in Margins._fields]
        self.undo_button = create_push_button("Undo", self._undo_redaction)
        self._caption, self.status = create_label(role="muted"), create_label(role="warning")
        self.approval = QCheckBox(
            "I have &looked at every picture, and none shows anything that identifies a patient"
        )
        self.include_age = QCheckBox("Give readers each patient’s &age")
        self.save_button = self.add_accept_and_cancel("Save the hand-out…")
        self._build_layout()

        QShortcut(QKeySequence.StandardKey.Undo, self, self._undo_redaction)
        self.view.box_drawn.connect(self._add_box)
        self.preview_grid.selectionModel().currentChanged.connect(self._show_case)
        self.model.dataChanged.connect(self._update_controls)
        self.approval.toggled.connect(self._update_controls)
        self.finished.connect(self._stop_workers)
        self.preview_grid.setCurrentIndex(self.model.index(0))
        self.preview_grid.setFocus()
        self._show_redaction()
        self.model.load_next_preview(self._on_load_failed)

    def _create_margin_box(self, side: str) -> QSpinBox:
        box = QSpinBox(prefix=f"{side} ", suffix="%", maximum=_MAX_MARGIN_PERCENT)
        box.setKeyboardTracking(False)
        box.valueChanged.connect(self._change_margins)
        return box

    def _build_layout(self) -> None:
        editor = QWidget()
        column = QVBoxLayout(editor)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(
            create_row_layout(
                create_label("Margins of all pictures", wrap=False), *self.margins, None
            )
        )
        clear_button = create_push_button("Clear this picture’s boxes", self._clear_boxes)
        scope_label = create_label("A new box goes on", wrap=False)
        column.addLayout(
            create_row_layout(scope_label, self.scope, None, self.undo_button, clear_button)
        )
        column.addWidget(self.view, stretch=1)
        column.addWidget(self._caption)
        splitter = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False)
        splitter.addWidget(self.preview_grid)
        splitter.addWidget(editor)
        splitter.setSizes([660, 600])
        layout = QVBoxLayout(self)
        layout.addWidget(create_label(_WARNING))
        layout.addWidget(splitter, stretch=1)
        layout.addWidget(self.status)
        layout.addWidget(self.include_age)
        layout.addLayout(create_row_layout(self.approval, None, self.buttons))

    @property
    def redaction(self) -> Blanking:
        return self._redaction_history[-1]

    @property
    def _selected_case(self) -> Case:
        return self.model.cases[self.preview_grid.currentIndex().row()]

    def _show_case(self, index: QModelIndex) -> None:
        case = self._selected_case
        # Clear the view, so that no box is drawn on the previous image while the next loads.
        self._worker.cancel_pending_requests()
        self.view.set_image(None)
        self.view.show_boxes([])
        task = partial(load_review_image, self._study, case, self._raise_if_closing)
        self._worker.submit(task, self._show_image, self._on_load_failed)
        frames_text = f"the brightest of all {case.frames} frames · " if case.frames > 1 else ""
        self._caption.setText(
            f"{self.model.get_code(case)} · {frames_text}drag to blank, scroll to zoom"
        )

    def _show_image(self, image: Image) -> None:
        self.view.set_image(image)
        self.view.show_boxes(self.redaction.get_boxes(self._selected_case))

    def _add_box(self, x0: float, y0: float, x1: float, y1: float) -> None:
        same_size_cases = [
            case for case in self.model.cases if case.shape == self._selected_case.shape
        ]
        cases = [self._selected_case] if self.scope.currentIndex() else same_size_cases
        self._set_redaction(self.redaction.with_box((x0, y0, x1, y1), cases))

    def _clear_boxes(self) -> None:
        self._set_redaction(self.redaction.without_boxes(self._selected_case))

    def _change_margins(self) -> None:
        margins = Margins(*(box.value() / 100 for box in self.margins))
        self._set_redaction(replace(self.redaction, margins=margins))

    def _set_redaction(self, redaction: Blanking) -> None:
        if redaction != self.redaction:
            self._redaction_history.append(redaction)
            self._show_redaction()

    def _undo_redaction(self) -> None:
        if len(self._redaction_history) > 1:
            self._redaction_history.pop()
            self._show_redaction()

    def _show_redaction(self) -> None:
        for box, fraction in zip(self.margins, self.redaction.margins, strict=True):
            with QSignalBlocker(box):
                box.setValue(round(100 * fraction))
        self.approval.setChecked(False)  # Any change invalidates the approval.
        self.undo_button.setEnabled(len(self._redaction_history) > 1)
        self.view.show_boxes(
            self.redaction.get_boxes(self._selected_case) if self.view.image else []
        )
        self.model.set_redaction(self.redaction)

    def _update_controls(self) -> None:
        loaded_count, total_count = self.model.loaded_count, len(self.model.cases)
        is_ready = loaded_count == total_count and not self._error_message
        text = self._error_message or (
            "" if is_ready else f"Loading picture {loaded_count + 1:,} of {total_count:,}…"
        )
        if is_ready and (
            covered_rows := list(filter(self.model.is_lesion_covered, range(total_count)))
        ):
            codes = format_truncated_list(
                [self.model.get_code(self.model.cases[row]) for row in covered_rows]
            )
            text = f"Blanking covers part of the reference lesion in {codes}."
        self.status.setText(text)
        self.approval.setEnabled(is_ready)
        self.save_button.setEnabled(is_ready and self.approval.isChecked())

    def _on_load_failed(self, message: str) -> None:
        self._error_message = message
        self._update_controls()

    def _raise_if_closing(self, done: int, total: int) -> None:
        if self._closing_event.is_set():
            raise InputError("The dialog is closing.")

    def _stop_workers(self) -> None:
        self._closing_event.set()
        self._worker.close()
        self.model.stop()

    def accept(self) -> None:
        if not self.save_button.isEnabled() or self.has_running_task:
            return
        default_path = self._study.directory.parent / suggest_archive_name(
            self._study.settings, "handout"
        )
        if path := ask_save_path(self, "Save the hand-out", default_path):
            task = partial(
                _write_and_describe, self._study, path, self.redaction, self.include_age.isChecked()
            )
            run_with_progress(
                self, "Writing the hand-out…", task, partial(self._on_handout_written, path)
            )

    def reject(self) -> None:
        if len(self._redaction_history) > 1:
            ask_confirmation(
                self, "Discard the blanking that you have just done?", "Discard", super().reject
            )
        else:
            super().reject()

    def _on_handout_written(self, path: Path, description: str) -> None:
        super().accept()
        self.handout_saved.emit(path)
        show_notice(
            self.parentWidget(),
            f"Send this file to the readers, who open it in Lobula:\n\n{path}\n\n{description}",
        )


def _write_and_describe(
    study: Study, path: Path, redaction: Blanking, include_age: bool, progress: Progress
) -> str:
    write_handout(study, path, redaction, progress, include_age)
    return describe_handout(study)
