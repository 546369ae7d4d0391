from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.sr.codedict import codes

from lobula import InputError
from lobula.annotations.categories import (
    CATEGORY_DEFINITIONS,
    find_implied_category,
    get_category_for_probability,
)
from lobula.annotations.field_rules import FieldRules
from lobula.annotations.readings import Findings
from lobula.annotations.recording import accept_terms, set_category, toggle_term
from lobula.lexicon import CATEGORIES, DESCRIPTORS, FINDING_KINDS
from lobula.reports.findings_text import format_findings

ULTRASOUND_MARGINS = "circumscribed, not circumscribed, indistinct, angular, microlobulated"


@pytest.mark.parametrize(
    ("name", "modality", "edition", "expected"),
    [
        ("shape", "mammography", "fifth", "round, oval, irregular"),
        ("shape", "ultrasound", "v2025", "round, oval, lobulated, irregular"),
        ("margin", "ultrasound", "fifth", f"{ULTRASOUND_MARGINS}, spiculated"),
        ("margin", "ultrasound", "v2025", f"{ULTRASOUND_MARGINS}, spiculated"),
        ("margin", "mammography", "v2025", "circumscribed, obscured, indistinct, spiculated"),
        (
            "margin",
            "mammography",
            "fifth",
            "circumscribed, obscured, indistinct, microlobulated, spiculated",
        ),
        ("posterior", "ultrasound", "fifth", "none, enhancement, shadowing, combined"),
        ("posterior", "ultrasound", "v2025", "none, enhancement, shadowing"),
        ("posterior", "mammography", "v2025", ""),
        ("echogenic_rind", "ultrasound", "fifth", ""),
        ("echogenic_rind", "ultrasound", "v2025", "absent, present"),
        ("density", "ultrasound", "v2025", ""),
        ("density", "mammography", "fifth", "high, equal, low, fat-containing"),
    ],
)
def test_offered_terms_follow_modality_and_edition(name, modality, edition, expected):
    assert ", ".join(DESCRIPTORS[name].get_offered_terms(modality, edition)) == expected


def test_offered_descriptors_follow_kind_of_finding():
    def get_names(modality, kind):
        return [n for n, d in DESCRIPTORS.items() if d.get_offered_terms(modality, "v2025", kind)]

    assert get_names("ultrasound", "simple cyst") == ["vascularity", "recommendation"]
    assert get_names("mammography", "calcifications") == [
        "morphology",
        "distribution",
        "recommendation",
    ]
    assert not FINDING_KINDS["non-mass lesion"].is_offered("ultrasound", "fifth")


def test_every_code_is_in_the_dicom_dictionary():
    entries = [entry for descriptor in DESCRIPTORS.values() for entry in descriptor.entries]
    for entry in (*DESCRIPTORS.values(), *entries, *FINDING_KINDS.values()):
        if entry.code:
            assert reduce(getattr, entry.code.split("."), codes).value


@given(st.data())
def test_clicked_terms_stay_compatible_and_appear_in_the_sentence(data):
    descriptor = data.draw(st.sampled_from(list(DESCRIPTORS.values())))
    findings = Findings(kind=(descriptor.kinds or ("mass",))[0])
    for term in data.draw(st.lists(st.sampled_from(descriptor.terms), max_size=5)):
        was_recorded = term in descriptor.get_terms(findings)
        findings = toggle_term(findings, descriptor, term)
        assert (term in descriptor.get_terms(findings)) != was_recorded
    terms = descriptor.get_terms(findings)
    assert descriptor.are_compatible(terms)
    assert descriptor.parse_terms(", ".join(terms).upper()) == terms
    assert descriptor.format_phrase(terms).lower() in format_findings(findings).lower()


def test_accepting_keeps_the_readers_own_terms():
    findings = toggle_term(Findings(), DESCRIPTORS["shape"], "round")
    findings = accept_terms(findings, {"shape": ["oval"], "margin": ["angular", "spiculated"]})
    assert (findings.shape, findings.margins) == ("round", ("angular", "spiculated"))
    assert findings.accepted == ("margins",)


def test_recommendation_follows_category_until_the_reader_chooses_one():
    findings = set_category(set_category(Findings(kind="simple cyst"), "3"), "2")
    assert format_findings(findings, "6 × 4 mm") == (
        "Simple cyst, measuring 6 × 4 mm. BI-RADS category 2, benign. "
        "Recommendation: routine screening."
    )
    findings = set_category(toggle_term(findings, DESCRIPTORS["recommendation"], "aspiration"), "3")
    assert findings.descriptors == {"recommendation": ("aspiration",)}


def test_category_limits_match_the_lexicon():
    probabilities = (0, 0.02, 0.021, 0.1, 0.101, 0.5, 0.501, 0.949, 0.95, 1)
    categories = " ".join(map(get_category_for_probability, probabilities))
    assert categories == "3 3 4A 4A 4B 4B 4C 4C 5 5"
    assert tuple(CATEGORY_DEFINITIONS) == CATEGORIES


@pytest.mark.parametrize(
    ("category", "probability", "expected"),
    [("3", 0.3, "4B"), ("2", 0.01, None), ("4", 0.3, None), ("4", 0.96, "5"), ("0", 0.9, None)],
)
def test_only_a_contradicting_category_is_questioned(category, probability, expected):
    assert find_implied_category(category, probability) == expected


def test_required_fields_are_missing_only_where_they_apply():
    rules = FieldRules(required=("probability", "orientation", "shape", "note"))
    findings = Findings(probability=0.0, note=" ")
    assert rules.find_missing_fields(findings, "mammography", "v2025") == ["shape", "note"]
    with pytest.raises(InputError, match="'colour'"):
        FieldRules(hidden=("colour",))
    with pytest.raises(InputError, match="both required and hidden"):
        FieldRules(("shape",), ("shape",))
