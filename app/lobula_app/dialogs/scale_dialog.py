"""The dialog that takes a caliper's true length, to calibrate an image or a directory."""

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QWidget

from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets.messages import create_label


class ScaleDialog(BaseDialog):
    def __init__(self, parent: QWidget, can_share: bool) -> None:
        super().__init__(parent, "Set the scale")
        self.length_box = QDoubleSpinBox(decimals=1, minimum=0.1, maximum=1000, suffix=" mm")
        self.length_box.setValue(10)
        self.length_box.selectAll()
        self.directory_box = QCheckBox("Use it for every picture of this size in the &directory")
        form = QFormLayout(self)
        form.addRow("The caliper’s true &length", self.length_box)
        if can_share:
            form.addRow(self.directory_box)
            form.addRow(create_label("Only if all were scanned at one depth and zoom.", "muted"))
        form.addRow(self.buttons)
        self.add_accept_and_cancel("Set the scale")
