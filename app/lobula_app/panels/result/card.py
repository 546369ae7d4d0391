"""The malignancy probability with its range and reasons, or why there is none."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

import lobula
from lobula.geometry.validation import is_self_intersecting
from lobula_app.panels.case_inputs import RotationButton
from lobula_app.panels.hover_tracker import HoverTracker
from lobula_app.panels.result.gauge import REASON_HEIGHT_PX, Gauge, ReasonBar
from lobula_app.panels.result.lesion_result import LesionResult, get_lesion_result
from lobula_app.session.session import Session
from lobula_app.widgets.messages import ElidedLabel, create_label, format_tooltip, set_text_or_hide
from lobula_app.widgets.theme import set_role

if TYPE_CHECKING:
    from lobula.models.results import Malignancy, Reason

CARD_HEIGHT_PX, LINK_HEIGHT_PX = 178, 17
_REASON_COUNT = 4
_NOTE_HEIGHT_PX = 29  # two lines
_PROBABILITY_TOOLTIP = (
    "The model's estimate that this mass is malignant, among lesions like those it learned from. "
    "It is no BI-RADS category."
)
_RANGE_TOOLTIP = (
    "The lowest and highest probability over plausible redrawings of your outline. It shows how "
    "much the outline matters, and is not a confidence interval."
)


class ReasonList(QWidget):
    """As many of the reasons as fit, strongest first."""

    def __init__(self, hover: HoverTracker, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._hover, self._actions = hover, actions
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.bars = [ReasonBar() for _ in range(_REASON_COUNT)]
        for bar in self.bars:
            bar.setParent(self)
            bar.clicked.connect(partial(self._toggle_overlay, bar))

    def set_reasons(self, reasons: Sequence["Reason"]) -> None:
        for index, bar in enumerate(self.bars):
            reason = reasons[index] if index < len(reasons) else None
            bar.set_reason(reason)
            self._hover.track_widget(bar, reason.overlay if reason else None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for index, bar in enumerate(self.bars):
            bar.setGeometry(0, index * REASON_HEIGHT_PX, self.width(), REASON_HEIGHT_PX)
            bar.setVisible(bar.geometry().bottom() <= self.height())

    def _toggle_overlay(self, bar: ReasonBar, _: bool = False) -> None:
        if bar.reason and (action := self._actions.get(f"show {bar.reason.overlay}")):
            action.trigger()


class ResultCard(QFrame):
    """A card of constant height. A result for an earlier outline is dimmed and labelled."""

    def __init__(
        self, session: Session, hover: HoverTracker, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self.result = session, LesionResult()
        document, live_analysis = session.document, session.live_analysis
        set_role(self, "card")
        self.setFixedHeight(CARD_HEIGHT_PX)
        self.caption = ElidedLabel("small")
        self.about_button = QToolButton()
        self.about_button.setText("About")
        set_role(self.about_button, "small link")
        self.about_button.setToolTip(
            format_tooltip("What the model learned from, and how good it is. (F2)")
        )
        self.about_button.clicked.connect(actions["card"].trigger)
        self.probability = create_label(role="figure", wrap=False)
        self.qualifier = create_label(role="small warning", wrap=False)
        self.range = create_label(role="small")
        self.range.setToolTip(format_tooltip(_RANGE_TOOLTIP))
        self.gauge = Gauge()
        self.note = create_label(role="small")
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.reasons = ReasonList(hover, actions)
        self.message = create_label()
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.repair_button = QPushButton("Repair the outline")
        self.repair_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.repair_button.clicked.connect(actions["repair"].trigger)
        self.rotation_button = RotationButton(document, live_analysis)
        self._build_layout()
        for signal in (
            live_analysis.predicted,
            session.lesions.changed,
            session.lesion_analysis.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _build_layout(self) -> None:
        self.header = header = QHBoxLayout()
        header.setSpacing(2)
        header.addWidget(self.caption, stretch=1)
        header.addWidget(self.about_button)
        self.about_button.setFixedHeight(LINK_HEIGHT_PX)
        beside_figure = QVBoxLayout()
        beside_figure.setSpacing(0)
        beside_figure.addWidget(self.qualifier)
        beside_figure.addWidget(self.range)
        self._figure_row = QWidget()
        self._figure_row.setFixedHeight(42)
        line = QHBoxLayout(self._figure_row)
        line.setContentsMargins(0, 0, 0, 0)
        line.setSpacing(8)
        line.addWidget(self.probability)
        line.addLayout(beside_figure, stretch=1)
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 4, 10, 4)
        column.setSpacing(0)
        column.addLayout(header)
        for widget in (self._figure_row, self.gauge, self.note):
            column.addWidget(widget)
        column.addWidget(self.reasons, stretch=1)
        column.addWidget(self.message, stretch=1)
        column.addWidget(self.repair_button)
        column.addWidget(self.rotation_button)
        self.note.setContentsMargins(0, 1, 0, 0)
        self.note.setMinimumHeight(_NOTE_HEIGHT_PX)
        self.message.setContentsMargins(0, 6, 0, 0)

    def _refresh(self) -> None:
        document, live_analysis = self._session.document, self._session.live_analysis
        self.result = result = get_lesion_result(self._session, self.result)
        malignancy = result.malignancy
        message = "" if malignancy else self._get_status_message()
        set_text_or_hide(self.message, message)
        for widget in (self._figure_row, self.gauge, self.note, self.reasons):
            widget.setVisible(not message)
        self._show_probability(result)
        self._show_explanation(result)
        outline = document.outline
        needs_repair = live_analysis.geometry_error and outline and is_self_intersecting(outline)
        self.repair_button.setVisible(bool(needs_repair) and document.permissions.edit)

    def _show_probability(self, result: LesionResult) -> None:
        malignancy = result.malignancy
        self.caption.setText(self._format_caption(malignancy))
        self.probability.setText(malignancy.percent_text if malignancy else "–")
        for widget in (self.probability, self.gauge):
            widget.setEnabled(result.is_current)
        qualifier = malignancy.probability_text.partition("; ")[2] if malignancy else ""
        set_text_or_hide(self.qualifier, qualifier)
        cautions = [*malignancy.cautions, *filter(None, [result.warning])] if malignancy else []
        context_text = malignancy.observed_text or malignancy.notes[-1] if malignancy else ""
        # Nothing displaces the assumed prevalence, without which the number cannot be read.
        texts = " ".join(cautions), malignancy.prevalence_note if malignancy else ""
        self.note.setText("\n".join(filter(None, texts)) or context_text)
        set_role(self.note, "small warning" if cautions else "small")
        notes = (*cautions, *malignancy.notes, malignancy.model) if malignancy else ()
        for widget in (self.probability, self.gauge, self.note):
            widget.setToolTip(format_tooltip("\n".join([_PROBABILITY_TOOLTIP, *notes])))

    def _show_explanation(self, result: LesionResult) -> None:
        malignancy, explanation = result.malignancy, result.explanation
        is_stale = malignancy is not None and not result.is_current
        range_text = explanation.range_text if explanation else ""
        self.range.setText("for the previous outline; updating…" if is_stale else range_text)
        self.gauge.set_values(
            malignancy.probability if malignancy else None,
            (explanation.low, explanation.high) if explanation else None,
        )
        # The previous reasons stay, dimmed, until the new ones replace them.
        self.reasons.setEnabled(explanation is not None)
        live_result = self._session.live_analysis.result
        if explanation or not (live_result and live_result.malignancy):
            self.reasons.set_reasons(explanation.reasons if explanation else ())

    def _format_caption(self, malignancy: "Malignancy | None") -> str:
        if malignancy is None:
            return "Malignancy probability"
        details = [
            f"{malignancy.view_count} views" if malignancy.view_count > 1 else "",
            ""
            if malignancy.age is None
            else f"age {lobula.models.results.format_age(malignancy.age)}",
        ]
        is_selected = self._session.live_analysis.model is not None
        title = "Malignancy" if any(details) else "Malignancy probability"
        title = malignancy.model if is_selected else title
        return " · ".join(filter(None, [title, ", ".join(filter(None, details))]))

    def _get_status_message(self) -> str:
        document, live_analysis = self._session.document, self._session.live_analysis
        draft, lesion = document.draft, document.lesion
        if document.image is None:
            return "Open an image to begin."
        if draft and not draft.is_closed:
            return "Close the outline to get a result."
        if not (draft or lesion):
            if document.reading and document.reading.answer:
                return f"Your answer: {document.reading.answer}."
            if document.reading and (other_frame_lesions := document.reading.lesions):
                return f"The outline is on frame {other_frame_lesions[0].frame + 1}; Q goes there."
            return (
                "Outline a lesion to get a result." if document.permissions.edit else "No outline."
            )
        if live_analysis.geometry_error:
            return live_analysis.geometry_error
        if lesion and not lesion.is_mass and not (draft and draft.is_new):
            return f"Only masses are scored. This is recorded as: {lesion.findings.kind}."
        return (live_analysis.result and live_analysis.result.declined) or ""
