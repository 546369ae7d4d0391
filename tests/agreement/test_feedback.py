from dataclasses import replace

import numpy as np
import pytest

from lobula.agreement.feedback import compute_feedback
from lobula.annotations.readings import Delineation, Findings, Reading
from lobula.io.cases import Case
from lobula.study.cases import Reference
from tests.study.factories import ANN, make_box

CASE = Case("0" * 16, (), mm_per_pixel=(0.1, 0.1))
SQUARE, DISTANT_BOX = make_box(100, 100, 200, 200), make_box(300, 300, 340, 340)


def compute_outline_feedback(reader_outlines, reference_outlines, answer=None, case=CASE):
    reading = Reading(case.id, ANN, lesions=tuple(map(Delineation, reader_outlines)), answer=answer)
    return compute_feedback(case, reading, Reference(tuple(map(Delineation, reference_outlines))))


def test_outline_within_tolerance_has_no_deviations():
    result = compute_outline_feedback([make_box(102, 100, 202, 200)], [SQUARE])
    assert result.score == pytest.approx(0.98)
    assert result.get_frame_deviations(0) == []


def test_feedback_reports_deviation_location_and_distance():
    bulge = [(100, 100), (200, 100), (200, 130), (230, 150), (200, 170), (200, 200), (100, 200)]
    spicule = [(100, 100), (145, 100), (150, 80), (155, 100), (200, 100), (200, 200), (100, 200)]
    result = compute_outline_feedback([SQUARE.with_points(bulge)], [SQUARE.with_points(spicule)])
    assert result.score == pytest.approx(2 * 10_000 / (10_600 + 10_100))
    took_in, left_out = result.get_frame_deviations(0)
    assert (took_in.kind, took_in.location) == ("took in", "right")
    assert (left_out.kind, left_out.location) == ("left out", "top")
    assert (took_in.distance, left_out.distance) == pytest.approx((3, 2), abs=0.06)
    assert np.allclose(took_in.max_distance_segment, [(230, 150), (200, 150)], atol=0.6)
    assert (took_in.path[:, 0] > 200).all()
    assert result.sentences[1] == "At the right you took in up to 3.0 mm too much."


def test_distances_use_pixel_aspect_and_px_without_scale():
    case = replace(CASE, mm_per_pixel=None, pixel_aspect=2.0)
    (comparison,) = compute_outline_feedback(
        [make_box(100, 100, 200, 220)], [SQUARE], case=case
    ).comparisons
    assert (comparison.unit, comparison.deviations[0].distance) == ("px", pytest.approx(40))


def test_uniformly_oversized_outline_is_one_deviation():
    (deviation,) = compute_outline_feedback(
        [make_box(80, 80, 220, 220)], [SQUARE]
    ).get_frame_deviations(0)
    assert deviation.location == "all round"


@pytest.mark.parametrize(
    ("reader_outlines", "reference_outlines", "answer", "score", "missed", "extra"),
    [
        ([SQUARE], [SQUARE, DISTANT_BOX], None, 0.5, 1, 0),
        ([SQUARE, DISTANT_BOX], [SQUARE], None, 0.5, 0, 1),
        ([DISTANT_BOX], [SQUARE], None, 0, 1, 1),
        ([make_box(100, 100, 200, 200, frame=3)], [SQUARE], None, 0, 1, 1),
        ([], [SQUARE], "no lesion", 0, 1, 0),
        ([], [], "no lesion", 1, 0, 0),
        ([], [SQUARE], "cannot assess", None, 0, 0),
    ],
)
def test_missed_and_extra_lesions_count_as_zero(
    reader_outlines, reference_outlines, answer, score, missed, extra
):
    result = compute_outline_feedback(reader_outlines, reference_outlines, answer)
    assert (result.score, len(result.missed), len(result.extra)) == (score, missed, extra)


@pytest.mark.parametrize("reader_outlines", [[SQUARE], [SQUARE, DISTANT_BOX]])
def test_non_mass_reference_finding_is_optional(reader_outlines):
    reference = Reference(
        (Delineation(SQUARE), Delineation(DISTANT_BOX, findings=Findings(kind="other")))
    )
    reading = Reading(CASE.id, ANN, lesions=tuple(map(Delineation, reader_outlines)))
    assert compute_feedback(CASE, reading, reference).score == 1


def test_feedback_without_reference_outline_has_only_diagnosis():
    result = compute_feedback(
        CASE, Reading(CASE.id, ANN, answer="no lesion"), Reference(None, True)
    )
    assert result.score is None
    assert result.sentences[-1] == "Recorded diagnosis: malignant."
