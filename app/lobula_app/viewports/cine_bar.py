"""The play button, frame slider and speed control of the active viewport's cine."""

import time

from PySide6.QtCore import QRectF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSlider, QToolButton, QWidget

from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.icons import load_icon
from lobula_app.widgets.messages import create_label, format_tooltip

_DEFAULT_FRAME_SECONDS = 0.04
_SPEEDS = {"¼×": 0.25, "½×": 0.5, "1×": 1.0, "2×": 2.0}
_HANDLE_RADIUS_PX = 6  # as in the theme
_SNAP_DISTANCE_PX = 4


class FrameSlider(QSlider):
    """A slider that marks `marked_frames`. A click jumps to its position, or to a nearby mark."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marked_frames: set[int] = set()
        self.setMinimumHeight(26)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Frame")

    def get_frame_position(self, frame: int) -> float:
        return _HANDLE_RADIUS_PX + frame * self._get_frame_width()

    def _get_frame_width(self) -> float:
        return (self.width() - 2 * _HANDLE_RADIUS_PX) / max(self.maximum(), 1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x = event.position().x()
        distances = {abs(self.get_frame_position(frame) - x): frame for frame in self.marked_frames}
        if distances and min(distances) <= _SNAP_DISTANCE_PX:
            self.setValue(distances[min(distances)])
        else:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.setSliderDown(True)
            self.setValue(
                round((event.position().x() - _HANDLE_RADIUS_PX) / self._get_frame_width())
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for frame in self.marked_frames:
                mark = QRectF(self.get_frame_position(frame) - 1.5, 0, 3, 6)
                painter.fillRect(mark, QColor(theme.OUTLINE))


class CineBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._document = document = session.document
        self._hanging = session.hanging
        self._play_button = QToolButton()
        self._play_button.setAccessibleName("Play or pause")
        self._play_button.setToolTip(format_tooltip("Play or pause the cine. (C)"))
        self._play_button.clicked.connect(self.toggle_playback)
        self.slider = FrameSlider()
        self.slider.valueChanged.connect(self._go_to_frame)
        self._frame_label = create_label(role="muted", wrap=False)
        self.speed_box = QComboBox()
        self.speed_box.addItems(list(_SPEEDS))
        self.speed_box.setCurrentText("1×")
        self.speed_box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.speed_box.setAccessibleName("Playback speed")
        self.speed_box.setToolTip(format_tooltip("Playback speed, relative to the recording."))
        self.speed_box.currentIndexChanged.connect(self._on_speed_changed)
        self._playback_timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._playback_timer.timeout.connect(self._advance_frame)
        row = QHBoxLayout(self)
        row.setContentsMargins(4, 3, 4, 3)
        for widget in (self._play_button, self.slider, self._frame_label, self.speed_box):
            row.addWidget(widget)
        document.opened.connect(self._reset)
        document.image_changed.connect(self._show_position)
        document.changed.connect(self._show_marks)
        document.failed.connect(self.pause)
        self._reset()

    @property
    def is_playing(self) -> bool:
        return self._playback_timer.isActive()

    def toggle_playback(self) -> None:
        if self.is_playing:
            self.pause()
        else:
            self._play()

    def _on_speed_changed(self) -> None:
        if self.is_playing:
            self._play()

    def _play(self) -> None:
        if image := self._document.image:
            speed = _SPEEDS[self.speed_box.currentText()]
            self._frame_seconds = (image.frame_seconds or _DEFAULT_FRAME_SECONDS) / speed
            self._start_time = time.monotonic() - image.frame * self._frame_seconds
            self._playback_timer.start(max(round(self._frame_seconds * 1000), 10))
            self._play_button.setIcon(load_icon("pause"))

    def pause(self) -> None:
        """Stop on the frame that is on screen."""
        self._playback_timer.stop()
        self._play_button.setIcon(load_icon("play"))
        self._document.cancel_frame_request()
        self._show_position()

    def stop(self) -> None:
        self._playback_timer.stop()

    def step_frames(self, frame_offset: int) -> None:
        self.slider.setValue(self.slider.value() + frame_offset)

    def _go_to_frame(self, frame: int) -> None:
        self._playback_timer.stop()
        self._play_button.setIcon(load_icon("play"))
        self._document.show_frame(frame)

    def _advance_frame(self) -> None:
        # Derive the frame from the elapsed time, so that dropped frames do not slow playback.
        frame = round((time.monotonic() - self._start_time) / self._frame_seconds)
        self._document.show_frame(frame % (self.slider.maximum() + 1))

    def _reset(self) -> None:
        frame_count = self._document.image.frames if self._document.image else 1
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(frame_count - 1)
        max_width = self._frame_label.fontMetrics().horizontalAdvance(
            f"Frame {frame_count} of {frame_count} "
        )
        self._frame_label.setMinimumWidth(max_width)
        # It stays visible while any viewport has a cine, so that activating one moves nothing.
        self.setVisible(any(hung.frame.frames > 1 for hung in self._hanging.hung_images))
        self.setEnabled(frame_count > 1)
        self.pause()

    def _show_marks(self) -> None:
        reading = self._document.reading
        self.slider.marked_frames = {item.frame for item in reading.lesions} if reading else set()
        self.slider.update()

    def _show_position(self) -> None:
        if image := self._document.image:
            self._frame_label.setText(f"Frame {image.frame + 1} of {image.frames}")
            if not self.slider.isSliderDown():
                with QSignalBlocker(self.slider):
                    self.slider.setValue(image.frame)
