"""A dialog for the format, width and resolution of figures for a paper."""

from collections.abc import Callable

from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QFormLayout, QWidget

from lobula.agreement.figure_options import COLUMN_WIDTHS_MM, RESOLUTIONS, FigureOptions
from lobula_app.dialogs.common import BaseDialog, create_push_button, create_row_layout
from lobula_app.dialogs.export_settings import get_export_setting, set_export_setting
from lobula_app.widgets.messages import create_label

_FORMATS = {"pdf": "PDF", "svg": "SVG, with editable text", "tiff": "TIFF", "png": "PNG"}


class FigureDialog(BaseDialog):
    """Passes the selected options to `on_accepted`, and offers the `caption` for copying."""

    def __init__(
        self, parent: QWidget, on_accepted: Callable[[FigureOptions], None], caption: str = ""
    ) -> None:
        super().__init__(parent, "Figure for a paper" if caption else "Figures for a paper")
        self._on_accepted = on_accepted
        self.setMinimumWidth(480)
        layout = QFormLayout(self)
        widths = {
            mm: f"{name.capitalize()} column, {mm:g} mm" for name, mm in COLUMN_WIDTHS_MM.items()
        }
        self.selectors: dict[str, QComboBox] = {}
        for label, choices in (
            ("Format", _FORMATS),
            ("Width", widths),
            ("Resolution", {dpi: f"{dpi} dpi" for dpi in RESOLUTIONS}),
        ):
            selector = self.selectors[label] = QComboBox()
            for value, text in choices.items():
                selector.addItem(text, value)
            selector.setCurrentText(get_export_setting(f"figure {label}", ""))
            layout.addRow(label, selector)
        self.images = QCheckBox("Draw outlines on a crop of the scan")
        self.images.setChecked(True)
        layout.addRow("", self.images)
        layout.addRow(
            "", create_label("Check a crop for burned-in text before you share it.", "small")
        )
        if caption:
            copy_button = create_push_button(
                "Copy the caption", lambda: QApplication.clipboard().setText(caption)
            )
            layout.addRow("Caption", create_label(caption, "muted"))
            layout.addRow("", create_row_layout(copy_button, None))
        self.add_accept_and_cancel("Save…")
        layout.addRow(self.buttons)

    def accept(self) -> None:
        for label, selector in self.selectors.items():
            set_export_setting(f"figure {label}", selector.currentText())
        file_format, width_mm, dpi = (
            selector.currentData() for selector in self.selectors.values()
        )
        options = FigureOptions([file_format], width_mm, dpi, self.images.isChecked())
        super().accept()
        self._on_accepted(options)
