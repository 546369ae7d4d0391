"""The right-hand panel: the selected lesion's result, its geometry and the reader's findings."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QSize, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from lobula_app.panels.blinded_controls import BlindedControls
from lobula_app.panels.case_inputs import AgeField
from lobula_app.panels.feedback_page import FeedbackPage
from lobula_app.panels.findings.form import FindingsForm
from lobula_app.panels.findings.sentence import SentenceBox
from lobula_app.panels.hover_tracker import HoverTracker
from lobula_app.panels.modality_selector import ModalitySelector
from lobula_app.panels.result.card import CARD_HEIGHT_PX, LINK_HEIGHT_PX, ResultCard
from lobula_app.panels.result.feature_page import FeaturePage
from lobula_app.panels.result.heading import LesionHeading
from lobula_app.panels.result.live_refresh import GeometryThrottle
from lobula_app.panels.result.tiles import GeometryTiles
from lobula_app.panels.second_decision_form import SecondDecisionForm
from lobula_app.session.session import Session
from lobula_app.widgets.curves import CurveLayer
from lobula_app.widgets.messages import ElidedLabel
from lobula_app.widgets.theme import set_role

FINDINGS_TAB, FEATURES_TAB, REFERENCE_TAB = range(3)


class SidePanel(QWidget):
    """Every part above the tabs has a fixed height, so that no control moves as results arrive."""

    def __init__(self, session: Session, layer: CurveLayer, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, document = session, session.document
        self.hover, throttle = HoverTracker(self), GeometryThrottle(session, self)
        self.blinded_controls = BlindedControls(document, actions)
        self.second_decision = SecondDecisionForm(session.second_decision, actions["finish"])
        self.heading = LesionHeading(session, throttle, self.hover)
        self.card = ResultCard(session, self.hover, actions)
        self.modality_selector = ModalitySelector(document)
        self.modality_selector.prompt.setFixedHeight(CARD_HEIGHT_PX)
        self.age_field = AgeField(document)
        self.tiles = GeometryTiles(session, throttle, actions)
        self.findings = FindingsForm(session.findings)
        self.sentence = SentenceBox(session, actions["copy sentence"])
        self.features = FeaturePage(session, throttle, self.hover)
        self.feedback = FeedbackPage(document, layer, actions)
        self.hint = ElidedLabel("small")
        self.tabs, self._pages = QTabBar(), QStackedWidget()
        self._build_tabs()
        self._build_layout()
        self._awaits_feedback = False
        self.hover.changed.connect(session.overlays.set_highlighted)
        self.modality_selector.modality_selected.connect(
            session.directory_defaults.declare_modality
        )
        self.modality_selector.prompting_changed.connect(self._refresh)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        session.findings.changed.connect(self._refresh)
        session.navigator.source_opened.connect(self._on_source_opened)
        self._refresh()

    def _build_tabs(self) -> None:
        findings_page = QWidget()
        column = QVBoxLayout(findings_page)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        self.findings_area = _PageArea(self.findings)
        column.addWidget(self.findings_area)
        column.addWidget(self.sentence, stretch=100)
        column.addStretch(1)
        set_role(self.tabs, "section")
        self.tabs.setExpanding(False)
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for title, page in (
            ("FINDINGS", findings_page),
            ("FEATURES", self.features),
            ("REFERENCE", _PageArea(self.feedback)),
        ):
            self.tabs.addTab(title)
            self._pages.addWidget(page)

    def _build_layout(self) -> None:
        self.heading.title_line.addWidget(self.age_field)
        self.modality_selector.setFixedHeight(LINK_HEIGHT_PX)
        self.card.header.insertWidget(1, self.modality_selector)
        tab_line = QHBoxLayout()
        tab_line.addWidget(self.tabs)
        tab_line.addStretch()
        tab_line.addWidget(self.hint, stretch=100)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 5, 9, 4)
        column.setSpacing(4)
        for widget in (
            self.blinded_controls,
            self.heading,
            self.modality_selector.prompt,
            self.card,
            self.second_decision,
        ):
            column.addWidget(widget)
        column.addWidget(self.tiles)
        column.addLayout(tab_line)
        column.addWidget(self._pages, stretch=1)

    def select_next_tab(self) -> None:
        tab_count = self.tabs.count()
        following_indices = (
            (self.tabs.currentIndex() + step) % tab_count for step in range(1, tab_count + 1)
        )
        self.tabs.setCurrentIndex(next(filter(self.tabs.isTabVisible, following_indices)))

    def show_findings(self) -> FindingsForm:
        """Select the findings tab, and return its form."""
        self.tabs.setCurrentIndex(FINDINGS_TAB)
        return self.findings

    def _refresh(self) -> None:
        document = self._session.document
        is_blinded = document.opened_case is not None and not document.permissions.model
        is_prompting = self.modality_selector.is_prompting and not is_blinded
        self.tiles.setVisible(not (is_blinded or document.permissions.decide))
        self.modality_selector.prompt.setVisible(is_prompting)
        self.card.setVisible(not (is_blinded or is_prompting))
        self._refresh_feedback()
        for tab, visible in (
            (FEATURES_TAB, not is_blinded),
            (REFERENCE_TAB, self.feedback.is_available),
        ):
            if visible != self.tabs.isTabVisible(tab):
                self.tabs.setTabVisible(tab, visible)
                self.tabs.updateGeometry()
        if is_blinded:
            self.tabs.setCurrentIndex(FINDINGS_TAB)
        elif self._awaits_feedback and self.feedback.is_available:
            self.tabs.setCurrentIndex(REFERENCE_TAB)
        if document.opened_case:
            self._awaits_feedback = is_blinded
        self._refresh_hint()

    def _on_source_opened(self) -> None:
        """Let a blinded study whose answers are available open on them."""
        source = self._session.navigator.source
        self._awaits_feedback = source is not None and source.settings.blinded

    def _on_tab_changed(self, index: int) -> None:
        self._pages.setCurrentIndex(index)
        self._refresh_feedback()
        self._refresh_hint()

    def _refresh_hint(self) -> None:
        editor = self._session.findings
        is_relevant = editor.is_editable and self.tabs.currentIndex() == FINDINGS_TAB
        hint = "Y accepts dashed" if self.feedback.is_available else "dashed: suggested · Y accepts"
        self.hint.setText(hint if is_relevant and editor.suggestions else "")

    def _refresh_feedback(self) -> None:
        self.feedback.refresh(is_active=self.tabs.currentIndex() == REFERENCE_TAB)
        self._session.overlays.set_suppressed(not self.feedback.reference_curve.is_empty)


class _PageArea(QScrollArea):
    """A scroll area that asks for its page's full height, and scrolls only if it gets less."""

    def __init__(self, page: QWidget) -> None:
        super().__init__()
        self._page = page
        self.setWidget(page)
        self.setWidgetResizable(True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def sizeHint(self) -> QSize:
        return self._page.sizeHint()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
            QTimer.singleShot(0, self, self._reveal_focused_widget)
        return super().viewportEvent(event)

    def _reveal_focused_widget(self) -> None:
        if (widget := self._page.focusWidget()) and widget.hasFocus():
            self.ensureWidgetVisible(widget, 0, widget.height())
