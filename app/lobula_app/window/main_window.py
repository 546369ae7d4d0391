"""The main window, which creates, lays out and connects the components."""

from functools import partial

from PySide6.QtCore import QEvent
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QVBoxLayout, QWidget

from lobula_app.commands import file_confirmation, opening, studies
from lobula_app.commands.context import CommandContext
from lobula_app.commands.registry import run_command
from lobula_app.panels.case_list import CaseList
from lobula_app.panels.lesion_list import LesionList
from lobula_app.panels.side_panel import SidePanel
from lobula_app.panels.welcome_page import WelcomePage
from lobula_app.session.session import Session
from lobula_app.viewports.image_area import ImageArea
from lobula_app.widgets.drag_and_drop import accept_dropped_files
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import ProgressTask
from lobula_app.window.menus import Menus
from lobula_app.window.status_line import StatusLine
from lobula_app.window.toolbar import Toolbar

_LIST_WIDTH_PX, _PANEL_WIDTH_PX = 208, 344


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.resize(1366, 740)
        self.session = session = Session(self)
        self.menus = Menus(self, session)
        actions = self.menus.actions
        self.toolbar = Toolbar(session, self.menus)
        self.addToolBar(self.toolbar)
        self.image_area = ImageArea(session, actions, WelcomePage(actions))
        self.case_list = CaseList(session)
        self.lesion_list = LesionList(session, actions)
        self.side_panel = SidePanel(session, self.image_area.active_layer, actions)
        self.status_line = StatusLine(session)
        self.context = CommandContext(
            session,
            self,
            self.image_area,
            self.case_list,
            self.lesion_list,
            self.side_panel,
            self.menus.actions_by_menu,
        )
        self._build_layout()
        self._connect_signals()
        self._update_title()
        self._refresh_commands()

    def _build_layout(self) -> None:
        session = self.session
        left = _create_column(
            self.case_list, create_label("LESIONS", "section"), self.lesion_list, margin=8
        )
        self.side_panel.setMinimumWidth(_PANEL_WIDTH_PX)
        banners = session.save_controller.banner, session.notifications
        splitter = QSplitter(handleWidth=2)
        for component in (left, _create_column(self.image_area, *banners), self.side_panel):
            splitter.addWidget(component)
        splitter.setStretchFactor(1, 1)
        splitter.setCollapsible(1, False)
        splitter.setCollapsible(2, False)
        splitter.setSizes([_LIST_WIDTH_PX, self.width(), _PANEL_WIDTH_PX])
        self.setCentralWidget(splitter)
        self.setStatusBar(self.status_line)

    def _connect_signals(self) -> None:
        session, context = self.session, self.context
        document, navigator = session.document, session.navigator
        image_area = self.image_area
        session.command_requested.connect(partial(run_command, context))
        for signal in (
            session.command_requested,
            session.model_changed,
            session.overlays.changed,
            session.lesions.changed,
            navigator.source_opened,
            navigator.reader_changed,
            image_area.pressed,
        ):
            signal.connect(self._refresh_commands)
        # The stack's state changes only after the document has announced an edit.
        document.undo_group.indexChanged.connect(
            lambda: self.menus.refresh(context, ["undo", "redo"])
        )
        document.opened.connect(self._update_title)
        session.privacy.changed.connect(self._update_title)
        image_area.hint_changed.connect(self.status_line.show_hint)
        image_area.pressed.connect(self.status_line.clear_message)
        self.case_list.tree.entry_dragged.connect(image_area.show_drop_target)
        self.case_list.tree.entry_dropped.connect(image_area.drop_entry)
        navigator.failed.connect(partial(file_confirmation.show_opening_failure, context))
        navigator.case_shown.connect(partial(file_confirmation.ask_about_open_file, context))
        navigator.reader_needed.connect(partial(studies.prompt_for_study_reader, context))
        self.side_panel.modality_selector.modality_selected.connect(
            lambda: image_area.canvas.setFocus()
        )

    def _refresh_commands(self) -> None:
        self.menus.refresh(self.context)
        self.toolbar.refresh()

    def _update_title(self) -> None:
        session = self.session
        entry = session.navigator.entry if session.document.opened_case else None
        name = session.worklist.get_display_name(entry) if entry else ""
        # Qt takes "[*]" for a placeholder unless it is doubled.
        self.setWindowTitle(f"{name} – Lobula".replace("[*]", "[*][*]") if name else "Lobula")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.image_area.canvas.handle_held_key(event, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self.image_area.canvas.handle_held_key(event, False)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange:
            self.session.document.stopwatch.set_running(self.isActiveWindow())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_dropped_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        opening.open_paths(self.context, accept_dropped_files(event))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.document.finish_pending_edit()
        if not self.session.save_controller.confirm_close():
            event.ignore()
            return
        for task in self.findChildren(ProgressTask):
            task.stop()
        for child in self.findChildren(QWidget):
            if child.isWindow():
                child.close()
        for component in (self.image_area, self.case_list.tree.thumbnails, self.session):
            component.stop()


def _create_column(first: QWidget, *others: QWidget, margin: int = 0) -> QWidget:
    """Stack the widgets vertically, with `first` stretching to fill the height."""
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(margin)
    layout.addWidget(first, stretch=1)
    for widget in others:
        layout.addWidget(widget)
    return column
