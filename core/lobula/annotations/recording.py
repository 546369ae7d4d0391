"""Pure edits of a lesion's findings: choosing terms, accepting suggestions, setting a category."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lobula.annotations.categories import CATEGORY_DEFINITIONS
from lobula.annotations.readings import Findings
from lobula.lexicon import DESCRIPTORS, NOT_CIRCUMSCRIBED, Descriptor


def toggle_term(
    findings: Findings, descriptor: Descriptor, term: str, suggested_terms: Sequence[str] = ()
) -> Findings:
    """Return `findings` without `term` if it is recorded, else with it and nothing against it."""
    recorded_terms = descriptor.get_terms(findings)
    terms = [other for other in recorded_terms if other != term]
    if term not in recorded_terms:
        terms = [*(other for other in terms if descriptor.are_compatible((other, term))), term]
    order = {name: index for index, name in enumerate(descriptor.terms)}
    terms.sort(key=lambda name: order.get(name, len(order)))
    return descriptor.with_terms(findings, terms, is_accepted=set(terms) == set(suggested_terms))


def accept_terms(findings: Findings, suggested_terms: Mapping[str, Sequence[str]]) -> Findings:
    """Return `findings` with each descriptor's `suggested_terms`, unless the reader chose one."""
    for name, terms in suggested_terms.items():
        descriptor = DESCRIPTORS[name]
        if not descriptor.get_terms(findings) or descriptor.stored_key in findings.accepted:
            findings = descriptor.with_terms(findings, terms, is_accepted=True)
    return findings


def set_category(findings: Findings, category: str | None, recommend: bool = True) -> Findings:
    """Return `findings` with `category` and, if `recommend`, its usual recommendation.

    A recommendation that is not the previous category's usual one is the reader's own, and is kept.
    """
    descriptor = DESCRIPTORS["recommendation"]
    is_default = descriptor.get_terms(findings) in ((), _get_recommendation(findings.category))
    if recommend and is_default:
        findings = descriptor.with_terms(findings, _get_recommendation(category))
    return replace(findings, category=category)


def _get_recommendation(category: str | None) -> tuple[str, ...]:
    definition = CATEGORY_DEFINITIONS.get(category or "")
    return (definition.recommendation,) if definition else ()


def matches_suggestion(name: str, recorded_terms: tuple[str, ...], suggested: str) -> bool:
    """Return whether `recorded_terms` agree with the `suggested` term of descriptor `name`.

    Every margin except "circumscribed" matches "not circumscribed".
    """
    if name == "margin" and NOT_CIRCUMSCRIBED in (suggested, *recorded_terms):
        return (recorded_terms == ("circumscribed",)) == (suggested == "circumscribed")
    return suggested in recorded_terms
