"""Joining, splitting, measuring and comparing lesions."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobula.annotations.readings import Caliper, CommittedError, EditSession, Findings, Link
from lobula.errors import InputError
from lobula.io.calibration import Calibration, Region
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.lesions.calipers import create_depth_caliper, format_caliper, get_next_label
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from lobula.lesions.editing import (
    create_delineations,
    find_join_candidate,
    join_lesions,
    set_findings,
    set_prior,
    split_view,
)
from lobula.lesions.examinations import group_patients
from lobula.study.storage.reading_format import encode_reading, parse_reading
from lobula.study.storage.records import decode_record
from tests.lesions.factories import CURRENT_DATE, PRIOR_DATE, Worklist, make_ellipse_mm


def make_two_views(first=None, second=None):
    worklist = Worklist()
    worklist.add_image("first", make_ellipse_mm(12, 7), **first or {})
    worklist.add_image("second", make_ellipse_mm(15, 8), **second or {})
    return worklist


def join_two_views(first=None, second=None):
    worklist = make_two_views(first, second)
    worklist.apply(join_lesions(*worklist.lesions))
    return worklist


def test_joined_views_give_three_dimensions_and_an_ellipsoid_volume():
    (lesion,) = join_two_views().lesions
    dimensions = measure_lesion(lesion)
    assert dimensions.text == "15.0 × 12.0 × 8.0 mm"
    assert dimensions.volume_mm3 == pytest.approx(4 / 3 * math.pi * 7.5 * 6 * 4, rel=1e-3)
    assert dimensions.volume_text == "0.75 cm³"


@pytest.mark.parametrize(
    ("first", "second", "has_width"),
    [
        ("Radial", "anti-radial", True),
        ("CC", "MLO", True),
        ("radial", "", True),
        ("radial", "RAD", False),
        ("MLO", "ML", False),
        ("radial", "transverse", False),
    ],
)
def test_width_needs_an_orthogonal_view(first, second, has_width):
    (lesion,) = join_two_views({"view": first}, {"view": second}).lesions
    assert (measure_lesion(lesion).width_mm is not None) is has_width


def test_view_without_a_scale_gives_no_dimension_until_the_reader_calibrates_it():
    worklist = join_two_views(second={"mm_per_pixel": None})
    assert measure_lesion(worklist.lesions[0]).text == "12.0 × 7.0 mm"
    worklist.readings["second"] = replace(worklist.readings["second"], mm_per_pixel=(0.2, 0.2))
    assert measure_lesion(worklist.lesions[0]).text == "30.0 × 12.0 × 16.0 mm"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"patient": "other"}, "different patients"),
        ({"patient": ""}, "may be of different patients"),
        ({"exam_date": PRIOR_DATE}, "one date"),
        ({"side": "right"}, "different breasts"),
        ({"side": "right", "findings": Findings(side="left")}, "headers say"),
        ({"modality": "mammography"}, "modalities"),
        ({"findings": Findings(kind="lymph node")}, "kinds of finding"),
    ],
)
def test_views_that_cannot_be_one_lesion_are_rejected(second, message):
    lesions = make_two_views({"side": "left", "modality": "ultrasound"}, second).lesions
    assert find_join_candidate(lesions[1], lesions) is None
    with pytest.raises(InputError, match=message):
        join_lesions(*lesions)


def test_join_candidate_must_be_unambiguous():
    worklist = make_two_views()
    first, second = lesions = worklist.lesions
    assert find_join_candidate(second, lesions) is first
    worklist.add_image("first", make_ellipse_mm(12, 7), make_ellipse_mm(3, 3, centre=(50, 50)))
    assert find_join_candidate(worklist.lesions[2], worklist.lesions) is None


def test_joining_fills_gaps_and_keeps_conflicting_terms_until_they_are_edited():
    first = Findings(shape="oval", clock=2, category="3", note="One")
    second = Findings(shape="irregular", category="4B", note="Two", descriptors={"x": ("y",)})
    worklist = join_two_views({"findings": first}, {"findings": second})
    (lesion,) = worklist.lesions
    expected = replace(second, shape="oval", clock=2, note="One\nTwo")
    assert (lesion.findings, set(lesion.conflicts)) == (expected, {"shape", "category"})
    assert [view.findings.shape for view in lesion.views] == ["oval", "irregular"]
    edited = replace(expected, shape="round", category=None, descriptors={})
    worklist.apply(set_findings(lesion, edited))
    assert [view.findings for view in worklist.lesions[0].views] == [edited, edited]


def test_mutual_link_of_format_1_is_a_lesion_and_a_one_sided_link_is_not():
    worklist = make_two_views()
    first, second = (lesion.views[0] for lesion in worklist.lesions)
    worklist.replace_delineations("first", [replace(first.delineation, link=second.address)])
    assert len(worklist.lesions) == 2
    worklist.replace_delineations("second", [replace(second.delineation, link=first.address)])
    (lesion,) = worklist.lesions
    worklist.apply(split_view(lesion, second.address))
    assert len(worklist.lesions) == 2


def test_committed_reading_cannot_be_joined():
    worklist = make_two_views()
    worklist.readings["first"] = worklist.readings["first"].commit()
    with pytest.raises(CommittedError):
        worklist.apply(join_lesions(*worklist.lesions))


def test_prior_is_compared_and_never_pooled():
    worklist = join_two_views()
    worklist.add_image("prior", make_ellipse_mm(12, 30 / 4), exam_date=PRIOR_DATE)
    current, prior = worklist.lesions
    with pytest.raises(InputError, match="must be earlier"):
        set_prior(prior, current)
    worklist.apply(set_prior(current, prior))
    current, prior = worklist.lesions
    assert (len(current.views), current.prior.views, prior.prior) == (2, prior.views, None)
    change = compare_with_prior(current)
    assert (change.interval_days, change.text) == (184, "Length +3.0 mm (+25%) in 6 months")
    worklist.apply(set_prior(current, None))
    assert worklist.lesions[0].prior is None


def test_undated_prior_cannot_be_joined():
    worklist = make_two_views(*[{"exam_date": None, "patient": ""}] * 2)
    worklist.apply(set_prior(*worklist.lesions))
    assert compare_with_prior(worklist.lesions[0]).text == "Length −3.0 mm (−20%) since the prior"
    with pytest.raises(InputError, match="only compared"):
        join_lesions(*worklist.lesions)


def test_declared_lesion_joins_one_date_and_compares_with_the_latest_earlier_one():
    worklist = make_two_views({"lesion": "1"}, {"lesion": "1"})
    worklist.add_image("old", make_ellipse_mm(5, 4), lesion="1", exam_date=PRIOR_DATE.replace(2020))
    worklist.add_image("prior", make_ellipse_mm(10, 4), lesion="1", exam_date=PRIOR_DATE)
    changes = [compare_with_prior(lesion) for lesion in worklist.lesions]
    assert [change and round(change.length_change_percent) for change in changes] == [50, None, 100]
    worklist.apply(set_prior(worklist.lesions[0], None))
    assert (len(worklist.lesions), worklist.lesions[0].prior) == (3, None)


def test_frames_of_a_segmentation_are_one_lesion_and_one_key_view():
    outlines = [make_ellipse_mm(size, 4, frame) for frame, size in enumerate((6, 9, 7))]
    outlines += [make_ellipse_mm(3, 2, frame, centre=(40, 40)) for frame in (1, 2)]
    worklist = Worklist()
    worklist.add_image("cine")
    worklist.replace_delineations("cine", create_delineations(outlines, "imported"))
    large, small = worklist.lesions
    assert (len(large.views), len(small.views)) == (3, 2)
    assert [view.outline.frame for view in large.key_views] == [1]
    assert measure_lesion(large).text == "9.0 × 4.0 mm"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.integers(0, 3)), max_size=8))
def test_any_joins_and_splits_match_a_partition_of_sets(steps):
    worklist, names = Worklist(), "abcd"
    for name in names:
        worklist.add_image(name, make_ellipse_mm(5, 4))
    expected = {name: {name} for name in names}
    for is_join, first_index, second_index in steps:
        by_name = {view.case.name: item for item in worklist.lesions for view in item.views}
        first, second = names[first_index], names[second_index]
        if is_join and second not in expected[first]:
            worklist.apply(join_lesions(by_name[first], by_name[second]))
            union = expected[first] | expected[second]
            expected |= dict.fromkeys(union, union)
        elif not is_join and len(expected[first]) > 1:
            view = by_name[first].get_view(worklist.cases[first].id)
            worklist.apply(split_view(by_name[first], view.address))
            expected[first].remove(first)
            expected[first] = {first}
    actual = {frozenset(view.case.name for view in item.views) for item in worklist.lesions}
    assert actual == set(map(frozenset, expected.values()))


def test_patients_hold_examinations_newest_first():
    cases = [
        Case("1", patient="p", exam_date=PRIOR_DATE),
        Case("2"),
        Case("3", patient="p", exam_date=CURRENT_DATE),
        Case("4", patient="p", exam_date=CURRENT_DATE),
        Case("5"),
    ]
    tree = [
        [[case.id for case in examination.cases] for examination in patient.examinations]
        for patient in group_patients(cases)
    ]
    assert tree == [[["3", "4"], ["1"]], [["2"]], [["5"]]]


@pytest.mark.parametrize(
    ("rotation", "expected"), [(0, "7.0 mm"), (90, "12.0 mm"), (180, "10.0 mm"), (270, "13.0 mm")]
)
def test_depth_runs_from_the_edge_of_the_scan_region(rotation, expected):
    calibration = Calibration("test", None, (Region((20, 50, 370, 280), (0.1, 0.1)),))
    image = Image.from_array(np.zeros((300, 400), np.uint8))
    image = replace(image, calibration=calibration, rotation=rotation)
    caliper = create_depth_caliper(image, make_ellipse_mm(10, 6))
    assert format_caliper(caliper, calibration) == expected


def test_calipers_use_each_axis_scale_and_get_unused_labels():
    caliper = Caliper((0, 0), (30, 20), "A")
    assert format_caliper(caliper, Calibration("test", (0.1, 0.2))) == "5.0 mm"
    assert format_caliper(caliper, Calibration("none"), pixel_aspect=2) == "50 px"
    assert get_next_label([caliper, replace(caliper, label="C")]) == "B"


@pytest.mark.parametrize(
    ("reading_fields", "delineation_fields", "expected_version"),
    [
        ({}, {}, 1),
        ({"calipers": (Caliper((0, 0), (3, 4), "Å"),)}, {}, 2),
        ({}, {"lesion_id": "1" * 16, "joined_cases": ("2" * 16,)}, 2),
        ({}, {"prior": Link("1" * 16, "2" * 16)}, 2),
        ({}, {"findings": Findings(descriptors={"vascularity": ("absent",)})}, 2),
    ],
)
def test_reading_is_version_2_only_if_version_1_would_drop_work(
    reading_fields, delineation_fields, expected_version
):
    reading = make_two_views().readings["first"]
    reading = replace(
        reading,
        lesions=(replace(reading.lesions[0], **delineation_fields),),
        history=(EditSession("1" * 16, 1),),
        saved=datetime.now(UTC),
        **reading_fields,
    )
    data = encode_reading(reading)
    assert json.loads(data)["version"] == expected_version
    assert decode_record(data, "reading", parse_reading, "test") == reading
