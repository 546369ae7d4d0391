import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lobula.agreement.panel import Mark
from tests.agreement.panels import SQUARE, attach_scores, compare_panel_cases, make_panel_case
from tests.agreement.shapes import make_box
from tests.statistics.test_roc import RATINGS, Y_TRUE

IS_POSITIVE = [True] * 6 + [False] * 6
PROBABILITIES = dict(
    zip(
        "ABC",
        np.random.default_rng(0).random((3, 12)) * 0.7 + np.multiply(IS_POSITIVE, 0.3),
        strict=True,
    )
)


def build_model_diagnosis_table(training_cases=(), declined=()):
    def get_score_fields(lesion, member):
        number = int(lesion.case.name)
        if (member.reader, number) in declined:
            return {"declined": "Too small."}
        return {
            "probability": PROBABILITIES[member.reader][number],
            "trained_on_image": number in training_cases,
        }

    cases = [
        make_panel_case(str(n), A=SQUARE, B=SQUARE, C=SQUARE, malignant=s)
        for n, s in enumerate(IS_POSITIVE)
    ]
    return attach_scores(compare_panel_cases(*cases), get_score_fields)["diagnosis_model"]


def test_category_auc_matches_hanley_and_mcneil():
    cases = [
        make_panel_case(
            str(n), A=Mark(SQUARE, category=str(rating + 1)), malignant=bool(is_positive)
        )
        for n, (is_positive, rating) in enumerate(zip(Y_TRUE, RATINGS, strict=True))
    ]
    row = compare_panel_cases(*cases)["diagnosis_category"]["A"]
    assert row["auc"].value == pytest.approx(0.893, abs=0.0005)
    assert np.ptp(row["auc"].interval) / 3.92 == pytest.approx(0.032, abs=0.004)
    assert (row["sensitivity"].value, row["specificity"].value) == pytest.approx((44 / 51, 45 / 58))


def test_table_reports_reader_aucs_with_mean_and_sd():
    table, expected = (
        build_model_diagnosis_table(),
        [roc_auc_score(IS_POSITIVE, PROBABILITIES[reader]) for reader in "ABC"],
    )
    assert [row["auc"].value for row in table] == pytest.approx(
        [np.mean(expected), np.std(expected, ddof=1), *expected]
    )
    assert [bool(row["auc"].general_interval) for row in table] == [True] + [False] * 4


def test_model_auc_excludes_training_images():
    full_overlap = build_model_diagnosis_table(training_cases=range(12))
    assert not full_overlap.rows
    assert "trained on these images" in full_overlap.remarks[0]
    partial_overlap = build_model_diagnosis_table(training_cases=[0, 11])
    assert partial_overlap["A"]["auc"].value == pytest.approx(
        roc_auc_score(IS_POSITIVE[1:11], PROBABILITIES["A"][1:11])
    )
    assert "Cases left out because the model was trained on them: 2." in partial_overlap.remarks


def test_unscored_outline_is_excluded_from_auc():
    assert [row["cases"] for row in build_model_diagnosis_table(declined=[("B", 0)])][2:] == [
        12,
        11,
        12,
    ]


def test_case_score_is_maximum_and_miss_is_false_negative():
    low, high = Mark(SQUARE, category="2"), Mark(make_box(50, 50, 70, 70), category="5")
    agreement = compare_panel_cases(
        make_panel_case("two lesions", A=[low, high], malignant=True),
        make_panel_case("missed", A=[], malignant=True),
        make_panel_case("excused", A=None, malignant=True),
        make_panel_case("unknown", A=high),
        make_panel_case("benign", A=low, malignant=False),
    )
    row = agreement["diagnosis_category"]["A"]
    assert (row["cases"], row["sensitivity"].value, row["auc"].value) == (3, 0.5, 0.5)
    assert not agreement["diagnosis_probability"].rows


def test_auc_is_undefined_for_single_class():
    row = compare_panel_cases(make_panel_case("a", A=Mark(SQUARE, category="5"), malignant=True))[
        "diagnosis_category"
    ]["A"]
    assert "both benign and malignant" in row["auc"].why
