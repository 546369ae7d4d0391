"""Analysis of one lesion: geometry, malignancy probability and descriptor suggestions."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
import shapely

from lobula.beamlets.outline import partition_outline
from lobula.errors import InputError
from lobula.features.patch import LesionBox, extract_patch
from lobula.features.rotation import rotate_lesion, rotate_points
from lobula.geometry.editing import is_unedited_ellipse
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.image import Image
from lobula.lexicon import DEFAULT_EDITION, Edition, Modality, validate_edition, validate_modality
from lobula.models.applicability import SkipReason, get_skip_reason
from lobula.models.card import ModelCard
from lobula.models.descriptors.suggestions import suggest_descriptors, suggest_from_outline
from lobula.models.descriptors.terms import adapt_descriptors
from lobula.models.layers import sigmoid
from lobula.models.malignancy.explanation import explain_lesion
from lobula.models.malignancy.input_classifier import load_input_classifier
from lobula.models.malignancy.input_validation import get_rejection_reason
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.mammography.input_validation import get_mammogram_rejection_reason
from lobula.models.published import BUNDLED_MALIGNANCY_MODELS, open_model
from lobula.models.results import EvidenceMap, Explanation, Malignancy, Result, Suggestion, logit

__all__ = ["analyze", "combine_views", "explain"]


class ShapeModel(Protocol):
    """A shape classifier that can be selected in place of the default one."""

    @property
    def card(self) -> ModelCard: ...

    def suggest(self, image: Image, geometry: Geometry) -> Suggestion: ...


SelectedModel = MalignancyModel | ShapeModel


def analyze(
    image: Image,
    outline: Outline,
    modality: Modality | None = None,
    model: SelectedModel | str | PathLike[str] | None = None,
    edition: Edition = DEFAULT_EDITION,
    age: float | None = None,
) -> Result:
    """Measure and score one lesion.

    If `outline.frame` is set and `image` is multiframe, that frame is used. An outline that cannot
    be measured raises nothing: `Result.declined` gives the reason.

    Parameters
    ----------
    image : Image
        The image that contains the lesion.
    outline : Outline
        The lesion's boundary, in pixels.
    modality : {"ultrasound", "mammography", "other"}, optional
        Defaults to `image.modality`. If neither is set, only geometry is computed.
    model : MalignancyModel or ShapeModel, optional
        Replaces the bundled model for its own task. See `lobula.models.published.open_model`.
    edition : {"v2025", "fifth"}
        The BI-RADS edition whose shape terms are suggested.
    age : float, optional
        The patient's age in years. Defaults to `image.age`; without either, the image alone
        decides. `Malignancy.age` says whether it was used.

    Returns
    -------
    Result
        The geometry, the contour and beamlet features, the malignancy probability (0 to 1) and the
        descriptor suggestions.

    Raises
    ------
    InputError
        If `modality` is not one of the values above, or `age` is not from 1 to 120.
    """
    return analyze_lesion(
        image.with_age(age), outline, True, modality, resolve_model(model), edition
    )


def analyze_lesion(
    image: Image,
    outline: Outline,
    is_mass: bool,
    modality: Modality | None = None,
    model: SelectedModel | None = None,
    edition: Edition = DEFAULT_EDITION,
) -> Result:
    """Measure a finding of any kind, and score it unless `get_skip_reason` gives a reason."""
    validate_modality(modality)
    validate_edition(edition)
    if outline.frame is not None and image.frames > 1:
        image = image.at_frame(outline.frame)
    try:
        geometry = measure(outline, image.pixel_aspect)
    except OutlineError as error:
        result = Result(modality=modality or image.modality)
        return result.with_skip_reason(SkipReason.INVALID_OUTLINE, error=error)
    result = predict(image, geometry, modality, model, edition, is_mass)
    if result.geometry is None:
        return result
    return replace(result, features={**result.features, **partition_outline(geometry).features})


def predict(
    image: Image,
    geometry: Geometry,
    modality: Modality | None = None,
    model: SelectedModel | None = None,
    edition: Edition = DEFAULT_EDITION,
    is_mass: bool = True,
) -> Result:
    """Score a measured outline. Unlike `analyze`, this adds no beamlet features to the result.

    `modality` defaults to `image.modality`. `model` replaces the bundled model for its own task.
    """
    validate_edition(edition)
    declared_modality, modality = modality, image.with_modality(modality).modality
    if not _intersects_image(image, geometry.outline):
        return Result(modality=modality).with_skip_reason(SkipReason.OFF_THE_IMAGE)
    result = Result(geometry, geometry.features, modality)
    if skip_reason := get_skip_reason(image, declared_modality, is_mass):
        return result.with_skip_reason(
            skip_reason, header=image.modality, declared=declared_modality
        )
    assert modality is not None  # `get_skip_reason` rejects an unknown modality
    result = _score_lesion(image, result, model, edition)
    is_ellipse = is_unedited_ellipse(geometry.outline)
    if is_ellipse and result.malignancy:
        result = replace(result, malignancy=replace(result.malignancy, is_unedited_ellipse=True))
    # On a mammogram the margin is read from the image alone.
    return adapt_descriptors(result, edition, is_ellipse and modality == "ultrasound")


def _score_lesion(
    image: Image, result: Result, model: SelectedModel | None, edition: Edition
) -> Result:
    """Add the probability and the suggestions to `result`, which has geometry and a modality."""
    assert result.geometry and result.modality
    modality, source_image = result.modality, image
    rotation = _get_rotation(image, modality)
    image, geometry = rotate_lesion(image, result.geometry, rotation)
    result = replace(result, features=geometry.features)
    malignancy_model, features = get_malignancy_model(model, modality), None
    assert malignancy_model  # Both modalities that are scored have a bundled model.
    if (card := malignancy_model.card).modality != modality:
        result = result.with_skip_reason(
            SkipReason.OTHER_MODALITY, title=card.title, modality=card.modality
        )
    else:
        if malignancy_model.reads_mammogram_pixels:
            patch, rejection_reason = None, get_mammogram_rejection_reason(image, geometry)
        else:
            patch = extract_patch(image.grey, LesionBox.from_geometry(geometry))
            rejection_reason = get_rejection_reason(image, geometry, patch, modality)
        if rejection_reason:
            shape, descriptors = suggest_from_outline(geometry, modality, edition)
            shape = _suggest_selected_shape(model, image, geometry, modality) or shape
            if rejection_reason is SkipReason.SIDEWAYS:  # The orientation assumes a level skin.
                del descriptors["orientation"]
            degrees = load_input_classifier().find_rotation(image, geometry, rejection_reason)
            suggested_rotation = None if degrees is None else (rotation + degrees) % 360
            return replace(
                result, shape=shape, descriptors=descriptors, suggested_rotation=suggested_rotation
            ).with_skip_reason(rejection_reason)
        malignancy = malignancy_model.estimate_malignancy(image, geometry, patch)
        if image is not source_image and card.was_trained_on(source_image):
            malignancy = replace(malignancy, trained_on_image=True)
        result = replace(result, malignancy=malignancy)
        features = malignancy.prediction.features if malignancy.prediction else None

    suggested = suggest_descriptors(image, geometry, modality, edition, features)
    selected_shape = _suggest_selected_shape(model, image, geometry, modality)
    return replace(
        result,
        shape=selected_shape or suggested.shape,
        descriptors=suggested.descriptors,
        image_shape=suggested.image_shape,
    )


def _suggest_selected_shape(
    model: SelectedModel | None, image: Image, geometry: Geometry, modality: Modality
) -> Suggestion | None:
    """Return the suggestion of `model`, if it is a shape model for `modality`."""
    if model and not isinstance(model, MalignancyModel) and model.card.modality == modality:
        return model.suggest(image, geometry)
    return None


def explain(
    image: Image, result: Result, model: SelectedModel | str | PathLike[str] | None = None
) -> Explanation:
    """Return the probability range, the reasons and the evidence map for `result`.

    `image` and `model` must be those that produced `result`.
    """
    malignancy_model = get_malignancy_model(resolve_model(model), result.modality)
    if result.geometry is None or result.malignancy is None or malignancy_model is None:
        raise InputError(f"There is no probability to explain. {result.declined or ''}".strip())
    if (frame := result.geometry.outline.frame) is not None and image.frames > 1:
        image = image.at_frame(frame)
    rotation = _get_rotation(image, result.modality)
    upright, geometry = rotate_lesion(
        image.with_age(result.malignancy.age), result.geometry, rotation
    )
    terms = {name: suggestion.label for name, suggestion in result.suggestions.items()}
    explanation = explain_lesion(
        upright, geometry, malignancy_model, result.malignancy.prediction, terms
    )
    if not (rotation and explanation.evidence):
        return explanation
    corners = rotate_points(
        np.reshape(explanation.evidence.bounds, (2, 2)), upright.shape, -rotation
    )
    x0, y0, x1, y1 = np.sort(corners, axis=0).ravel().tolist()
    values = np.rot90(explanation.evidence.values, -rotation // 90)
    return replace(explanation, evidence=EvidenceMap(values, (x0, y0, x1, y1)))


def _get_rotation(image: Image, modality: Modality | None) -> int:
    return image.rotation if modality == "ultrasound" else 0


def combine_views(results: Iterable[Result]) -> Malignancy | None:
    """Combine several views of one lesion by the mean of their log odds.

    The views are strongly correlated, so a sum would overstate the evidence. Declined views are
    excluded; `Malignancy.view_count` is the number included.
    """
    views = [result.malignancy for result in results if result.malignancy]
    if not views:
        return None
    if len({view.model for view in views}) > 1:
        raise InputError("Views can be combined only if one model scored them all.")
    probability = float(sigmoid(logit([view.probability for view in views]).mean()))
    rates = filter(None, (view.observed_rate for view in views))
    return Malignancy(
        probability,
        views[0].model,
        trained_on_image=any(view.trained_on_image for view in views),
        is_illustration=any(view.is_illustration for view in views),
        is_unedited_ellipse=any(view.is_unedited_ellipse for view in views),
        view_count=len(views),
        age=next((view.age for view in views if view.age), None),
        observed_rate=next((rate for rate in rates if rate.low <= probability <= rate.high), None),
        prevalence_note=views[0].prevalence_note,
    )


def combine_explanation(
    explanation: Explanation, view: Malignancy, combined: Malignancy
) -> Explanation:
    """Return one view's `explanation` with the range that `combined` has if that view is redrawn.

    `view` is that view's estimate, and `combined` the result of `combine_views` that includes it.
    """
    changes = logit([explanation.low, explanation.high]) - logit(view.probability)
    low, high = sigmoid(logit(combined.probability) + changes / combined.view_count).tolist()
    return replace(explanation, low=low, high=high)


def resolve_model(model: SelectedModel | str | PathLike[str] | None) -> SelectedModel | None:
    """Load a model given by name or path, once in each process. Return any other unchanged."""
    if not isinstance(model, str | PathLike):
        return model
    path = Path(model)
    file_signature = (path.resolve(), path.stat().st_mtime_ns) if path.is_file() else None
    return _load_model(str(path), file_signature)


@lru_cache(maxsize=2)
def _load_model(name: str, file_signature: object) -> SelectedModel:
    return open_model(name)


def get_malignancy_model(
    model: SelectedModel | None, modality: Modality | None
) -> MalignancyModel | None:
    """Return `model` if it predicts malignancy, else the bundled one for `modality`, if any."""
    if isinstance(model, MalignancyModel):
        return model
    load_bundled_model = BUNDLED_MALIGNANCY_MODELS.get(modality) if modality else None
    return load_bundled_model() if load_bundled_model else None


def _intersects_image(image: Image, outline: Outline) -> bool:
    rows, columns = image.shape
    return bool(shapely.polygons(outline.points).intersects(shapely.box(0, 0, columns, rows)))
