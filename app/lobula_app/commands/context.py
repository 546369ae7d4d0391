"""The session and the views on which commands operate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from lobula_app.panels.case_list import CaseList
from lobula_app.panels.lesion_list import LesionList
from lobula_app.panels.side_panel import SidePanel
from lobula_app.session.document import Document
from lobula_app.session.navigation.navigator import Navigator
from lobula_app.session.session import Session
from lobula_app.viewports.image_area import ImageArea


@dataclass(frozen=True)
class CommandContext:
    session: Session
    dialog_parent: QWidget
    image_area: ImageArea
    case_list: CaseList
    lesion_list: LesionList
    side_panel: SidePanel
    actions_by_menu: Mapping[str, Sequence[QAction]]

    @property
    def document(self) -> Document:
        return self.session.document

    @property
    def navigator(self) -> Navigator:
        return self.session.navigator
