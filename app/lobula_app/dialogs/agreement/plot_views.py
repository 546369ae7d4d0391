"""Views of plots that are rendered on a worker in the theme's colours, and scaled to fit."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement import reporting
from lobula.agreement.figure_options import FigureStyle
from lobula.agreement.results import Agreement
from lobula_app.dialogs.agreement.saving import save_plot
from lobula_app.dialogs.agreement.table_view import create_tool_button
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label

if TYPE_CHECKING:
    from lobula.agreement.reporting.plot_registry import Plot

SCREEN_STYLE = FigureStyle(115, background=theme.PANEL, foreground=theme.TEXT)
_DPI = 220
_DEFAULT_ASPECT = QSize(7, 5)

# The measure, the two readers, and whether differences are in per cent.
BlandAltmanSelection = tuple[str, str | None, str | None, bool]


def render_plot_image(plot: "Plot") -> QImage:
    return QImage.fromData(plot.encode(SCREEN_STYLE, ["png"], _DPI)[0])


class ScaledImageWidget(QWidget):
    def __init__(self, image: QImage | None = None) -> None:
        super().__init__()
        self.set_image(image)

    def set_image(self, image: QImage | None) -> None:
        self.image, self._scaled = image, QImage()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.image is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drawing…")
                return
            ratio = self.devicePixelRatioF()
            size = self.image.size().scaled(self.size() * ratio, Qt.AspectRatioMode.KeepAspectRatio)
            if self._scaled.size() != size:
                self._scaled = self.image.scaled(
                    size, mode=Qt.TransformationMode.SmoothTransformation
                )
                self._scaled.setDevicePixelRatio(ratio)
            painter.drawImage(round((self.width() - size.width() / ratio) / 2), 0, self._scaled)


class PlotView(QWidget):
    def __init__(self, plot: "Plot") -> None:
        super().__init__()
        self.plot, self.image_widget = plot, ScaledImageWidget()
        self.image_widget.setCursor(Qt.CursorShape.PointingHandCursor)
        self.image_widget.setAccessibleName(plot.caption)
        enlarge_button = create_tool_button("Enlarge", "Or click the plot")
        save_button = create_tool_button("Save…", "Save this plot for a paper")
        enlarge_button.clicked.connect(self._show_enlarged)
        save_button.clicked.connect(self._save_plot)
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(enlarge_button)
        buttons.addWidget(save_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 6)
        layout.setSpacing(3)
        layout.addWidget(self.image_widget)
        layout.addLayout(buttons)

    def set_image(self, image: QImage | None) -> None:
        self.image_widget.set_image(image)
        self._fit_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.image_widget.underMouse():
            self._show_enlarged()

    def _fit_height(self) -> None:
        aspect = self.image_widget.image.size() if self.image_widget.image else _DEFAULT_ASPECT
        self.image_widget.setFixedHeight(self.width() * aspect.height() // aspect.width())

    def _show_enlarged(self) -> None:
        if (image := self.image_widget.image) is None:
            return
        dialog = QDialog(self.window())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Plot")
        QVBoxLayout(dialog).addWidget(ScaledImageWidget(image))
        max_size = (self.screen().availableSize() * 0.88).boundedTo(image.size())
        dialog.resize(image.size().scaled(max_size, Qt.AspectRatioMode.KeepAspectRatio))
        dialog.show()

    def _save_plot(self) -> None:
        save_plot(self, self.plot)


class BlandAltmanPanel(QWidget):
    """A Bland-Altman plot with selectors for the measure and the two readers."""

    selection_changed = Signal()  # `view` must be rendered again

    def __init__(
        self, agreement: Agreement, previous_selection: BlandAltmanSelection | None
    ) -> None:
        super().__init__()
        self._agreement = agreement
        self.measure, self.first_reader, self.second_reader = boxes = (
            QComboBox(),
            QComboBox(),
            QComboBox(),
        )
        for row in agreement["features"]:
            self.measure.addItem(row["title"], row["measure"])
        self.first_reader.addItem("Each reader")
        self.second_reader.addItem("Mean of the others")
        self.second_reader.setToolTip("Choose the same reader twice to compare their rounds")
        for box in (self.first_reader, self.second_reader):
            for reader in agreement.panel.readers:
                box.addItem(reader, reader)
        for box, value in zip(boxes, previous_selection or (None,) * 3, strict=False):
            box.setCurrentIndex(max(box.findData(value), 0))
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.currentIndexChanged.connect(self._on_selection_changed)
        self.percent = QCheckBox("Per cent")
        self.percent.setChecked(bool(previous_selection and previous_selection[3]))
        self.percent.toggled.connect(self._on_selection_changed)
        self.view = PlotView(self._create_plot())
        self.second_reader.setEnabled(self.first_reader.currentIndex() > 0)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.measure, 0, 0, 1, 2)
        layout.addWidget(self.percent, 0, 2)
        for column, widget in enumerate(
            (self.first_reader, create_label("minus"), self.second_reader)
        ):
            layout.addWidget(widget, 1, column)
            layout.setColumnStretch(column, int(column != 1))
        layout.addWidget(self.view, 2, 0, 1, 3)

    @property
    def selection(self) -> BlandAltmanSelection:
        first = self.first_reader.currentData()
        second = first and self.second_reader.currentData()
        return self.measure.currentData(), first, second, self.percent.isChecked()

    def _create_plot(self) -> "Plot":
        measure, first, second, percent = self.selection
        return reporting.plot_registry.create_bland_altman_plot(
            self._agreement, measure, first=first, second=second, percent=percent
        )

    def _on_selection_changed(self) -> None:
        self.second_reader.setEnabled(self.first_reader.currentIndex() > 0)
        self.view.plot = self._create_plot()
        self.view.image_widget.set_image(None)
        self.selection_changed.emit()
