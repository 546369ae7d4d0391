import pytest

import lobula
from lobula.analysis import explain
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.datasets.loading import load_dataset
from lobula.geometry.editing import inscribe_ellipse, pull_border, translate_outline
from lobula.models.descriptors.terms import adapt_descriptors, get_suggested_terms
from lobula.models.results import UNEDITED_ELLIPSE, Result, Suggestion

POSTERIOR = Suggestion("none", {"none": 0.4, "shadowing": 0.3, "combined": 0.3})
ECHO = Suggestion("complex cystic and solid", {"complex cystic and solid": 0.7, "anechoic": 0.3})


def test_suggestions_use_the_terms_of_the_edition():
    result = Result(descriptors={"posterior": POSTERIOR, "echo_pattern": ECHO})
    assert adapt_descriptors(result, "fifth", False) == result
    converted = adapt_descriptors(result, "v2025", False).descriptors
    assert converted["posterior"].label == "shadowing"
    assert converted["posterior"].class_probabilities == {"none": 0.4, "shadowing": 0.6}
    assert converted["echo_pattern"].label == "mixed solid and cystic"


@pytest.mark.parametrize(
    ("margin", "expected"),
    [("circumscribed", ["circumscribed"]), ("not circumscribed", ["angular"])],
)
def test_margin_terms_refine_only_a_margin_that_is_not_circumscribed(margin, expected):
    descriptors = {
        "margin": Suggestion(margin, {margin: 0.9}),
        "margin_angular": Suggestion("present", {"present": 0.6, "absent": 0.4}),
        "margin_spiculated": Suggestion("absent", {"present": 0.1, "absent": 0.9}),
    }
    assert list(get_suggested_terms(Result(descriptors=descriptors))["margin"]) == expected


def test_unedited_ellipse_gets_no_verdict_on_its_margin():
    example = generate_synthetic_lesion("irregular", 1)
    image = lobula.Image.from_array(example.pixels).with_modality("ultrasound")
    ellipse = translate_outline(inscribe_ellipse(example.outline.bounds), (1.5, 0.25))
    result = lobula.analyze(image, ellipse, "ultrasound")
    assert not any(name.startswith("margin") for name in result.descriptors)
    assert UNEDITED_ELLIPSE in result.malignancy.cautions
    texts = " ".join(reason.text for reason in explain(image, result).reasons).lower()
    assert not any(word in texts for word in ("contour", "sharp", "defined", "capsule"))
    edited = lobula.analyze(
        image, pull_border(ellipse, ellipse.points[0], (6, 0), 20), "ultrasound"
    )
    assert "margin" in edited.descriptors and not edited.malignancy.cautions


def test_reasons_agree_with_suggested_descriptors_on_real_masses(data):
    claims = {
        "Parallel orientation": ("orientation", {"parallel"}),
        "Non-parallel orientation": ("orientation", {"not parallel"}),
        "Irregular contour": ("shape", {"irregular"}),
        "Smooth, regular contour": ("shape", {"oval", "round", "lobulated"}),
        "Sharp margin": ("margin", {"circumscribed"}),
        "Poorly defined margin": ("margin", {"not circumscribed"}),
        "Posterior shadowing": ("posterior", {"shadowing"}),
        "Posterior enhancement": ("posterior", {"enhancement"}),
    }
    checked_count = 0
    for row in load_dataset(data / "BUSBRA").rows[::60]:
        image, outlines = row.load()
        result = lobula.analyze(image, outlines[0], "ultrasound")
        for reason in explain(image, result).reasons if result.malignancy else ():
            name, terms = claims.get(reason.label, ("", ()))
            if suggestion := result.suggestions.get(name):
                assert suggestion.label in terms
                checked_count += 1
    assert checked_count >= 10
