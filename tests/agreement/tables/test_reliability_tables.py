import numpy as np
import pytest

from lobula.agreement.tables.reliability_tables import compute_bland_altman
from tests.agreement.panels import SQUARE, attach_scores, compare_panel_cases, make_panel_case
from tests.agreement.shapes import make_box
from tests.statistics.test_icc import RATINGS, compute_anova_icc


def compare_areas(table, names="ABCD", **options):
    outlines = [[make_box(0, 0, 10, area / 10) for area in row] for row in table]
    cases = [
        make_panel_case(str(n), **dict(zip(names, row, strict=False)))
        for n, row in enumerate(outlines)
    ]
    return compare_panel_cases(*cases, **options)


@pytest.mark.parametrize(("same_readers", "icc"), [(True, 0.2898), (False, 0.1657)])
def test_icc_matches_shrout_and_fleiss_example(same_readers, icc):
    row = compare_areas(100 + RATINGS, same_readers=same_readers)["features"]["area"]
    assert row["icc"].value == pytest.approx(icc, abs=1e-4)
    assert (row["error"].value, row["limit"]) == pytest.approx((6.264**0.5, 6.937), abs=0.002)
    assert bool(row["icc"].general_interval) == same_readers


def test_bland_altman_compares_readers_and_rounds():
    comparison = compare_areas(100 + RATINGS, ["A", "B", "C", "A2"]).comparison
    a, b, c, second_round = RATINGS.T
    for selected_readers, differences in {
        ("A", "B"): a - b,
        ("C", None): c - (a + b) / 2,
        ("A", "A"): a - second_round,
    }.items():
        result = compute_bland_altman(comparison, "area", *selected_readers)
        assert result.differences == pytest.approx(differences)
        upper = differences.mean() + 1.96 * differences.std(ddof=1)
        assert result.limits[2].value == pytest.approx(upper)
    assert compute_bland_altman(comparison, "area", "C").means == pytest.approx(
        100 + (a + b + c) / 3
    )
    assert (
        compute_bland_altman(
            compare_areas(100 + RATINGS[:, :2]).comparison, "area"
        ).difference_label
        == "A − B"
    )


def test_intra_reader_icc_uses_only_same_reader_rounds():
    repeatable_areas = np.column_stack([RATINGS[:, 0], RATINGS[:, 1], RATINGS[:, 0]]) + 100
    row = compare_areas(repeatable_areas, ["A", "B", "A2"])["features"]["area"]
    assert row["icc_within"].value == pytest.approx(1)
    assert row["icc"].value < 0.2


def test_table_reports_constant_feature_and_unscored_outlines():
    def get_score_fields(lesion, member):
        declined = {"declined": "Too small."} if lesion.case.name == "0" else {"probability": 0.3}
        return {"features": {"nspd": 0}, **declined}

    unscored = compare_panel_cases(*(make_panel_case(str(n), A=SQUARE, B=SQUARE) for n in range(6)))
    table = attach_scores(unscored, get_score_fields)["features"]
    assert "never varies" in table["nspd"]["icc"].why
    assert table["probability"]["lesions"] == 5
    assert "Outlines without a probability: 2. Too small." in table.remarks


def test_intra_reader_icc_uses_every_round():
    result = compare_areas(100 + RATINGS, ["A", "A2", "A3"])
    assert result["features"]["area"]["icc_within"].value == pytest.approx(
        compute_anova_icc(RATINGS[:, :3])
    )
    assert len(result["pairs_within"].rows) == 2 * len(RATINGS)
