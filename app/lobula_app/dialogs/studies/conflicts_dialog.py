"""The dialog that resolves conflicting versions of a reading."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialogButtonBox, QListWidget, QVBoxLayout, QWidget

from lobula.annotations.readings import Reader, Reading
from lobula.errors import USER_ERRORS
from lobula.study.blinding import get_case_labels
from lobula.study.study import Conflict, Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import BaseDialog, create_push_button, create_row_layout
from lobula_app.widgets import theme
from lobula_app.widgets.image_view import ImageView
from lobula_app.widgets.messages import create_label, show_error
from lobula_app.widgets.tasks import LatestWorker

_EXPLANATION = (
    "These readings were saved in two places at once, or handed in twice with different content. "
    "The first version listed counts until you keep one. The others stay in the study’s folder."
)


class ConflictsDialog(BaseDialog):
    """Lists the conflicts of `reader` or, if it is None, all conflicts for the organiser."""

    study_changed = Signal()

    def __init__(self, parent: QWidget | None, study: Study, reader: Reader | None = None) -> None:
        super().__init__(parent, "Readings with two versions")
        self.resize(980, 620)
        self._study, self._reader = study, reader
        self._conflicts: list[Conflict] = []
        self._worker = LatestWorker(self)
        self.readings, self.versions, self.view = QListWidget(), QListWidget(), ImageView()
        self._other_versions_curve = self.view.add_curve(theme.SKY_BLUE)
        self._selected_curve = self.view.add_curve(theme.OUTLINE, 1.5)
        self.versions.setWordWrap(True)
        self.keep_button = create_push_button("&Keep this version", self._keep_selected_version)
        self._note = create_label(role="muted")
        self.buttons.addButton(QDialogButtonBox.StandardButton.Close)

        lists = QWidget()
        lists.setFixedWidth(360)
        column = QVBoxLayout(lists)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.readings, self.versions, self._note, self.keep_button):
            column.addWidget(widget)
        layout = QVBoxLayout(self)
        layout.addWidget(create_label(_EXPLANATION))
        layout.addLayout(create_row_layout(lists, self.view, stretch=self.view), stretch=1)
        layout.addWidget(self.buttons)
        self.readings.currentRowChanged.connect(self._show_conflict)
        self.versions.currentRowChanged.connect(self._show_version)
        self.finished.connect(self._worker.close)
        self._populate_conflicts()

    @property
    def _selected_conflict(self) -> Conflict:
        return self._conflicts[self.readings.currentRow()]

    def _populate_conflicts(self) -> None:
        self.readings.clear()
        self._conflicts = self._study.find_conflicts(self._reader)
        rounds = {conflict.key.round for conflict in self._conflicts}
        labels = {round: get_case_labels(self._study, round) for round in rounds}
        for key, versions in self._conflicts:
            self.readings.addItem(f"{labels[key.round][key.case]} · {versions[0].reader.name}")
        self.readings.setCurrentRow(0)
        if not self._conflicts:
            self.keep_button.setEnabled(False)
            self._note.setText("No reading has more than one version.")

    def _show_conflict(self, index: int) -> None:
        self.versions.clear()
        if index >= 0:
            self.versions.addItems(
                [_format_version(version) for version in self._selected_conflict.versions]
            )
            self.versions.setCurrentRow(0)

    def _show_version(self, index: int) -> None:
        if index < 0:
            return
        versions = self._selected_conflict.versions
        selected_version = versions[index]
        frame = next(
            (
                lesion.frame
                for version in (selected_version, *versions)
                for lesion in version.lesions
            ),
            0,
        )
        other_versions = [version for version in versions if version is not selected_version]
        for curve, curve_versions in (
            (self._selected_curve, [selected_version]),
            (self._other_versions_curve, other_versions),
        ):
            curve.set_rings(
                [
                    frame_lesion.outline.points
                    for version in curve_versions
                    for frame_lesion in version.get_frame_lesions(frame)
                ]
            )
        # A commit is final for its reader, who may have seen the answer since.
        is_locked = self._reader is not None and index > 0 and versions[0].committed is not None
        self.keep_button.setEnabled(not is_locked)
        self._note.setText(
            "Only the organiser can set a committed reading aside."
            if is_locked
            else "The chosen version is yellow, the others blue."
        )
        # The previous case's image must not appear under these outlines.
        self._worker.cancel_pending_requests()
        self.view.set_image(None)
        task = partial(
            self._study.open_case_image, self._study.get_case(selected_version.case), frame
        )
        self._worker.submit(task, self.view.set_image, self._note.setText)

    def _keep_selected_version(self) -> None:
        try:
            self._study.resolve_conflict(
                self._selected_conflict,
                self._selected_conflict.versions[self.versions.currentRow()],
            )
        except USER_ERRORS as error:
            show_error(self, str(error))
        self._populate_conflicts()
        self.study_changed.emit()
        if not self._conflicts:
            self.accept()


def _format_version(reading: Reading) -> str:
    state_text, timestamp = (
        ("Committed", reading.committed) if reading.committed else ("Saved", reading.saved)
    )
    time_text = f" {timestamp.astimezone():%Y-%m-%d %H:%M:%S}" if timestamp else ""
    lines = [
        (
            f"{state_text}{time_text}: "
            f"{reading.answer or format_count(len(reading.lesions), 'outline')}"
        )
    ]
    for findings in (lesion.findings for lesion in reading.lesions):
        category = findings.category and f"category {findings.category}"
        lines.append(", ".join(filter(None, (findings.shape, category, findings.note))))
    return "\n".join(filter(None, lines))
