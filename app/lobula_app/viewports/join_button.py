"""The button on the active viewport that offers to join two views, or to mark a prior."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.icons import load_icon
from lobula_app.widgets.image_view import ImageView
from lobula_app.widgets.messages import format_shortcuts

_MARGIN_PX = 46  # clear of the corner text


class JoinButton(QPushButton):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(load_icon("link-2", theme.WHITE), "")
        self._lesions, self._actions = session.lesions, actions
        self._action, self._document = actions["link"], session.document
        self._viewport: ImageView | None = None
        theme.set_role(self, "primary")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.clicked.connect(lambda: self._action.trigger())
        session.lesions.changed.connect(self._refresh)

    def attach_to(self, viewport: ImageView) -> None:
        if self._viewport:
            self._viewport.view_changed.disconnect(self._update_geometry)
        self._viewport = viewport
        self.setParent(viewport)
        self.hide()
        viewport.view_changed.connect(self._update_geometry)

    def _refresh(self) -> None:
        lesions, text = self._lesions, ""
        if candidate := lesions.join_candidate:
            text, self._action = (
                f"Join to lesion {lesions.get_number(candidate)}",
                self._actions["link"],
            )
        elif pair := lesions.prior_candidate:
            text = f"Mark as the prior of lesion {lesions.get_number(pair[0])}"
            if pair[0] is lesions.selected:
                text = "Compare with the lesion on the prior"
            self._action = self._actions["prior"]
        if text:
            self.setText(f" {text}  ({format_shortcuts(self._action)})")
            self.setToolTip(self._action.toolTip())
            self._update_geometry()
        self.setVisible(bool(text))

    def _update_geometry(self) -> None:
        """Place the button at the bottom or, if it would cover the outline there, at the top."""
        if (viewport := self._viewport) is None or (outline := self._document.outline) is None:
            return
        self.adjustSize()
        free_space = viewport.size() - self.size()
        top, bottom = viewport.view.to_screen(np.reshape(outline.bounds, (2, 2)))[:, 1]
        y = free_space.height() - _MARGIN_PX
        if bottom > y and top > _MARGIN_PX + self.height():
            y = _MARGIN_PX
        self.move(free_space.width() // 2, y)
