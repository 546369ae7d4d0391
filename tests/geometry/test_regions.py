import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from lobula.geometry.raster import rasterize, trace_mask
from lobula.geometry.regions import match_lesions
from lobula.geometry.ring_intersections import intersect_simple_rings
from tests.agreement.shapes import make_blob, make_box


def test_lesions_match_by_overlap_not_order():
    left, right = make_box(0, 0, 10, 10), make_box(50, 0, 70, 20)
    matches = match_lesions([[left, right], [right, left], [left], []])
    assert matches == [{0: 0, 1: 1, 2: 0}, {0: 1, 1: 0}]


def test_split_lesion_matches_its_larger_part():
    matches = match_lesions(
        [[make_box(0, 0, 30, 10)], [make_box(0, 0, 9, 10), make_box(10, 0, 30, 10)]]
    )
    assert matches == [{0: 0, 1: 1}, {1: 0}]


def test_overlap_threshold_is_relative_to_smaller_outline():
    assert len(match_lesions([[make_box(0, 0, 20, 20)], [make_box(19, 0, 39, 20)]])) == 2
    assert len(match_lesions([[make_box(0, 0, 100, 100)], [make_box(5, 5, 9, 9)]])) == 1


def test_outlines_on_different_frames_do_not_match():
    assert (
        len(match_lesions([[make_box(0, 0, 9, 9, frame=1)], [make_box(0, 0, 9, 9, frame=2)]])) == 2
    )


@settings(max_examples=8)
@given(st.integers(0, 9999))
def test_batched_intersections_match_shapely_with_shared_edges_and_any_orientation(seed):
    rng = np.random.default_rng(seed)
    blobs = [make_blob(rng, point_count=count) for count in (7, 30, 200)]
    traced = [trace_mask(rasterize(blob, (400, 400))).outlines[0] for blob in blobs]
    boxes = [
        make_box(*corner, *corner + rng.integers(1, 5, 2) * 20)
        for corner in rng.integers(8, size=(4, 2)) * 20
    ]
    rings = [outline.points for outline in (*blobs, *traced, *boxes, blobs[2], traced[2])]
    rings = [np.roll(ring[:: rng.choice([1, -1])], 3, axis=0) + 3000 for ring in rings]
    rings = [ring for ring in rings if shapely.polygons(ring).is_valid]
    polygons = np.array([shapely.polygons(ring) for ring in rings])
    expected = shapely.area(shapely.intersection(polygons[:, None], polygons))
    assert intersect_simple_rings(rings) == pytest.approx(expected, rel=2e-6, abs=1e-2)
