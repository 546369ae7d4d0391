"""The BI-RADS shape and margin of a mass on a mammogram."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lobula.features.body import compute_body_features, measure_widest_notch_gap
from lobula.features.shape import compute_shape_features
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.lexicon import DESCRIPTORS, NOT_CIRCUMSCRIBED, Edition
from lobula.models.archive import Model
from lobula.models.descriptors.classifier import (
    Classifier,
    FeatureValues,
    add_training_overlap_warning,
    build_suggestion,
    get_most_probable_label,
    load_bundled_descriptors,
)
from lobula.models.descriptors.shape import ROUND, RULE_CONFIDENCE
from lobula.models.descriptors.shape_rules import RuleScores, evaluate_shape_rules
from lobula.models.mammography.model import compute_head_outputs, load_mammogram_model
from lobula.models.mammography.network import ROUND_OR_OVAL
from lobula.models.results import Suggestion

# The classifiers in the model file. The card's settings give each one's inputs and classes.
SHAPE, OUTLINE_SHAPE, IMAGE_SHAPE, MARGIN = "shape", "outline_shape", "image_shape", "margin"
# Obscured, indistinct and microlobulated margins, which the model cannot tell apart. The term is
# not in the mammography lexicon, so it is never suggested.
OTHER_MARGIN = NOT_CIRCUMSCRIBED

# A star has deep notches in every direction. A spiculated oval shows its body between them.
_STAR_GAP_DEGREES = (50, 70)
_BODY_TEXTS = {
    ROUND_OR_OVAL: "is close to an ellipse",
    "lobulated": "has a few broad lobes",
    "irregular": "is neither oval nor evenly lobed",
}


def get_classifier(model: Model, name: str) -> Classifier:
    entry = model.card.settings[name]
    return Classifier(tuple(entry["inputs"]), tuple(entry["classes"]), model.networks[name])


def suggest_for_mammogram(
    geometry: Geometry, edition: Edition, image: Image | None = None
) -> tuple[Suggestion, dict[str, Suggestion], Suggestion | None]:
    """Return the shape, the other descriptors and the image's own shape.

    Without `image`, as when input validation has declined it, only the outline is read.
    """
    model = load_mammogram_model()
    features = {
        **geometry.features,
        **compute_shape_features(geometry),
        **compute_body_features(geometry),
    }
    if image is None:
        return suggest_mass_shape(model, geometry, features, False, edition), {}, None
    features |= compute_head_outputs(model, image, geometry)
    add_warning = partial(
        add_training_overlap_warning, trained_on_image=model.card.was_trained_on(image)
    )
    margin = _suggest_margin(model, features)
    return (
        add_warning(suggest_mass_shape(model, geometry, features, True, edition)),
        {MARGIN: add_warning(margin)} if margin else {},
        add_warning(_suggest_image_shape(model, features, edition)),
    )


def suggest_mass_shape(
    model: Model, geometry: Geometry, features: FeatureValues, uses_image: bool, edition: Edition
) -> Suggestion:
    """Suggest the shape of the mass's body, which leaves spicules to the margin.

    `features` holds the shape and body features, and the head's outputs if `uses_image`. A textbook
    outline is named by rule, whatever the image shows.
    """
    from_outline = get_classifier(model, OUTLINE_SHAPE).predict_probabilities(features)
    learned = (
        get_classifier(model, SHAPE).predict_probabilities(features) if uses_image else from_outline
    )
    rules = evaluate_shape_rules(geometry)
    rule_scores = _compute_rule_scores(geometry, rules)
    probabilities = _apply_rules(learned, rule_scores)
    label = get_most_probable_label(probabilities)
    is_rule_based = rule_scores[label] > 0.5
    if is_rule_based and label == "lobulated":
        reason = f"An oval or round mass with {rules.lobe_count} gentle undulations"
    elif is_rule_based and label == "irregular":
        reason = "The outline has deep notches all the way round"
    elif is_rule_based:
        reason = f"The outline {_BODY_TEXTS[label]}"
    elif label == get_most_probable_label(from_outline):
        reason = f"Without its spicules, the outline {_BODY_TEXTS[label]}"
    else:
        reason = f"Judged with the image, the mass {_BODY_TEXTS[label]}"
    if label == ROUND_OR_OVAL:
        reason += f"; its long axis is {features['ls_ratio']:.1f} times its short one"
    elif label == "lobulated" and edition == "fifth":
        reason += ", which the fifth edition counts as oval"
    roundness = (
        load_bundled_descriptors().classifiers[ROUND].predict_probabilities(features)["round"]
    )
    probabilities |= _split_round_and_oval(probabilities, roundness)
    return build_suggestion(
        _convert_shapes(probabilities, edition), f"{reason}.", model.card.title, is_rule_based
    )


def _suggest_image_shape(model: Model, outputs: FeatureValues, edition: Edition) -> Suggestion:
    """Suggest the shape from the head's `outputs` alone. The outline only positions the crop."""
    probabilities = get_classifier(model, IMAGE_SHAPE).predict_probabilities(outputs)
    reason = model.card.settings[IMAGE_SHAPE]["reason"]
    return build_suggestion(_convert_shapes(probabilities, edition), reason, model.card.title)


def _suggest_margin(model: Model, outputs: FeatureValues) -> Suggestion | None:
    """Suggest "circumscribed" or "spiculated"; None if another margin is more probable."""
    if MARGIN not in model.networks:
        return None
    probabilities = get_classifier(model, MARGIN).predict_probabilities(outputs)
    suggestion = build_suggestion(
        probabilities, model.card.settings[MARGIN]["reason"], model.card.title
    )
    return None if suggestion.label == OTHER_MARGIN else suggestion


def _compute_rule_scores(geometry: Geometry, rules: RuleScores) -> dict[str, float]:
    """Return, from 0 to 1, how clearly the outline is each class's textbook figure.

    A later entry overrides an earlier one.
    """
    return {
        "irregular": float(
            np.interp(measure_widest_notch_gap(geometry), _STAR_GAP_DEGREES, (1, 0))
        ),
        "lobulated": rules.lobed * rules.gentle,
        ROUND_OR_OVAL: rules.elliptical,
    }


def _apply_rules(
    probabilities: Mapping[str, float], rule_scores: Mapping[str, float]
) -> dict[str, float]:
    result = dict(probabilities)
    for label, score in rule_scores.items():
        weight = RULE_CONFIDENCE * score
        result = {
            name: (1 - weight) * value + weight * (name == label) for name, value in result.items()
        }
    return result


def _split_round_and_oval(probabilities: Mapping[str, float], roundness: float) -> dict[str, float]:
    """Divide `ROUND_OR_OVAL`. If it is the most probable class, one of its terms remains so."""
    total = probabilities[ROUND_OR_OVAL]
    lead = total - max(probabilities["lobulated"], probabilities["irregular"])
    smaller = total * min(roundness, 1 - roundness)
    if lead > 0:
        smaller = min(smaller, 0.9 * lead)
    round_probability = total - smaller if roundness > 0.5 else smaller
    return {"round": round_probability, "oval": total - round_probability}


def _convert_shapes(probabilities: Mapping[str, float], edition: Edition) -> dict[str, float]:
    descriptor = DESCRIPTORS["shape"]
    converted = dict.fromkeys(descriptor.get_offered_terms(None, edition), 0.0)
    for term in descriptor.terms:
        converted[descriptor.convert_term(term, edition)] += probabilities[term]
    return converted
