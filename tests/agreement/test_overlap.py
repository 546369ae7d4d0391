from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lobula import Outline
from lobula.agreement.overlap import dice, distances, jaccard
from lobula.geometry.boundary_distances import compute_distance_matrices
from tests.agreement.shapes import make_blob, make_box, make_ellipse


def test_dice_and_jaccard_of_boxes_are_exact():
    a, b = make_box(0, 0, 10, 10), make_box(5, 0, 15, 10)
    assert (dice(a, b), jaccard(a, b)) == pytest.approx((0.5, 1 / 3))
    assert dice(a, make_box(20, 0, 30, 10)) == 0


def test_concentric_circle_distances_equal_radius_difference():
    assert distances(make_ellipse(0, 0, 50), make_ellipse(0, 0, 57)) == pytest.approx(
        (7, 7, 7), abs=0.01
    )


def test_anisotropic_distances_match_surface_distance_package():
    result = distances(
        make_ellipse(200, 200, 100, 60), make_ellipse(210, 205, 80, 75), scale=(0.1, 0.2)
    )
    assert result == pytest.approx((4.063, 3.826, 1.60), rel=0.02)


def test_thin_spike_affects_hausdorff_but_not_hd95():
    spiked = Outline([(0, 0), (500, 0), (500.1, -9), (500.2, 0), (900, 0), (900, 900), (0, 900)])
    result = distances(make_box(0, 0, 900, 900), spiked)
    assert result.hausdorff == pytest.approx(9, abs=0.45)
    assert result.hd95 == pytest.approx(0, abs=1e-9)


def test_self_intersecting_outline_keeps_both_lobes():
    bow_tie = Outline([(0, 0), (10, 10), (10, 0), (0, 10)])
    assert dice(bow_tie, make_box(0, 0, 10, 10)) == pytest.approx(2 / 3)


@given(st.integers(0, 999))
def test_distances_match_shapely_for_any_orientation_and_start(seed):
    rng = np.random.default_rng(seed)
    a, b = make_blob(rng), make_blob(rng, point_count=14)
    rings = [shapely.LinearRing(outline.points) for outline in (a, b)]
    fractions = np.linspace(0, 1, 2000)
    sample_distances = [
        shapely.distance(shapely.line_interpolate_point(source, fractions, normalized=True), target)
        for source, target in (rings, rings[::-1])
    ]
    mean = np.average(np.mean(sample_distances, axis=1), weights=shapely.length(rings))
    expected = (np.max(sample_distances), np.percentile(sample_distances, 95, axis=1).max(), mean)
    reversed_outline = Outline(np.roll(b.points[::-1], 5, axis=0))
    assert distances(reversed_outline, a) == pytest.approx(expected, rel=0.02, abs=0.05)
    assert distances(b, reversed_outline) == pytest.approx((0, 0, 0), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_distances_of_many_outlines_equal_those_of_each_pair(seed):
    rng = np.random.default_rng(seed)
    outlines = [make_blob(rng, point_count=count) for count in (9, 14, 40, 90, 300, 700)]
    outlines.append(make_box(900, 900, 910, 1200))
    matrices = compute_distance_matrices(outlines, (0.1, 0.2))
    for (a, first), (b, second) in combinations(enumerate(outlines), 2):
        assert matrices[:, a, b] == pytest.approx(distances(first, second, (0.1, 0.2)), rel=1e-4)
