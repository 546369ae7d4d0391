"""The page with the methods paragraph and any errors in the study's files."""

from functools import partial

from PySide6.QtWidgets import QApplication, QHBoxLayout, QVBoxLayout, QWidget

from lobula.agreement.results import Agreement
from lobula_app.dialogs.agreement.loader import AgreementLoader, Stage
from lobula_app.dialogs.agreement.table_view import create_tool_button
from lobula_app.widgets.messages import create_label, set_text_or_hide
from lobula_app.widgets.tasks import LatestWorker
from lobula_app.widgets.text_box import TextBox

_MAX_WIDTH_PX = 820
_MAX_ERROR_COUNT = 8
_PLACEHOLDER_HINT = (
    "It follows the GRRAS guideline. Replace each [AUTHOR: …] with what only you know."
)


class MethodsPage(QWidget):
    def __init__(self, loader: AgreementLoader) -> None:
        super().__init__()
        self._loader, self._worker = loader, LatestWorker(self)
        self.text, self.errors_label = TextBox(readOnly=True), create_label(role="warning")
        self._hint = create_label(role="muted")
        self.copy_button = create_tool_button("Copy", "Copy the text")
        self.copy_button.clicked.connect(self._copy_text)
        heading = QHBoxLayout()
        heading.addWidget(create_label("For a paper’s methods section", "title"), stretch=1)
        heading.addWidget(self.copy_button)
        column = QWidget()
        column.setMaximumWidth(_MAX_WIDTH_PX)
        layout = QVBoxLayout(column)
        layout.addLayout(heading)
        for widget in (self._hint, self.text, self.errors_label):
            layout.addWidget(widget)
        QHBoxLayout(self).addWidget(column)

    def refresh(self) -> None:
        if agreement := self._loader.agreement:
            is_complete = self._loader.stage == Stage.MODEL
            set_text_or_hide(
                self._hint,
                _PLACEHOLDER_HINT if is_complete else "The model’s part is still to come.",
            )
            set_text_or_hide(
                self.errors_label, "\n".join(agreement.panel.problems[:_MAX_ERROR_COUNT])
            )
            self._worker.submit(partial(_get_methods_text, agreement), self.text.setPlainText)

    def clear(self) -> None:
        self.errors_label.hide()

    def stop(self) -> None:
        self._worker.close()

    def _copy_text(self) -> None:
        QApplication.clipboard().setText(self.text.toPlainText())


def _get_methods_text(agreement: Agreement) -> str:
    return agreement.methods
