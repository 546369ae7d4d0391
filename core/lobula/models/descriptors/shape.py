"""The BI-RADS shape of an outlined mass.

A classifier gives the probability of "irregular". The axis ratio and fixed rules divide the
remainder among the other shapes.
"""

from lobula.lexicon import Edition
from lobula.models.descriptors.classifier import (
    Classifier,
    DescriptorModel,
    FeatureValues,
    build_suggestion,
    format_evidence,
    get_most_probable_label,
)
from lobula.models.descriptors.shape_rules import RuleScores
from lobula.models.results import Suggestion

IRREGULAR_ON_ULTRASOUND = "irregular_on_ultrasound"
IRREGULAR_BY_OUTLINE = "irregular_by_outline"  # independent of orientation and pixels
ROUND = "round"

# No rule is certain: a radiologist may see something in the image that the outline leaves out.
RULE_CONFIDENCE = 0.92


def suggest_shape(
    model: DescriptorModel,
    classifier_name: str,
    features: FeatureValues,
    rules: RuleScores,
    edition: Edition,
) -> Suggestion:
    """Suggest a shape; `classifier_name` selects the classifier of regular versus irregular."""
    classifier = model.classifiers[classifier_name]
    learned_probability = classifier.predict_probabilities(features)["irregular"]
    irregular = learned_probability * (
        1 - RULE_CONFIDENCE * max(rules.elliptical, rules.lobed * rules.gentle)
    )
    irregular = max(irregular, RULE_CONFIDENCE * rules.jagged)
    lobulated = (1 - irregular) * RULE_CONFIDENCE * rules.lobed
    roundness = model.classifiers[ROUND].predict_probabilities(features)["round"]
    class_probabilities = {
        "round": (1 - irregular - lobulated) * roundness,
        "oval": (1 - irregular - lobulated) * (1 - roundness),
        "lobulated": lobulated,
        "irregular": irregular,
    }
    if edition == "fifth":
        class_probabilities["oval"] += class_probabilities.pop("lobulated")
    label = get_most_probable_label(class_probabilities)
    ratio_text = f"its long axis is {features['ls_ratio']:.1f} times its short one"
    is_rule_based = True
    if label == "irregular" and irregular > learned_probability:
        reason = f"The outline is {features['enc']:.1f} times as long as its ellipse."
    elif label == "irregular":
        reason, is_rule_based = _format_irregular_reason(classifier, features, rules), False
    elif label == "lobulated":
        reason = f"An oval or round mass with {rules.lobe_count} gentle undulations."
    elif label == "oval" and edition == "fifth" and rules.lobed > 0.5:
        reason = (
            f"It has {rules.lobe_count} gentle undulations, which the fifth edition counts as oval."
        )
    elif learned_probability > 0.5:
        reason = f"The outline is nearly an ellipse, and {ratio_text}."
    else:
        evidence = format_evidence(
            classifier.compute_contributions(features, "regular"), is_regular=True
        )
        reason, is_rule_based = f"{evidence}; {ratio_text}.", label == "round"
    return build_suggestion(class_probabilities, reason, model.title, is_rule_based)


def _format_irregular_reason(
    classifier: Classifier, features: FeatureValues, rules: RuleScores
) -> str:
    evidence = format_evidence(
        classifier.compute_contributions(features, "irregular"), is_regular=False
    )
    return f"{evidence}; it strays {rules.misfit:.0%} from an ellipse."
