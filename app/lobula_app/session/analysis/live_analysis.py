"""Analysis of the selected outline, updated while it is edited."""

import gc
import time
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal

import lobula
from lobula.annotations.readings import Suggestions
from lobula.geometry.editing import inscribe_ellipse
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.image import Image
from lobula.lexicon import DEFAULT_EDITION, DESCRIPTORS, Edition
from lobula.models.applicability import SkipReason, get_skip_reason
from lobula_app.session.document import Document
from lobula_app.widgets.curves import initialize_qt_classes
from lobula_app.widgets.tasks import LatestWorker, run_in_time_slices

# At run time these are imported after the first image is painted, to shorten the launch.
if TYPE_CHECKING:
    from lobula.analysis import SelectedModel
    from lobula.beamlets.outline import OutlinePartition
    from lobula.geometry.measure import Geometry
    from lobula.models.results import Explanation, Result

# The probability range costs several predictions, so it is debounced.
_EXPLANATION_DELAY_MS = 120
# Throttles predictions during a drag: values that change faster are not legible.
_PREDICTION_INTERVAL_SECONDS = 0.15
_DRAG_IDLE_MS = 60
# During a drag the outline is painted first, and measured after every other frame at 60 Hz.
_MEASUREMENT_INTERVAL_MS = 25
_PAINT_TIMEOUT_MS = 200  # A hidden window is never painted.


@dataclass(frozen=True)
class _AnalysisContext:
    """The inputs other than the outline. While they are equal, a stale result stays dimmed."""

    image: Image
    lesion_id: str
    is_scored: bool
    model: "SelectedModel | None"
    edition: Edition


class LiveAnalysis(QObject):
    """Measures the newest outline on the GUI thread, and runs the models for it on a worker."""

    measured = Signal()
    predicted = Signal()

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.model: SelectedModel | None = None
        self.geometry: Geometry | None = None
        self.geometry_error = ""  # why the outline has no geometry
        self.result: Result | None = None
        self.explanation: Explanation | None = None
        self._outline: Outline | None = None
        self._context: _AnalysisContext | None = None
        self._partitions: dict[float, OutlinePartition] = {}
        self._has_started_loading = self._is_ready = self._has_draft = False
        self._loader, self._predictor, self._explainer = (LatestWorker(self) for _ in range(3))
        self._explanation_timer = QTimer(self, singleShot=True, interval=_EXPLANATION_DELAY_MS)
        self._explanation_timer.timeout.connect(self._request_explanation)
        self._last_prediction_time = 0.0
        self._drag_idle_timer = QTimer(self, singleShot=True, interval=_DRAG_IDLE_MS)
        self._drag_idle_timer.timeout.connect(self._request_prediction)
        self._last_measurement_time = 0.0
        self._measurement_timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._measurement_timer.timeout.connect(self._on_measurement_due)
        self._is_awaiting_paint = False
        document.opened.connect(self._on_case_opened)
        document.changing.connect(self._on_draft_changed)
        document.changed.connect(self._update_analysis)

    @property
    def is_current(self) -> bool:
        """Whether `result` belongs to the finished outline on screen."""
        if self.result is None or self._document.draft is not None:
            return False
        return self.geometry is not None and self._result_geometry is self.geometry

    @property
    def is_breast_mass(self) -> bool:
        """Whether the outline is closed and the models apply to it."""
        context = self._context
        return bool(context and context.is_scored and get_skip_reason(context.image) is None)

    def get_partition(self, level: int | None = None) -> "OutlinePartition":
        """Return the geometry's BD-RDP at coarseness index `level`; None is the features' own."""
        assert self.geometry
        beamlets = lobula.beamlets.outline
        coarseness = (
            beamlets.DEFAULT_COARSENESS if level is None else beamlets.COARSENESS_LEVELS[level]
        )
        if coarseness not in self._partitions:
            self._partitions[coarseness] = beamlets.partition_outline(self.geometry, coarseness)
        return self._partitions[coarseness]

    def stop(self) -> None:
        self._measurement_timer.stop()
        self._explanation_timer.stop()
        self._drag_idle_timer.stop()
        for worker in (self._loader, self._predictor, self._explainer):
            worker.close()

    def set_model(self, model: "SelectedModel | None") -> None:
        self.model = model
        self._update_analysis()

    def _on_geometry_loaded(self, _: None) -> None:
        self._is_ready = True
        self._update_analysis()
        if self.geometry is None:
            self._predictor.submit(_load_models, lambda _: None)

    def _on_case_opened(self) -> None:
        """Let the new image and its outlines reach the screen before they are measured."""
        self._is_awaiting_paint = True
        self._measurement_timer.start(_PAINT_TIMEOUT_MS)

    def _on_measurement_due(self) -> None:
        self._is_awaiting_paint = False
        self._update_analysis()

    def _on_draft_changed(self) -> None:
        if self._document.draft is None:
            self._update_analysis()
        elif not self._measurement_timer.isActive():
            self._measurement_timer.start(_PAINT_TIMEOUT_MS)
            if not self._has_draft:
                self.predicted.emit()  # The result is no longer current.

    def _update_analysis(self) -> None:
        outline, context = self._get_outline_and_context()
        if context != self._context:
            self._predictor.cancel_pending_requests()
            self.result = None
        elif outline is self._outline:
            return
        had_draft, self._has_draft = self._has_draft, self._document.draft is not None
        self._outline, self._context = outline, context
        self._last_measurement_time = time.monotonic()
        self._explainer.cancel_pending_requests()
        self._explanation_timer.stop()
        self._drag_idle_timer.stop()
        self.geometry, self.geometry_error, self.explanation = None, "", None
        self._partitions = {}
        if outline is not None and context is not None:
            self._measure_outline(outline, context)
        if self.geometry is None:
            self._predictor.cancel_pending_requests()
            self.result = None
        self.measured.emit()
        if not (had_draft and self.result and self._document.draft):
            self.predicted.emit()

    @property
    def is_scored(self) -> bool:
        """Whether the selected outline gets a result. It is True while the models still load."""
        return not self._is_ready or bool(self._context and self._context.is_scored)

    def _get_outline_and_context(self) -> tuple[Outline | None, _AnalysisContext | None]:
        document = self._document
        draft, lesion = document.draft, document.lesion
        is_ready = self._is_ready and not self._is_awaiting_paint
        if not (is_ready and document.image and document.permissions.model):
            return None, None
        if draft and draft.is_new:
            lesion = None
        skip_reason = get_skip_reason(document.image, is_mass=lesion is None or lesion.is_mass)
        # An outline that is not yet closed is not scored.
        is_closed = draft is None or draft.is_closed
        context = _AnalysisContext(
            document.image,
            lesion.id if lesion else "",
            # The panel words the other reasons itself; it takes this one from the result.
            is_closed and skip_reason in (None, SkipReason.NOT_BREAST),
            self.model,
            document.reading.edition if document.reading else DEFAULT_EDITION,
        )
        return draft.outline if draft else document.outline, context

    def _measure_outline(self, outline: Outline, context: _AnalysisContext) -> None:
        try:
            self.geometry = lobula.measure(outline, context.image.pixel_aspect)
        except OutlineError as error:
            self.geometry_error = str(error)
            return
        if context.is_scored and self._document.draft is None:
            self._request_prediction()
        elif context.is_scored:
            self._drag_idle_timer.start()

    def on_frame_painted(self) -> None:
        """Start background work after painting, because workers compete with it for the GIL."""
        if not self._has_started_loading and self._document.image:
            self._has_started_loading = True
            load_geometry = partial(
                self._loader.submit, _warm_up_geometry, self._on_geometry_loaded
            )
            run_in_time_slices(self, initialize_qt_classes(), load_geometry)
        now = time.monotonic()
        is_measurement_due = 1000 * (now - self._last_measurement_time) > _MEASUREMENT_INTERVAL_MS
        is_prediction_due = now - self._last_prediction_time > _PREDICTION_INTERVAL_SECONDS
        if self._measurement_timer.isActive():
            # The delay of 1 ms lets the frame reach the screen first.
            self._measurement_timer.start(1 if is_measurement_due else _MEASUREMENT_INTERVAL_MS)
            if is_measurement_due:
                return
        if self._drag_idle_timer.isActive() and is_prediction_due:
            self._request_prediction()

    def _request_prediction(self) -> None:
        assert self.geometry and self._context
        self._drag_idle_timer.stop()
        self._last_prediction_time = time.monotonic()
        task = partial(_run_prediction, self.geometry, self._context)
        self._predictor.submit(task, partial(self._on_result, self.geometry))

    def _on_result(self, geometry: "Geometry", result: "Result") -> None:
        self._result_geometry, self.result = geometry, result
        if self.is_current:
            self._document.record_suggestions(extract_suggestions(result))
            if result.malignancy is not None:
                self._explanation_timer.start()
        self.predicted.emit()

    def _request_explanation(self) -> None:
        if self.is_current and self.result and self._context:
            task = partial(lobula.analysis.explain, self._context.image, self.result, self.model)
            self._explainer.submit(task, self._on_explanation)

    def _on_explanation(self, explanation: "Explanation") -> None:
        self.explanation = explanation
        self.predicted.emit()


def extract_suggestions(result: "Result") -> Suggestions:
    terms = {
        name: suggestion.label
        for name, suggestion in result.suggestions.items()
        if name in DESCRIPTORS
    }
    if result.malignancy is None:
        return Suggestions(result.shape.model if result.shape else "", None, terms)
    return Suggestions(result.malignancy.model, result.malignancy.probability, terms)


def _run_prediction(geometry: "Geometry", context: _AnalysisContext) -> "Result":
    return lobula.analysis.predict(
        context.image, geometry, model=context.model, edition=context.edition
    )


@cache
def _warm_up_geometry() -> None:
    import_module("lobula_app.widgets.curve_item")
    lobula.beamlets.outline.partition_outline(lobula.measure(inscribe_ellipse((0, 0, 60, 40))))
    # Garbage collection blocks the GUI thread, so exclude the imported, permanent objects.
    gc.freeze()


def _load_models() -> None:
    for load_model in lobula.models.published.BUNDLED_MALIGNANCY_MODELS.values():
        load_model()
