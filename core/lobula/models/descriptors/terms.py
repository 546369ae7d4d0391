"""Conversion of the models' suggestions into the terms that a reader can record."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from lobula.lexicon import DESCRIPTORS, NOT_CIRCUMSCRIBED, Descriptor, Edition
from lobula.models.descriptors.classifier import build_suggestion
from lobula.models.results import Result, Suggestion

_PRESENT = "present"


def adapt_descriptors(result: Result, edition: Edition, is_ellipse: bool) -> Result:
    """Return `result` with `edition`'s terms, and without margin suggestions if `is_ellipse`."""
    descriptors = {
        name: _convert_suggestion(DESCRIPTORS[name], suggestion, edition)
        if name in DESCRIPTORS
        else suggestion
        for name, suggestion in result.descriptors.items()
        if not (is_ellipse and name.startswith("margin"))
        and (name not in DESCRIPTORS or DESCRIPTORS[name].edition in (None, edition))
    }
    return replace(result, descriptors=descriptors)


def _convert_suggestion(
    descriptor: Descriptor, suggestion: Suggestion, edition: Edition
) -> Suggestion:
    probabilities: dict[str, float] = defaultdict(float)
    for term, probability in suggestion.class_probabilities.items():
        probabilities[descriptor.convert_term(term, edition)] += probability
    if probabilities == suggestion.class_probabilities:
        return suggestion
    converted = build_suggestion(
        probabilities, suggestion.reason, suggestion.model, suggestion.is_rule_based
    )
    converted = replace(converted, trained_on_image=suggestion.trained_on_image)
    label = descriptor.convert_term(suggestion.label, edition)
    if converted.label != label:
        return replace(converted, reason=f"The {edition} lexicon merges terms into this one.")
    return replace(converted, reason=suggestion.reason.replace(suggestion.label, label))


def get_suggested_terms(result: Result) -> dict[str, dict[str, Suggestion]]:
    """Return, by descriptor, each suggested term with the suggestion that it comes from.

    A descriptor that takes several terms can have a yes-or-no suggestion for each, named
    "<descriptor>_<term>". Those refine a margin that is not circumscribed.
    """
    suggestions = result.suggestions
    if result.shape and result.image_shape:
        reason = f"{result.shape.reason} The image alone suggests {result.image_shape.label}."
        suggestions["shape"] = replace(result.shape, reason=reason)
    suggested_terms = {}
    for name, descriptor in DESCRIPTORS.items():
        if suggestion := suggestions.get(name):
            refinements = _get_refinements(descriptor, suggestions)
            is_refined = refinements and suggestion.label == NOT_CIRCUMSCRIBED
            suggested_terms[name] = refinements if is_refined else {suggestion.label: suggestion}
    return suggested_terms


def _get_refinements(
    descriptor: Descriptor, suggestions: Mapping[str, Suggestion]
) -> dict[str, Suggestion]:
    return {
        term: replace(
            suggestion,
            label=term,
            class_probabilities={term: suggestion.class_probabilities[_PRESENT]},
        )
        for term in descriptor.terms
        if (suggestion := suggestions.get(f"{descriptor.name}_{term}"))
        and suggestion.label == _PRESENT
    }
