import pytest

from lobula.agreement.panel import Mark
from tests.agreement.panels import SQUARE, compare_panel_cases, make_panel_case
from tests.agreement.shapes import make_box, make_ellipse

WIDE_BOX, DISTANT_BOX = make_box(0, 0, 30, 20), make_box(100, 100, 120, 120)


def get_means(table):
    return {row["statistic"]: row["mean"].value for row in table}


def test_concentric_circle_metrics_are_in_millimetres():
    circles = make_panel_case(
        "a", A=make_ellipse(0, 0, 40), B=make_ellipse(0, 0, 50), mm_per_pixel=(0.1, 0.1)
    )
    assert get_means(compare_panel_cases(circles)["outlines"]) == pytest.approx(
        {
            "dice": 32 / 41,
            "jaccard": 16 / 25,
            **dict.fromkeys(("hausdorff_mm", "hd95_mm", "mean_distance_mm", "detection"), 1),
            "consensus_dice": 32 / 41,
            "size_variation": 100 * (9 / 2**0.5) / 20.5,
        },
        rel=0.002,
    )


def test_millimetre_and_pixel_distances_are_reported_separately():
    agreement = compare_panel_cases(
        make_panel_case("a", A=SQUARE, B=WIDE_BOX, mm_per_pixel=(0.1, 0.1)),
        make_panel_case("b", A=SQUARE, B=WIDE_BOX),
    )
    means_by_statistic = get_means(agreement["outlines"])
    assert (
        means_by_statistic["hausdorff_mm"],
        means_by_statistic["hausdorff_px"],
    ) == pytest.approx((1, 10))
    assert [row["unit"] for row in agreement["pairs"]] == ["mm", "px"]


def test_misses_exclude_unread_and_unassessable_cases():
    agreement = compare_panel_cases(
        make_panel_case("all", A=SQUARE, B=SQUARE, C=[SQUARE, DISTANT_BOX]),
        make_panel_case("missed", A=SQUARE, B=WIDE_BOX, C=[]),
        make_panel_case("excused", A=SQUARE, B=None),
    )
    overall = get_means(agreement["outlines"])
    assert overall["dice"] == pytest.approx((3 + 0.8) / 4)
    assert overall["dice_with_misses"] == pytest.approx((3 + 0.8) / 8)
    assert overall["detection"] == pytest.approx(8 / 12)
    assert [(row["missed"], row["extra"]) for row in agreement["readers"]] == [
        (0, 0),
        (0, 0),
        (1, 1),
    ]
    assert [row["missed_by"] for row in agreement["lesions"]] == ["", "A; B", "C", ""]
    counts = [
        (row["no_lesion"], row["cannot_assess"], row["unread"]) for row in agreement["coverage"]
    ]
    assert counts == [(0, 0, 0), (0, 1, 0), (1, 0, 1)]
    assert (
        "8 readings of 3 cases: 6 outlined, 1 “no lesion” and 1 “cannot assess”; 1 missing"
        in agreement.summary
    )
    answers = [row["answer"] for row in agreement["readings"] if row["image"] == "excused"]
    assert answers == ["outlined", "cannot assess", "unread"]


def test_later_rounds_and_references_are_not_counted_as_readers():
    agreement = compare_panel_cases(
        make_panel_case("a", [Mark(make_box(0, 0, 10, 20))], A=SQUARE, B=SQUARE, A2=WIDE_BOX)
    )
    assert get_means(agreement["outlines"])["dice"] == 1
    assert len(agreement["pairs"]) == 1
    assert get_means(agreement["outlines_within"])["dice"] == pytest.approx(0.8)
    assert get_means(agreement["outlines_reference"])["dice"] == pytest.approx(2 / 3)
    assert agreement["readers"]["A"]["repeat_dice"].value == pytest.approx(0.8)
    assert agreement["readers"]["B"]["repeat_dice"] is None


def test_missed_reference_lesion_counts_for_every_reader():
    agreement = compare_panel_cases(make_panel_case("a", [Mark(DISTANT_BOX)], A=SQUARE, B=SQUARE))
    assert get_means(agreement["outlines_reference"]) == {"found": 0}
    assert [row["missed"] for row in agreement["readers"]] == [1, 1]


def test_non_mass_reference_finding_is_optional():
    reference = [Mark(SQUARE), Mark(DISTANT_BOX, is_mass=False)]
    agreement = compare_panel_cases(
        make_panel_case("a", reference, A=SQUARE, B=SQUARE, C=[SQUARE, DISTANT_BOX])
    )
    assert [(row["missed"], row["extra"]) for row in agreement["readers"]] == [(0, 0)] * 3
    assert get_means(agreement["outlines_reference"])["found"] == 1


def test_single_reader_false_positive_counts_as_extra():
    assert (
        compare_panel_cases(make_panel_case("a", [Mark(SQUARE)], A=[SQUARE, DISTANT_BOX]))[
            "readers"
        ]["A"]["extra"]
        == 1
    )


def test_reader_and_pair_tables_report_dice_and_area():
    agreement = compare_panel_cases(make_panel_case("a", A=SQUARE, B=SQUARE, C=WIDE_BOX))
    assert agreement["readers"]["C"]["area_percent"].value == pytest.approx(50)
    assert agreement["readers"]["C"]["consensus_dice"].value == pytest.approx(0.8)
    pairs = {
        (row["reader_a"], row["reader_b"]): row["dice"].value for row in agreement["reader_pairs"]
    }
    assert pairs == pytest.approx({("A", "B"): 1, ("A", "C"): 0.8, ("B", "C"): 0.8})


def test_cases_are_ranked_by_disagreement():
    agreement = compare_panel_cases(
        make_panel_case("same", A=SQUARE, B=SQUARE),
        make_panel_case("alone", A=SQUARE),
        make_panel_case("apart", A=SQUARE, B=DISTANT_BOX),
        make_panel_case("near", A=SQUARE, B=WIDE_BOX),
    )
    ranked = [(row["image"], row["disagreement"]) for row in agreement["cases"]]
    assert ranked == [("apart", 1), ("near", pytest.approx(0.2)), ("same", 0), ("alone", None)]
