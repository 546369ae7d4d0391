import json
from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from lobula import Outline
from lobula.agreement.panel import Mark, Panel, PanelCase, Response
from lobula.agreement.results import TABLE_NAMES, compare
from lobula.agreement.tables.lesion_tables import build_lesion_table, build_pairwise_table
from lobula.lexicon import CATEGORIES, SHAPES
from tests.agreement.panels import attach_scores, compare_panel_cases, make_panel_case
from tests.agreement.shapes import make_box

marks = st.builds(
    Mark,
    st.sampled_from(
        [
            make_box(0, 0, 20, 20),
            make_box(2, 3, 25, 20),
            make_box(60, 0, 80, 30),
            make_box(5, 5, 7, 7),
        ]
    ),
    st.sampled_from([None, *SHAPES]),
    st.sampled_from([None, *CATEGORIES]),
    st.sampled_from([None, 0.1, 0.9]),
)
cases = st.builds(
    lambda readers, **options: make_panel_case("a", **readers, **options),
    st.dictionaries(
        st.sampled_from(["A", "B", "C", "A2"]), st.none() | st.lists(marks, max_size=2)
    ),
    reference=st.lists(marks, max_size=1),
    malignant=st.sampled_from([None, True, False]),
    mm_per_pixel=st.sampled_from([None, (0.1, 0.2)]),
)


@pytest.mark.filterwarnings("error")
@given(st.lists(cases, max_size=7), st.booleans())
def test_every_estimate_has_value_or_reason_on_sparse_panels(panel_cases, same_readers):
    def get_score_fields(lesion, member):
        return {"probability": member.mark.outline.area / 700, "shape": "oval"}

    agreement = attach_scores(
        compare_panel_cases(*panel_cases, same_readers=same_readers), get_score_fields
    )
    for table in map(agreement.__getitem__, TABLE_NAMES):
        assert table.rows or table.empty_reason
        assert "nan" not in str(table).split()
        if "undefined" in str(table):
            assert table.remarks
        assert len(table.to_records()) == len(table)
    assert f"of {len(panel_cases)} case" in agreement.methods
    for lesion in agreement.lesions:
        assert len(build_lesion_table(lesion, agreement.comparison.scores[lesion])) >= len(
            lesion.members
        )
        assert len(build_pairwise_table(lesion)) >= len(lesion.pair_dice)


def test_lidc_statistics_match_independent_computation(data):
    nodules = json.loads((data / "LIDC-four-readers" / "nodules.json").read_text())

    def make_response(index, annotation):
        # The five-point malignancy rating is used as the category.
        return Response(
            str(index), [Mark(Outline(annotation["xy"]), category=str(annotation["malignancy"]))]
        )

    cases = [
        PanelCase(
            str(number),
            [make_response(*item) for item in enumerate(nodule["readers"])],
            nodule["patient"],
            (nodule["pixel_mm"],) * 2,
        )
        for number, nodule in enumerate(nodules)
    ]
    agreement = compare(Panel("LIDC", cases, same_readers=False))
    assert "716 readings of 179 cases of 152 patients" in agreement.summary

    regions = [
        [shapely.make_valid(shapely.Polygon(r["xy"])) for r in n["readers"]] for n in nodules
    ]
    dice = [
        2 * (a & b).area / (a.area + b.area)
        for nodule_regions in regions
        for a, b in combinations(nodule_regions, 2)
    ]
    pairs = agreement["outlines"]["dice"]
    assert (pairs["n"], pairs["mean"].value) == (1074, pytest.approx(np.mean(dice), abs=1e-4))
    # Treating the pairs as independent would roughly halve the interval.
    assert np.ptp(pairs["mean"].interval) > 1.6 * 3.92 * np.std(dice) / len(dice) ** 0.5

    areas = shapely.area(regions) * np.square([[nodule["pixel_mm"]] for nodule in nodules])
    between, within = 4 * areas.mean(axis=1).var(ddof=1), areas.var(axis=1, ddof=1).mean()
    icc = (between - within) / (between + 3 * within)
    assert agreement["features"]["area"]["icc"].value == pytest.approx(icc, abs=1e-4)

    ratings = [[annotation["malignancy"] for annotation in nodule["readers"]] for nodule in nodules]
    kappa = fleiss_kappa(aggregate_raters(ratings)[0])
    assert agreement["kappa"]["category_between"]["kappa"].value == pytest.approx(kappa)
    assert "no identity" in agreement["readers"].empty_reason
    assert "ICC(1,1)" in agreement.methods
