"""The findings sentence, which follows every edit."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy

from lobula.reports.findings_text import format_lesion_findings
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.text_box import TextBox

_MIN_LINE_COUNT, _MAX_LINE_COUNT = 2, 6


class SentenceBox(TextBox):
    """A read-only box whose height is independent of its text. Its menu has `copy_action`."""

    def __init__(self, session: Session, copy_action: QAction) -> None:
        super().__init__()
        self._session = session
        self.setReadOnly(True)
        self.setAccessibleName("Findings sentence")
        self.setPlaceholderText("The findings sentence appears here.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addAction(copy_action)
        self.setToolTip(copy_action.toolTip())
        self.setFont(theme.create_font(theme.FONT_SMALL))
        self.document().setDocumentMargin(2)
        line_height = self.fontMetrics().lineSpacing() + 1
        self.setMinimumHeight(_MIN_LINE_COUNT * line_height + 10)
        self.setMaximumHeight(_MAX_LINE_COUNT * line_height + 10)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        session.findings.changed.connect(self._refresh)

    def _refresh(self) -> None:
        lesion = self._session.lesions.selected
        text = format_lesion_findings(lesion) if lesion else ""
        if text != self.toPlainText():
            self.setPlainText(text)
