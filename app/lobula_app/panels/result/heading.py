"""The selected lesion's number, location, size and change since its prior."""

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from lobula.io.outline_size import LesionSize
from lobula.lesions.dimensions import Change, compare_with_prior, measure_lesion
from lobula.sizes import lesion_size
from lobula_app.panels.findings.location import format_short_location
from lobula_app.panels.hover_tracker import HoverTracker
from lobula_app.panels.result.live_refresh import GeometryThrottle
from lobula_app.session.session import Session
from lobula_app.widgets.messages import ElidedLabel, create_label, format_tooltip

_SIZE_TOOLTIP = (
    "Length × width × height: the longest diameter in any view, the longest in the orthogonal "
    "view if there is one, and the diameter at right angles to the first."
)
_VIEW_SIZE_TOOLTIP = "The longest diameter, and the longest one at right angles to it."


class LesionHeading(QWidget):
    def __init__(self, session: Session, throttle: GeometryThrottle, hover: HoverTracker) -> None:
        super().__init__()
        self._session = session
        self.title = create_label(role="title", wrap=False)
        self.location = ElidedLabel("")
        self.size_label = create_label(wrap=False)
        self.change = ElidedLabel("small")
        hover.track_widget(self.size_label, "diameters")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        self.title_line, size_line = QHBoxLayout(), QHBoxLayout()
        for line, first, second in (
            (self.title_line, self.title, self.location),
            (size_line, self.size_label, self.change),
        ):
            line.setSpacing(7)
            line.addWidget(first)
            line.addWidget(second, stretch=1)
            column.addLayout(line)
        self.setFixedHeight(39)
        throttle.add_listener(self._refresh)
        session.findings.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        lesions, draft = self._session.lesions, self._session.document.draft
        lesion = None if draft and draft.is_new else lesions.selected
        if lesion:
            self.title.setText(f"Lesion {lesions.get_number(lesion)}")
        else:
            self.title.setText("New lesion" if draft else "No outline")
        self.location.setText(format_short_location(lesion.findings) if lesion else "")
        # During a drag, and without a scale, the size is that of the outline on screen.
        dimensions = measure_lesion(lesion) if lesion and not draft else None
        if lesion and dimensions:
            change = compare_with_prior(lesion)
            size_text, details = dimensions.text, dimensions.volume_text
            tips = [_SIZE_TOOLTIP, details and f"Volume {details}.", change.text if change else ""]
            details = _format_change(change) if change else details
        else:
            size = self._measure_outline()
            size_text, details = (size.diameters_text, size.area_text) if size else ("–", "")
            tips = [_VIEW_SIZE_TOOLTIP]
        self.size_label.setText(size_text)
        self.change.setText(details)
        for label in (self.size_label, self.change):
            label.setToolTip(format_tooltip("\n".join(filter(None, tips))))

    def _measure_outline(self) -> LesionSize | None:
        document, geometry = self._session.document, self._session.live_analysis.geometry
        outline = geometry.outline if geometry else None if document.draft else document.outline
        return lesion_size(document.image, outline) if document.image and outline else None


def _format_change(change: Change) -> str:
    """Format `change` to fit beside the size, such as "length +28% in 6 months"."""
    if change.length_change_percent is None:
        return "prior has no scale"
    interval = f"in {change.interval_text}" if change.interval_text else "since the prior"
    return f"length {change.length_change_percent:+z.0f}% {interval}".replace("-", "−")
