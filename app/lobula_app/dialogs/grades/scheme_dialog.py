"""The dialog in which the teacher sets the weights, the boundary tolerance and the deadline."""

from datetime import UTC, datetime

from PySide6.QtCore import QDateTime, Signal
from PySide6.QtWidgets import QCheckBox, QDateTimeEdit, QDoubleSpinBox, QFormLayout, QWidget

from lobula.study.grading import COMPONENTS, Grading
from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets.messages import create_label

_EXPLANATION = (
    "The total is the weighted mean of the parts that your answer key can mark. A case that is "
    "skipped counts as 0 in each."
)


class SchemeDialog(BaseDialog):
    grading_selected = Signal(object)

    def __init__(self, parent: QWidget, grading: Grading) -> None:
        super().__init__(parent, "Weights and deadline")
        form = QFormLayout(self)
        form.addRow(create_label(_EXPLANATION, "muted"))
        self.weights = {name: QDoubleSpinBox(decimals=1, maximum=100) for name in COMPONENTS}
        for name, field in self.weights.items():
            field.setValue(grading.weights.get(name, 0))
            form.addRow(f"Weight of {COMPONENTS[name].lower()}", field)
        self.tolerance = QDoubleSpinBox(
            decimals=1, minimum=0.1, maximum=20, singleStep=0.1, suffix=" mm"
        )
        self.tolerance.setValue(grading.tolerance_mm)
        form.addRow("Boundary tolerance", self.tolerance)
        self.has_deadline, self.deadline = QCheckBox("Deadline"), QDateTimeEdit(calendarPopup=True)
        self.deadline.setDisplayFormat("yyyy-MM-dd HH:mm")
        deadline = grading.deadline or datetime.now(UTC).replace(second=0)
        self.deadline.setDateTime(QDateTime.fromSecsSinceEpoch(int(deadline.timestamp())))
        self.deadline.setEnabled(False)
        self.has_deadline.toggled.connect(self.deadline.setEnabled)
        self.has_deadline.setChecked(grading.deadline is not None)
        form.addRow(self.has_deadline, self.deadline)
        self.counts_unblinded = QCheckBox("Count cases committed after the answers were released")
        self.counts_unblinded.setChecked(grading.counts_unblinded)
        form.addRow(self.counts_unblinded)
        self.add_accept_and_cancel("Save")
        form.addRow(self.buttons)

    def accept(self) -> None:
        deadline = datetime.fromtimestamp(self.deadline.dateTime().toSecsSinceEpoch(), UTC)
        self.grading_selected.emit(
            Grading(
                {name: field.value() for name, field in self.weights.items()},
                self.tolerance.value(),
                deadline if self.has_deadline.isChecked() else None,
                self.counts_unblinded.isChecked(),
            )
        )
        super().accept()
