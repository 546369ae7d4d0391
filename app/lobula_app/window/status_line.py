"""The status line: tool hint or message, image scale, save status and the research notice."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar

from lobula.io.image import Image
from lobula.lexicon import RESEARCH_NOTICE
from lobula.study.storage.save_queue import SaveStatus
from lobula_app.session.session import Session
from lobula_app.widgets.messages import ElidedLabel, create_label, format_tooltip
from lobula_app.widgets.theme import set_role

_SAVE_STATE_LABELS = {
    "saved": "Saved",
    "saving": "Saving…",
    "failed": "NOT SAVED",
    "elsewhere": "Saved elsewhere",
}
_MESSAGE_DURATION_MS = 5000


class StatusLine(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self._hint = ""
        self.message_label = ElidedLabel("muted")
        self.message_label.setContentsMargins(6, 0, 6, 0)
        self.display_notes = create_label(role="warning", wrap=False)
        self.scale_label = create_label(role="muted", wrap=False)
        self.save_label = create_label("Saved", role="muted", wrap=False)
        self.save_label.setMinimumWidth(
            self.fontMetrics().horizontalAdvance("Saved elsewhere") + 14
        )
        self.save_label.setIndent(12)
        self.addPermanentWidget(self.message_label, stretch=1)
        self.addPermanentWidget(self.display_notes)
        self.addPermanentWidget(self.scale_label)
        self.addPermanentWidget(self.save_label)
        self.addPermanentWidget(create_label(f"{RESEARCH_NOTICE}.  ", "small", wrap=False))
        self._message_timer = QTimer(self, singleShot=True, interval=_MESSAGE_DURATION_MS)
        self._message_timer.timeout.connect(self.clear_message)
        session.status_message.connect(self._show_message)
        session.save_controller.status_changed.connect(self._show_save_status)
        for signal in (session.document.opened, session.document.image_changed):
            signal.connect(lambda: self._show_scale(session.document.image))
        self._show_scale(None)

    def show_hint(self, hint: str) -> None:
        self._hint = hint
        if not self._message_timer.isActive():
            self.message_label.setText(hint)

    def _show_message(self, text: str) -> None:
        """Show `text` in place of the hint for a few seconds, or until the next gesture."""
        if not text:
            self.clear_message()
            return
        set_role(self.message_label, "warning")
        self.message_label.setText(text)
        self._message_timer.start()

    def clear_message(self) -> None:
        self._message_timer.stop()
        set_role(self.message_label, "muted")
        self.message_label.setText(self._hint)

    def _show_scale(self, image: Image | None) -> None:
        notes = image.presentation.notes if image else {}
        self.display_notes.setText(" · ".join(notes))
        self.display_notes.setToolTip(format_tooltip("\n\n".join(notes.values())))
        self.scale_label.setText(_format_scale(image) if image else "")
        calibration_hint = "To set one, draw a line of known length with Caliper (M), then press K."
        source = image.calibration.source if image else ""
        is_uncalibrated = image is not None and image.mm_per_pixel is None
        self.scale_label.setToolTip(
            format_tooltip(f"Scale: {source}. {calibration_hint if is_uncalibrated else ''}")
        )

    def _show_save_status(self, status: SaveStatus) -> None:
        self.save_label.setText(_SAVE_STATE_LABELS[status.state])
        self.save_label.setToolTip(format_tooltip(status.message))
        set_role(self.save_label, "warning" if status.state in ("failed", "elsewhere") else "muted")


def _format_scale(image: Image) -> str:
    if image.mm_per_pixel is None:
        return "Scale differs by region" if image.calibration.regions else "No scale: sizes in px"
    x, y = (f"{size:.3g}" for size in image.mm_per_pixel)
    return f"{x if x == y else f'{x} × {y}'} mm/px ({image.calibration.source})"
