from datetime import date

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lobula.agreement.panel import Mark, PanelCase, Response
from lobula.statistics.mrmc import analyze_mrmc
from tests.agreement.panels import SQUARE, compare_panel_cases

Y_TRUE = np.arange(20) % 2 == 0
SCORES = np.random.default_rng(0).uniform(0, 0.7, (2, 3, 20)) + np.multiply.outer(
    [[0.1], [0.3]], Y_TRUE
)


def compare_aided(get_round, case_count=20):
    """`get_round(aided, reader)` returns the round of that reading."""
    cases = [
        PanelCase(
            str(case),
            [
                Response(
                    "ABC"[reader],
                    [Mark(SQUARE, probability=SCORES[aided, reader, case])],
                    round := get_round(aided, reader),
                    aided=bool(aided),
                    read_on=date(2026, round, 1),
                )
                for aided, reader in np.ndindex(2, 3)
            ],
            malignant=bool(Y_TRUE[case]),
        )
        for case in range(case_count)
    ]
    return compare_panel_cases(*cases)


@pytest.mark.parametrize(
    ("get_round", "washout_days"),
    [
        (lambda aided, reader: 1, 0),
        (lambda aided, reader: 1 + aided, 31),
        (lambda aided, reader: 1 + (aided + reader) % 2, 31),
    ],
    ids=["sequential", "aided second round", "crossover"],
)
def test_every_design_pairs_unaided_with_aided_readings(get_round, washout_days):
    agreement = compare_aided(get_round)
    expected = analyze_mrmc(SCORES, Y_TRUE).difference
    row = agreement["mrmc"]["probability_difference"]
    assert row["value"].interval == pytest.approx(expected.interval)
    assert row["p_value"] == pytest.approx(expected.p_value)
    reader_row = agreement["mrmc_readers"]["B"]
    assert reader_row["auc_aided"].value == pytest.approx(roc_auc_score(Y_TRUE, SCORES[1, 1]))
    # Aided readings are neither repeats nor part of the readers' own performance.
    assert not agreement["outlines_within"].rows
    unaided_auc = agreement["diagnosis_probability"]["B"]["auc"].value
    assert unaided_auc == pytest.approx(roc_auc_score(Y_TRUE, SCORES[0, 1]))
    assert agreement["washout"]["All readers"]["median_days"] == washout_days
    assert "Obuchowski" in agreement.methods
    assert f"{expected.value:.3f}" in agreement.findings[0]


def test_changed_decisions_are_counted():
    was_right, is_right = (SCORES >= 0.5) == Y_TRUE
    row = compare_aided(lambda *_: 1)["mrmc_decisions"]["All readers"]
    assert (row["better"], row["worse"], row["malignant_worse"]) == (
        (is_right & ~was_right).sum(),
        (was_right & ~is_right).sum(),
        (was_right & ~is_right & Y_TRUE).sum(),
    )
    assert row["sensitivity_aided"].counts == ((SCORES[1][:, Y_TRUE] >= 0.5).sum(), 30)


def test_small_study_has_aucs_but_no_test():
    row = compare_aided(lambda *_: 1, 6)["mrmc"]["probability_difference"]
    assert (row["value"].interval, row["p_value"]) == (None, None)
    assert "fewer than 5" in row["value"].why


def test_second_unaided_round_has_auc():
    cases = [
        PanelCase(
            str(case),
            [Response("A", [Mark(SQUARE, probability=SCORES[r, 0, case])], r + 1) for r in (0, 1)],
            malignant=bool(Y_TRUE[case]),
        )
        for case in range(20)
    ]
    row = compare_panel_cases(*cases)["diagnosis_rounds"]["A"]
    assert (row["round"], row["auc"].value) == (
        2,
        pytest.approx(roc_auc_score(Y_TRUE, SCORES[1, 0])),
    )
