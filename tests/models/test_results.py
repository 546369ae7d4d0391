import pytest

from lobula.models.card import ModelCard, format_card_sections
from lobula.models.results import Explanation, Malignancy


@pytest.mark.parametrize(
    ("probability", "expected_text"),
    [(0.0, "under 5%; does not exclude cancer"), (0.05, "5%"), (0.724, "72%"), (0.999, "over 95%")],
)
def test_probability_text_never_states_certainty(probability, expected_text):
    assert Malignancy(probability, "model").probability_text == expected_text


@pytest.mark.parametrize(
    ("low", "high", "expected_text"),
    [
        (0.61, 0.8, "61–80% across redrawn outlines"),
        (0.01, 0.02, "stays under 5% across redrawn outlines"),
        (0.01, 0.2, "up to 20% across redrawn outlines"),
        (0.9, 0.99, "90% or more across redrawn outlines"),
    ],
)
def test_range_text_mentions_redrawing(low, high, expected_text):
    assert Explanation(low, high).range_text == expected_text


def test_card_sections_list_text_metrics_and_omit_empty_sections():
    metrics = {"AUC": "0.9", "table": {"kappa": [1, 2]}}
    card = ModelCard(
        "m", "1", "shape", "ultrasound", "<b>Sum</b>", figures=metrics, settings={"limits": 3}
    )
    assert format_card_sections(card) == [
        ("What it is", "<b>Sum</b>"),
        ("How well it does", "AUC: 0.9"),
        ("Limits", "For research and teaching, not a medical device."),
    ]
