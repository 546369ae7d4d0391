"""The text in a viewport's corners, which obeys hidden names and blinding."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from lobula_app.session.navigation.hanging import HungImage
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.image_view import ImageView
from lobula_app.widgets.painting import MARGIN_PX, draw_caption


@dataclass(frozen=True)
class CornerText:
    identity_lines: tuple[str, ...] = ()  # top left: patient, age and date
    side: str = ""
    view: str = ""
    is_prior: bool = False


def build_corner_text(session: Session, hung: HungImage) -> CornerText:
    entry, case, worklist = hung.entry, hung.opened_case.case, session.worklist
    image = session.hanging.get_image(hung)
    side, view = (case.side or image.side).upper(), case.view or image.view
    view = view[:1].upper() + view[1:]
    name = worklist.get_display_name(entry)
    if entry.is_coded:
        # A hand-out holds an age only if its organiser chose to include it.
        age = case.age if hung.opened_case.study.settings.is_handout else None
        return CornerText((f"{name} · {age:.0f} y" if age else name,), side, view)
    patient = worklist.get_patient_name(entry) or name
    exam_date = None if session.privacy.are_names_hidden else case.exam_date
    lines = (f"{patient} · {image.age:.0f} y" if image.age else patient, str(exam_date or ""))
    return CornerText(tuple(filter(None, lines)), side, view, worklist.is_prior(entry))


def draw_corner_text(painter: QPainter, view: ImageView, text: CornerText) -> tuple[QRectF, QRectF]:
    """Draw `text` and the display state of `view`. Return the top left and right areas."""
    metrics = painter.fontMetrics()
    width, line_height = view.width(), metrics.height()
    top = MARGIN_PX + metrics.ascent() - 3

    def elide(line: str, max_width: float) -> str:
        return metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, round(max_width))

    area = QRectF(0, 0, width / 4, MARGIN_PX + 2 * line_height)
    for index, line in enumerate(text.identity_lines):
        position = QPointF(MARGIN_PX, top + index * line_height)
        area |= draw_caption(painter, position, elide(line, 0.62 * width), theme.TEXT)
    states = (("Inverted", view.is_inverted), ("FLIPPED", view.view.is_flipped))
    if view.window_level:
        zoom = view.view.magnification * view.devicePixelRatioF()
        window = f"W {view.window_level.width:.5g}", f"L {view.window_level.centre:.5g}"
        if view.window_level.width >= 10:
            window = f"W {view.window_level.width:.0f}", f"L {view.window_level.centre:.0f}"
        bottom = QPointF(MARGIN_PX, view.height() - MARGIN_PX)
        draw_caption(painter, bottom, f"Zoom {zoom:.0%} · {' '.join(window)}", theme.TEXT)
        if state := " · ".join(label for label, is_set in states if is_set):
            draw_caption(painter, bottom - QPointF(0, line_height), state, theme.WARNING)
    right_area = QRectF()
    right_lines = [
        (text.side, theme.WHITE, True),
        (elide(text.view, 0.3 * width), theme.TEXT, False),
        ("PRIOR" if text.is_prior else "", theme.WARNING, True),
    ]
    for index, (line, colour, is_bold) in enumerate(item for item in right_lines if item[0]):
        painter.setFont(theme.create_font(bold=is_bold))
        left = width - MARGIN_PX - painter.fontMetrics().horizontalAdvance(line)
        right_area |= draw_caption(painter, QPointF(left, top + index * line_height), line, colour)
    return area, right_area
