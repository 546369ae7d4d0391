"""The student's outline among the class's, once the answers are released."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

import lobula
from lobula_app.session.document import Document
from lobula_app.widgets import theme
from lobula_app.widgets.curves import CurveLayer
from lobula_app.widgets.disagreement_map import DisagreementItem
from lobula_app.widgets.label_table import create_table
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import LatestWorker

if TYPE_CHECKING:
    from lobula.agreement.grading.class_comparison import ClassComparison


class ClassSection(QWidget):
    def __init__(self, layer: CurveLayer) -> None:
        super().__init__()
        self.comparison: ClassComparison | None = None
        self._worker = LatestWorker(self)
        self.curve = layer.add_curve(theme.TEXT, 1.0, z_level=-2)
        self.map_item = DisagreementItem()
        layer.add_item(self.map_item)
        self.outlines_toggle = QCheckBox("Classmates’ outlines (grey)")
        self.outlines_toggle.setChecked(True)
        self.map_toggle = QCheckBox("Map of disagreement (red)")
        self._table = QWidget()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 6, 0, 0)
        self._column.addWidget(create_label("THE CLASS", "section"))
        for toggle in (self.outlines_toggle, self.map_toggle):
            toggle.toggled.connect(self._draw_layers)
            self._column.addWidget(toggle)
        self._column.addWidget(self._table)
        self.hide()

    def clear(self) -> None:
        self._worker.cancel_pending_requests()
        self.comparison = None
        self._draw_layers()
        self.hide()

    def load_comparison(self, document: Document) -> None:
        opened_case, reading, image = document.opened_case, document.reading, document.image
        if not (opened_case and reading and image and document.permissions.other_readers):
            return
        if not opened_case.study.settings.blinded:
            return
        own_outlines = [lesion.outline for lesion in reading.get_frame_lesions(image.frame)]
        references = [
            lesion.outline
            for lesion in opened_case.reference.lesions or ()
            if lesion.is_mass and lesion.frame == image.frame
        ]
        lesion = max(references or own_outlines, key=lambda outline: outline.area, default=None)

        def compare() -> "ClassComparison":
            class_outlines = lobula.study.exchange.class_outlines.load_class_outlines(
                opened_case.study, opened_case.case
            )
            return lobula.agreement.grading.class_comparison.compare_with_class(
                image, lesion, own_outlines, class_outlines
            )

        self._worker.submit(compare, self._show_comparison, self._show_error)

    def _show_comparison(self, comparison: "ClassComparison") -> None:
        self.comparison = comparison
        headings = ("", "You", "Class median") if comparison.rows else ()
        self._set_table(create_table(headings, comparison.rows))
        self.setVisible(bool(comparison.others))
        self._draw_layers()

    def _show_error(self, message: str) -> None:
        self._set_table(create_label(message, "warning"))
        self.show()

    def _set_table(self, table: QWidget) -> None:
        self._column.replaceWidget(self._table, table)
        self._table.deleteLater()
        self._table = table

    def _draw_layers(self) -> None:
        comparison = self.comparison
        others = comparison.others if comparison and self.outlines_toggle.isChecked() else ()
        self.curve.set_rings([outline.points for outline in others])
        self.map_item.set_votes(
            comparison.votes if comparison and self.map_toggle.isChecked() else None
        )
