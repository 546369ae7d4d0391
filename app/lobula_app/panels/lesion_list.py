"""The lesions of the examination, and the calipers of the active image."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from lobula.annotations.readings import Caliper
from lobula.io.image import Image
from lobula.lesions.calipers import format_caliper
from lobula.lesions.dimensions import measure_lesion
from lobula.lesions.editing import get_join_error
from lobula.lesions.grouping import Lesion
from lobula.utils.formatting import format_count
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.messages import format_tooltip
from lobula_app.widgets.painting import draw_elided_text

_LESION_HEIGHT_PX, _CALIPER_HEIGHT_PX = 48, 24
_MAX_HEIGHT_PX = 250


@dataclass(frozen=True)
class ListRow:
    title: str
    detail: str
    is_selected: bool
    target: Lesion | Caliper = field(compare=False)

    @property
    def height(self) -> int:
        return _LESION_HEIGHT_PX if isinstance(self.target, Lesion) else _CALIPER_HEIGHT_PX


class LesionList(QListWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._actions = session, actions
        self.rows: list[ListRow] = []
        theme.set_role(self, "plain")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Lesions and calipers")
        self.setItemDelegate(_RowDelegate(self))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_context_menu)
        self.pressed.connect(lambda index: self._select_row(index.row()))
        self.doubleClicked.connect(self._on_double_clicked)
        session.lesions.changed.connect(self._refresh)
        self._refresh()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            with QPainter(self.viewport()) as painter:
                line = QRect(0, 0, self.width(), _CALIPER_HEIGHT_PX)
                draw_elided_text(painter, line, "None outlined", theme.MUTED, theme.FONT_SMALL)

    def select_next_lesion(self) -> None:
        model = self._session.lesions
        if model.lesions:
            index = model.lesions.index(model.selected) if model.selected in model.lesions else -1
            self._select_row((index + 1) % len(model.lesions))

    def _select_row(self, index: int) -> None:
        session, target = self._session, self.rows[index].target
        document = session.document
        assert document.opened_case and document.image
        document.about_to_leave.emit()
        if isinstance(target, Caliper):
            session.request_command("measure")
            document.select_caliper(target.id)
            document.show_frame(target.frame)
            return
        case_id = document.opened_case.case.id
        hung_ids = {hung.opened_case.case.id for hung in session.hanging.hung_images}
        view = target.get_view(case_id, document.image.frame) or min(
            target.key_views,
            key=lambda view: (view.case.id != case_id, view.case.id not in hung_ids),
        )
        if view.case.id == case_id:
            document.select_lesion(view.delineation.id)
        else:
            session.navigator.go_to_case(*view.address)

    def _on_double_clicked(self, index: QModelIndex) -> None:
        is_caliper = isinstance(self.rows[index.row()].target, Caliper)
        self._session.request_command("label caliper" if is_caliper else "zoom to lesion")

    def _show_context_menu(self, position: QPoint) -> None:
        index, session = self.indexAt(position).row(), self._session
        if index < 0 or not self.rows[index].is_selected:
            return
        menu, target = QMenu(self), self.rows[index].target
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        names = ["label caliper", "set scale", "delete"]
        if isinstance(target, Lesion):
            names = ["separate", "prior", "depth", "zoom to lesion"]
            for other in session.lesions.lesions if session.document.permissions.edit else ():
                if get_join_error(other, target) is None:
                    action = menu.addAction(f"Join to lesion {session.lesions.get_number(other)}")
                    action.triggered.connect(
                        lambda _=False, other=other: session.run_guarded(
                            lambda: session.lesions.join(other)
                        )
                    )
        menu.addActions([self._actions[name] for name in names])
        menu.popup(self.viewport().mapToGlobal(position))

    def _refresh(self) -> None:
        model, document = self._session.lesions, self._session.document
        rows = [
            _build_lesion_row(number, lesion, lesion is model.selected)
            for number, lesion in enumerate(model.lesions, 1)
        ]
        if document.reading and document.image:
            rows += [
                _build_caliper_row(caliper, document.image, caliper == document.caliper)
                for caliper in document.reading.calipers
            ]
        previous_rows, self.rows = self.rows, rows
        if rows and rows == previous_rows:
            return
        while self.count() > len(rows):
            self.takeItem(self.count() - 1)
        for index, row in enumerate(rows):
            item = self.item(index) or QListWidgetItem(self)
            item.setText(f"{row.title}\n{row.detail}")
            item.setToolTip(format_tooltip(item.text()))
            item.setSizeHint(QSize(0, row.height))
            if row.is_selected:
                self.scrollToItem(item)
        height = sum(row.height for row in rows)
        self.setFixedHeight(min(max(height, 2 * _LESION_HEIGHT_PX) + 2, _MAX_HEIGHT_PX))
        self.viewport().update()


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, view: LesionList) -> None:
        super().__init__(view)
        self._view = view

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        row = self._view.rows[index.row()]
        card = self._view.visualRect(index).adjusted(0, 0, 0, -4)
        is_lesion = isinstance(row.target, Lesion)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.BUTTON if row.is_selected else theme.CARD))
        painter.drawRoundedRect(card, 5, 5)
        selected_colour = theme.OUTLINE if is_lesion else theme.ACCENT
        painter.setBrush(QColor(selected_colour if row.is_selected else theme.BORDER))
        painter.drawRoundedRect(QRect(card.left(), card.top(), 3, card.height()), 1.5, 1.5)
        text = card.adjusted(10, 0, -4, 0)
        if is_lesion:
            draw_elided_text(
                painter, text.adjusted(0, 4, 0, -20), row.title, theme.TEXT, is_bold=True
            )
            draw_elided_text(
                painter, text.adjusted(0, 22, 0, -4), row.detail, theme.MUTED, theme.FONT_SMALL
            )
        else:
            draw_elided_text(
                painter,
                text,
                f"{row.title} · {row.detail}",
                theme.TEXT,
                theme.FONT_SMALL,
                is_name=True,
            )
        painter.restore()


def _build_lesion_row(number: int, lesion: Lesion, is_selected: bool) -> ListRow:
    findings, first = lesion.findings, lesion.views[0]
    minutes = round((findings.clock or 0) * 60)
    clock = f"{minutes // 60 or 12}:{minutes % 60:02}" if findings.clock else ""
    location = f"{(lesion.side or '')[:1].upper()} {clock}".strip()
    title = (f"{number} {findings.kind.capitalize()}", location, findings.category)
    extent = format_count(len(lesion.key_views), "view")
    if len(lesion.key_views) == 1 and first.outline.frame is not None:
        is_single = len(lesion.views) == 1
        extent = f"frame {first.outline.frame + 1}" if is_single else f"{len(lesion.views)} frames"
    dimensions = measure_lesion(lesion)
    detail = (dimensions.text if dimensions else "", extent, first.outline.label)
    return ListRow(
        " · ".join(filter(None, title)), " · ".join(filter(None, detail)), is_selected, lesion
    )


def _build_caliper_row(caliper: Caliper, image: Image, is_selected: bool) -> ListRow:
    length = format_caliper(caliper, image.calibration, image.pixel_aspect)
    detail = f"{length} · frame {caliper.frame + 1}" if image.frames > 1 else length
    return ListRow(caliper.label or "Caliper", detail, is_selected, caliper)
