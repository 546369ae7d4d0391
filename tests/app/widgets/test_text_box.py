from PySide6.QtWidgets import QApplication, QWidget

from lobula_app.widgets import theme
from lobula_app.widgets.text_box import TextBox

SENTENCE = (
    "Oval mass with non-parallel orientation and obscured margin. BI-RADS category 5, highly "
    "suggestive of malignancy. Recommendation: biopsy."
)


class CountingTextBox(TextBox):
    resize_count = 0

    def resizeEvent(self, event):
        self.resize_count += 1
        if self.resize_count < 50:  # Ends an endless loop, so that the test fails.
            super().resizeEvent(event)


def test_layout_settles_at_every_height(qtbot, themed_application):
    qtbot.addWidget(parent := QWidget())
    box = CountingTextBox(parent, readOnly=True, font=theme.create_font(theme.FONT_SMALL))
    box.document().setDocumentMargin(2)
    parent.show()
    for height in range(40, 75):
        box.resize(327, height)
        for text, is_scrollable in ((SENTENCE * 9, True), (SENTENCE, None), ("Mass.", False)):
            box.resize_count = 0
            box.setPlainText(text)
            for _ in range(12):
                QApplication.processEvents()
            assert box.resize_count < 5, height
            assert is_scrollable in (None, box.verticalScrollBar().isEnabled())
