"""Reading a lesion's side and descriptors from a manifest's columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from lobula.annotations.readings import Findings
from lobula.io.tables.table_reader import is_missing_value, normalize_heading
from lobula.lexicon import DESCRIPTORS, Descriptor

_SIDES = {"left": "left", "l": "left", "lt": "left", "right": "right", "r": "right", "rt": "right"}


def find_cell(cells: Mapping[str, str], headings: Iterable[str]) -> str:
    """Return the cell under the first of `headings` that is present, however it is spelled."""
    by_key = {_get_heading_key(heading): cell for heading, cell in cells.items()}
    return next((by_key[key] for key in map(_get_heading_key, headings) if key in by_key), "")


def parse_findings(findings: Findings, cells: Mapping[str, str]) -> tuple[Findings, list[str]]:
    """Return `findings` with the side and descriptors in `cells`, and what was left out."""
    warnings: list[str] = []
    if not cells:
        return findings, warnings
    side = _SIDES.get(normalize_heading(find_cell(cells, ("side", "laterality"))))
    findings = replace(findings, side=side)
    by_key = {_get_heading_key(heading): cell for heading, cell in cells.items()}
    for descriptor in DESCRIPTORS.values():
        keys = _get_descriptor_keys(descriptor)
        if not (text := next((by_key[key] for key in keys if key in by_key), "")):
            continue
        terms, title = descriptor.parse_terms(text), descriptor.title.lower()
        if not descriptor.are_compatible(terms):
            warnings.append(f"left out its contradictory {title}, {', '.join(terms)!r}.")
            continue
        findings = descriptor.with_terms(findings, terms) if terms else findings
        parts = map(str.strip, re.split("[,;]", text) if descriptor.is_multiple else [text])
        warnings += [
            f"left out its {title} {part!r}, which is not a BI-RADS term."
            for part in parts
            if not (descriptor.parse_terms(part) or is_missing_value(part))
            and normalize_heading(part) != "not_applicable"
        ]
    return findings, warnings


def is_descriptor_heading(heading: str) -> bool:
    return any(_get_heading_key(heading) in _get_descriptor_keys(d) for d in DESCRIPTORS.values())


def _get_descriptor_keys(descriptor: Descriptor) -> list[str]:
    return list(map(_get_heading_key, (descriptor.name, descriptor.title, descriptor.stored_key)))


@lru_cache(maxsize=1024)
def _get_heading_key(heading: str) -> str:
    return normalize_heading(heading).replace("_", "")
