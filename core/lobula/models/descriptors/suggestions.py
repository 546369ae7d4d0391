"""All BI-RADS suggestions for one outlined mass."""

from lobula.features.grey import GREY_FEATURES, compute_grey_features
from lobula.features.shape import SHAPE_FEATURES, compute_shape_features
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.lexicon import DEFAULT_EDITION, Edition, Modality
from lobula.models.descriptors.classifier import (
    FeatureValues,
    add_training_overlap_warning,
    load_bundled_descriptors,
)
from lobula.models.descriptors.shape import (
    IRREGULAR_BY_OUTLINE,
    IRREGULAR_ON_ULTRASOUND,
    suggest_shape,
)
from lobula.models.descriptors.shape_rules import evaluate_shape_rules
from lobula.models.descriptors.ultrasound import (
    has_posterior_tissue,
    suggest_learned_descriptors,
    suggest_orientation,
)
from lobula.models.lesion_tokens import encode_crop, encode_lesion
from lobula.models.mammography.descriptors import suggest_for_mammogram
from lobula.models.mammography.input_validation import get_mammogram_rejection_reason
from lobula.models.results import Result, Suggestion


def suggest_descriptors(
    image: Image,
    geometry: Geometry,
    modality: Modality,
    edition: Edition = DEFAULT_EDITION,
    cached_features: FeatureValues | None = None,
) -> Result:
    """Return a result with only the suggestions. `cached_features` may hold the features."""
    if modality != "ultrasound":
        is_declined = get_mammogram_rejection_reason(image, geometry) is not None
        shape, descriptors, image_shape = suggest_for_mammogram(
            geometry, edition, None if is_declined else image
        )
        return Result(shape=shape, descriptors=descriptors, image_shape=image_shape)
    model, rules = load_bundled_descriptors(), evaluate_shape_rules(geometry)
    features = {**geometry.features, **(cached_features or {})}
    if not features.keys() >= set(SHAPE_FEATURES):
        features |= compute_shape_features(geometry)
    if not features.keys() >= set(GREY_FEATURES):
        features |= compute_grey_features(image, geometry)
    shape = suggest_shape(model, IRREGULAR_ON_ULTRASOUND, features, rules, edition)
    embedding = encode_lesion(image, geometry, encode_crop).embedding
    learned = suggest_learned_descriptors(
        model, features, embedding, has_posterior_tissue(image, geometry)
    )
    has_training_overlap = model.was_trained_on(image)
    learned = {
        name: add_training_overlap_warning(learned_suggestion, has_training_overlap)
        for name, learned_suggestion in learned.items()
    }
    descriptors = {"orientation": suggest_orientation(geometry, shape), **learned}
    return Result(
        shape=add_training_overlap_warning(shape, has_training_overlap), descriptors=descriptors
    )


def suggest_from_outline(
    geometry: Geometry, modality: Modality, edition: Edition = DEFAULT_EDITION
) -> tuple[Suggestion, dict[str, Suggestion]]:
    """Suggest the shape and the descriptors that need no pixels, for an image that is declined."""
    if modality != "ultrasound":
        return suggest_for_mammogram(geometry, edition)[:2]
    features = {**geometry.features, **compute_shape_features(geometry)}
    rules = evaluate_shape_rules(geometry)
    shape = suggest_shape(
        load_bundled_descriptors(), IRREGULAR_BY_OUTLINE, features, rules, edition
    )
    return shape, {"orientation": suggest_orientation(geometry, shape)}
