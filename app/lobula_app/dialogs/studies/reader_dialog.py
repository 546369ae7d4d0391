"""The dialog that selects, adds or renames a reader."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from lobula.annotations.readings import Reader
from lobula.study.exchange.archives import ARCHIVE_SUFFIXES
from lobula.study.readers import get_unique_names, list_local_readers, set_current_reader
from lobula.study.roster import normalize_name
from lobula.study.study import Study
from lobula_app.dialogs.common import BaseDialog, create_push_button
from lobula_app.dialogs.studies.file_actions import prompt_for_resumption
from lobula_app.widgets.messages import create_label, show_error

_MAX_NAME_LENGTH = 80


class ReaderDialog(BaseDialog):
    """Selects a reader of this computer, of `study` or of its class list, or a new one."""

    reader_selected = Signal(object)

    def __init__(self, parent: QWidget | None, current: Reader, study: Study | None = None) -> None:
        super().__init__(parent, "Who is reading?")
        self.setMinimumWidth(380)
        study_readers = [
            reader
            for reader in (study.list_readers() if study else [])
            if study and reader.id not in study.settings.organisers
        ]
        self._readers = list(dict.fromkeys([current, *list_local_readers(), *study_readers]))
        roster = study.settings.roster if study else ()
        is_picking = bool(roster and study and study.settings.is_handout and not current.initials)
        if is_picking:
            self._readers.remove(current)
        known_names = {normalize_name(reader.name) for reader in self._readers}
        # Ids are random: two students who pick one name must not share their readings.
        unclaimed_names = [name for name in roster if normalize_name(name) not in known_names]
        self._readers += [
            Reader(initials=name) for name in sorted(unclaimed_names, key=normalize_name)
        ]
        self._study, self._new_reader = study, Reader()
        self.reader_list = QListWidget()
        self.reader_list.addItems([*get_unique_names(self._readers).values(), "Someone else…"])
        self.reader_list.setMaximumHeight(320 if roster else 170)
        self.name = QLineEdit()
        self.name.setMaxLength(_MAX_NAME_LENGTH)
        self.rename_box = QCheckBox("I am the selected reader: only change my name")
        self._note = create_label(role="muted")
        self._note.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self._accept_button = self.add_accept_and_cancel("Continue")

        if study and study.settings.is_handout:
            self.resume_button = create_push_button(
                "I started on another &computer…",
                self._prompt_for_submission,
                "Continue from your own hand-in.",
            )
            self.buttons.addButton(self.resume_button, QDialogButtonBox.ButtonRole.ResetRole)

        form = QFormLayout()
        form.addRow("&Name or initials", self.name)
        layout = QVBoxLayout(self)
        hint = "Each reader’s outlines are kept apart from the others’."
        layout.addWidget(create_label("Pick your name from the class list." if roster else hint))
        layout.addWidget(self.reader_list)
        layout.addLayout(form)
        layout.addWidget(self.rename_box)
        layout.addWidget(self._note)
        layout.addWidget(self.buttons)

        self.reader_list.currentRowChanged.connect(self._show_selected)
        self.reader_list.itemClicked.connect(self._focus_name)
        self.reader_list.itemDoubleClicked.connect(self.accept)
        self.name.textChanged.connect(self._update_controls)
        self.rename_box.toggled.connect(self._update_controls)
        self.reader_list.setCurrentRow(len(self._readers) if is_picking else 0)
        self.reader_list.scrollToTop()
        # Hide the list while the only reader is unnamed.
        self.reader_list.setVisible(len(self._readers) > 1 or bool(current.initials or roster))
        self._focus_name()

    @property
    def _selected_reader(self) -> Reader:
        return [*self._readers, self._new_reader][self.reader_list.currentRow()]

    @property
    def _entered_name(self) -> str:
        return " ".join(self.name.text().split())

    def _focus_name(self) -> None:
        self.name.setFocus()

    def _show_selected(self) -> None:
        self.rename_box.setChecked(False)
        self.name.setText(self._selected_reader.initials)
        self._update_controls()

    @property
    def _is_other_name(self) -> bool:
        selected_name = self._selected_reader.initials
        return bool(selected_name and self._entered_name) and not _are_names_equal(
            self._entered_name, selected_name
        )

    @property
    def _same_name_readers(self) -> list[Reader]:
        return [
            reader for reader in self._readers if _are_names_equal(reader.name, self._entered_name)
        ]

    def _resolve_reader(self) -> Reader | None:
        """Return the reader that the input identifies, or None if it is empty or ambiguous.

        Typing over the selected reader's name must not take over that reader's readings.
        """
        if not self._entered_name:
            return None
        if not self._is_other_name or self.rename_box.isChecked():
            return Reader(self._selected_reader.id, self._entered_name)
        if not self._same_name_readers:
            return Reader(self._new_reader.id, self._entered_name)
        return self._same_name_readers[0] if len(self._same_name_readers) == 1 else None

    def _update_controls(self) -> None:
        reader, note = self._resolve_reader(), ""
        if self._same_name_readers and reader in (None, self._new_reader):
            note = f"{self._entered_name} is in the list already. If that is you, choose it there."
        elif reader == self._new_reader:
            note = f"{self._entered_name} is a new reader, with no readings yet."
            if self._study and self._study.settings.roster:
                note = f"{self._entered_name} is not on the class list. Check the spelling."
        self._note.setText(note)
        self.rename_box.setVisible(self._is_other_name)
        self._accept_button.setEnabled(reader is not None)

    def _prompt_for_submission(self) -> None:
        name_filter = f"Hand-ins (*{ARCHIVE_SUFFIXES['handin']});;All files (*)"
        if path := QFileDialog.getOpenFileName(self, "Your hand-in", "", name_filter)[0]:
            prompt_for_resumption(
                self, Path(path), lambda _, reader: self._select_reader(reader), self._study
            )

    def accept(self) -> None:
        if reader := self._resolve_reader():
            self._select_reader(reader)

    def _select_reader(self, reader: Reader) -> None:
        try:
            set_current_reader(reader)
        except OSError as error:
            show_error(self, f"The reader cannot be remembered: {error}")
            return
        super().accept()
        self.reader_selected.emit(reader)


def _are_names_equal(first: str, second: str) -> bool:
    return (normalize_name(first) or first) == (normalize_name(second) or second)
