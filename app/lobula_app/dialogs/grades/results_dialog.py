"""A student's summary of the cases that they have committed."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QDialogButtonBox, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from lobula.agreement.grading.gradebook import compute_component_means, format_means
from lobula.agreement.grading.scores import CaseGrade
from lobula.study.blinding import get_case_codes
from lobula.study.grading import COMPONENTS
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label


class ResultsDialog(BaseDialog):
    case_selected = Signal(str)

    def __init__(self, parent: QWidget | None, study: Study, grades: Sequence[CaseGrade]) -> None:
        super().__init__(parent, "Your results")
        self.resize(780, 460)
        codes = get_case_codes(study)
        names = [name for name, mean in compute_component_means(grades).items() if mean.count]
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(["Case", "Result", *(COMPONENTS[name] for name in names)])
        self.table.setColumnWidth(1, 250)
        grades = sorted(
            grades, key=lambda grade: (not grade.feedback.is_cancer_missed, codes[grade.case.id])
        )
        for grade in grades:
            scores = (
                f"{grade.scores[name]:.0%}" if name in grade.scores else "–" for name in names
            )
            item = QTreeWidgetItem(
                self.table, [codes[grade.case.id], grade.feedback.headline, *scores]
            )
            if grade.feedback.is_cancer_missed:
                item.setForeground(1, QColor(theme.WARNING))
        self.table.itemActivated.connect(
            lambda item: self._open_case(grades[self.table.indexOfTopLevelItem(item)].case.id)
        )
        missed_count = sum(grade.feedback.is_cancer_missed for grade in grades)
        title = f"{len(grades):,} of {format_count(len(study.cases), 'case')} read"
        self.title_label = create_label(
            f"{title}, {format_count(missed_count, 'cancer')} missed", "title"
        )
        self.buttons.addButton(QDialogButtonBox.StandardButton.Close)
        layout = QVBoxLayout(self)
        hint = create_label("First attempts count. Double-click a case to open it.", "muted")
        for widget in (
            self.title_label,
            create_label(format_means(grades)),
            self.table,
            hint,
            self.buttons,
        ):
            layout.addWidget(widget)

    def _open_case(self, case_id: str) -> None:
        self.case_selected.emit(case_id)
        self.accept()
