"""The one probability of a selected lesion that has several views."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

import lobula
from lobula.io.image import Image
from lobula.lesions.grouping import Lesion
from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.document import Document
from lobula_app.session.lesion_model import LesionModel
from lobula_app.session.navigation.hanging import Hanging
from lobula_app.widgets.tasks import LatestWorker

if TYPE_CHECKING:
    from lobula.analysis import SelectedModel
    from lobula.reports.assessment import LesionAssessment


class LesionAnalysis(QObject):
    """`assessment` is None for a lesion with one view, and while `is_pending` or `error` is set."""

    changed = Signal()

    def __init__(
        self,
        document: Document,
        hanging: Hanging,
        lesions: LesionModel,
        live_analysis: LiveAnalysis,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._document, self._hanging = document, hanging
        self._lesions, self._live_analysis = lesions, live_analysis
        self.assessment: LesionAssessment | None = None
        self.is_pending = False
        self.error = ""
        self._inputs: Hashable = None
        self._is_submitted = False
        self._worker = LatestWorker(self)
        for signal in (lesions.changed, document.changing, live_analysis.predicted):
            signal.connect(self._update)

    def stop(self) -> None:
        self._worker.close()

    def _update(self) -> None:
        lesion, draft = self._lesions.selected, self._document.draft
        is_combined = (
            lesion is not None and len(lesion.views) > 1 and self._document.permissions.model
        )
        if lesion is None or not is_combined or (draft and draft.is_new):
            self._set_inputs(None)
            return
        if draft:
            self._set_inputs("editing")
            return
        images = {
            hung.opened_case.case.id: self._hanging.get_image(hung)
            for hung in self._hanging.hung_images
        }
        view_inputs = tuple(
            (view.address, view.outline, view.is_mass, _get_model_inputs(images.get(view.case.id)))
            for view in lesion.key_views
        )
        model = self._live_analysis.model
        self._set_inputs((view_inputs, id(model)))
        # The active view's own result comes first: both would compete for the processor.
        if not self._is_submitted and self._live_analysis.is_current:
            self._is_submitted = True
            self._worker.submit(
                partial(_assess_lesion, lesion, images, model),
                self._finish,
                partial(self._finish, None),
            )

    def _set_inputs(self, inputs: Hashable) -> None:
        if inputs != self._inputs:
            self._worker.cancel_pending_requests()
            self._inputs, self._is_submitted = inputs, False
            self.assessment, self.is_pending, self.error = None, inputs is not None, ""
            self.changed.emit()

    def _finish(self, assessment: "LesionAssessment | None", error: str = "") -> None:
        self.assessment, self.is_pending, self.error = assessment, False, error
        self.changed.emit()


def _get_model_inputs(image: Image | None) -> Hashable:
    return image and (
        image.modality,
        image.is_breast,
        image.mm_per_pixel,
        image.age,
        image.rotation,
    )


def _assess_lesion(
    lesion: Lesion, images: dict[str, Image], model: "SelectedModel | None"
) -> "LesionAssessment":
    views = tuple(
        view.with_image(images[view.case.id]) if view.case.id in images else view
        for view in lesion.key_views
    )
    return lobula.reports.assessment.assess_lesion(replace(lesion, views=views), model)
