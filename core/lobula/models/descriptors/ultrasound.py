"""Orientation, margin, echo pattern and posterior features of a mass on ultrasound."""

import math

from lobula.features.patch import TISSUE_MEDIAN, LesionBox, find_scan_field
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.descriptors.classifier import (
    DescriptorModel,
    FeatureValues,
    build_suggestion,
    format_evidence,
    get_most_probable_label,
)
from lobula.models.encoder import Float32Array
from lobula.models.results import Suggestion

ABSENT, PRESENT = "absent", "present"
MARGIN_TERMS = {
    f"margin_{term}": term for term in ("indistinct", "angular", "microlobulated", "spiculated")
}
LEARNED_DESCRIPTORS = ("margin", *MARGIN_TERMS, "echo_pattern", "posterior", "echogenic_rind")
_FINDING_NAMES = {
    **{name: f"{term} margins" for name, term in MARGIN_TERMS.items()},
    "echogenic_rind": "an echogenic rind",
}

# The typical change of the depth-to-width ratio when a mass is redrawn.
_RATIO_UNCERTAINTY = 0.04
# A smaller difference of normalised grey levels is not visible.
_MIN_VISIBLE_CONTRAST = 0.05
# The minimum depth of scan below a mass, in lesion radii.
_MIN_POSTERIOR_MARGIN = 0.4


def suggest_orientation(geometry: Geometry, shape: Suggestion) -> Suggestion:
    """Suggest the orientation by the BI-RADS definition, with the skin along the top.

    A round mass is not parallel.
    """
    dw_ratio = geometry.features["dw_ratio"]
    wider_probability = (1 - math.tanh(math.log(dw_ratio) / _RATIO_UNCERTAINTY / 2)) / 2
    parallel_probability = wider_probability
    reason = f"{'Wider than tall' if dw_ratio < 1 else 'At least as tall as wide'}: "
    reason += f"its depth is {dw_ratio:.2f} of its width."
    if shape.label == "round" and dw_ratio < 1:
        parallel_probability = wider_probability * min(1 - shape.class_probabilities["round"], 0.49)
        reason = "A round mass has no long axis to lie along the skin."
    class_probabilities = {
        "not parallel": 1 - parallel_probability,
        "parallel": parallel_probability,
    }
    return build_suggestion(class_probabilities, reason, shape.model, is_rule_based=True)


def suggest_learned_descriptors(
    model: DescriptorModel,
    features: FeatureValues,
    embedding: Float32Array,
    include_posterior: bool = True,
) -> dict[str, Suggestion]:
    """Suggest each of `LEARNED_DESCRIPTORS` that `model` can classify."""
    suggestions: dict[str, Suggestion] = {}
    for name in LEARNED_DESCRIPTORS:
        classifier = model.classifiers.get(name)
        if classifier is None or (name == "posterior" and not include_posterior):
            continue
        class_probabilities = classifier.predict_probabilities(features, embedding)
        if name in MARGIN_TERMS:
            # Each term is a kind of margin that is not circumscribed, so is never more probable.
            limit = suggestions["margin"].class_probabilities["not circumscribed"]
            present = min(class_probabilities[PRESENT], limit)
            class_probabilities = {ABSENT: 1 - present, PRESENT: present}
        label = get_most_probable_label(class_probabilities)
        if name == "margin":
            contributions = classifier.compute_contributions(features, label, embedding)
            reason = format_evidence(contributions, is_regular=label == "circumscribed")
        elif name == "posterior":
            reason = _format_posterior_reason(features, label)
        elif name == "echo_pattern":
            reason = (
                f"Judged from the level and evenness of its echoes, it is most like {label} masses"
            )
        else:
            finding = _FINDING_NAMES[name]
            reason = (
                f"Its outline and rim are {'more' if label == PRESENT else 'less'} like those of "
                f"masses with {finding}"
            )
        suggestions[name] = build_suggestion(class_probabilities, f"{reason}.", model.title)
    return suggestions


def has_posterior_tissue(image: Image, geometry: Geometry) -> bool:
    box = LesionBox.from_geometry(geometry)
    rows, _ = find_scan_field(image.grey, box, box.expand(1, 0, 1))
    return rows.stop >= box.expand(0, 0, _MIN_POSTERIOR_MARGIN)[3]


def _format_posterior_reason(features: FeatureValues, label: str) -> str:
    """Return the reason for `label`, citing only a comparison that agrees with it."""
    contrast = features["posterior_contrast"]
    if label == "combined":
        return "The tissue behind is streaked with dark and bright"
    if label == "none":
        if abs(contrast) < _MIN_VISIBLE_CONTRAST:
            return "The tissue behind is about as bright as that to either side"
        shade, term = ("brighter", "enhancement") if contrast > 0 else ("darker", "shadowing")
        return f"The tissue behind is somewhat {shade} than beside it, but not enough for {term}"
    sign, shade = (1, "brighter") if label == "enhancement" else (-1, "darker")
    if sign * contrast >= _MIN_VISIBLE_CONTRAST:
        return f"The tissue behind is {shade} than that to either side"
    if sign * (features["posterior_level"] - TISSUE_MEDIAN) >= _MIN_VISIBLE_CONTRAST:
        return f"The tissue behind is {shade} than that around the mass"
    return f"The tissue behind looks more like that of masses with {label}"
