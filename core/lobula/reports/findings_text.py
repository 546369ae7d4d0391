"""Formatting a finding in BI-RADS terms, from the reader's ratings only."""

from lobula.annotations.categories import CATEGORY_DEFINITIONS
from lobula.annotations.readings import Findings
from lobula.lesions.dimensions import measure_lesion
from lobula.lesions.grouping import Lesion
from lobula.lexicon import DESCRIPTORS, get_finding_kind, join_phrases


def format_lesion_findings(lesion: Lesion) -> str:
    """Return the findings sentence of `lesion`, with its dimensions if it is calibrated."""
    dimensions = measure_lesion(lesion)
    return format_findings(lesion.findings, dimensions.text if dimensions else None)


def format_findings(findings: Findings, size_text: str | None = None) -> str:
    """Return `findings` as sentences, omitting unset ratings."""
    finding = _describe_finding(findings) + (f", measuring {size_text}" if size_text else "")
    location = format_location(findings)
    sentences = [f"{location}: {finding}" if location else finding]
    if findings.category:
        sentences.append(f"BI-RADS category {format_category(findings.category)}")
    sentences += _get_phrases(findings, "recommendation")
    return " ".join(f"{sentence[:1].upper()}{sentence[1:]}." for sentence in sentences)


def format_clock_position(clock: float) -> str:
    """Format `clock`, in hours, as "2:00" or "12:30"."""
    hours, minutes = divmod(round(clock * 60), 60)
    return f"{hours or 12}:{minutes:02}"


def format_nipple_distance(distance_mm: float) -> str:
    return f"{round(distance_mm / 10, 1):g} cm"


def format_location(findings: Findings) -> str:
    parts = [f"{findings.side} breast"] if findings.side else []
    if findings.clock is not None:
        position = format_clock_position(findings.clock)
        hours, minutes = position.split(":")
        parts.append(f"{hours} o'clock" if minutes == "00" else f"{position} position")
    if findings.nipple_distance_mm is not None:
        parts.append(f"{format_nipple_distance(findings.nipple_distance_mm)} from the nipple")
    return ", ".join(parts)


def format_category(category: str) -> str:
    definition = CATEGORY_DEFINITIONS.get(category)
    return f"{category}, {definition.name}" if definition else category


def _describe_finding(findings: Findings) -> str:
    kind = get_finding_kind(findings.kind)
    finding = f"{', '.join(_get_phrases(findings, 'adjective'))} {kind.phrase or kind.name}".strip()
    features = _get_phrases(findings, "feature")
    return f"{finding} with {join_phrases(features)}" if features else finding


def _get_phrases(findings: Findings, role: str) -> list[str]:
    """Return the phrases with `role`, omitting descriptors left from another kind of finding."""
    return [
        descriptor.format_phrase(terms)
        for descriptor in DESCRIPTORS.values()
        if descriptor.role == role
        and descriptor.applies_to_kind(findings.kind)
        and (terms := descriptor.get_terms(findings))
    ]
