import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.special import ellipe
from skimage.measure import regionprops

from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.geometry.raster import rasterize
from lobula.geometry.rings import compute_norms, subdivide_ring
from tests.geometry.shapes import (
    SIZES,
    blobs,
    make_blob,
    make_ellipse,
    make_rectangle,
    make_star,
    place_ring,
    round_trip_mask,
)

parametrize_form = pytest.mark.parametrize(
    "form", [lambda o: o, round_trip_mask], ids=["drawn", "mask"]
)
parametrize_size = pytest.mark.parametrize("diameter", SIZES)
THRESHOLDS = (20, 30, 40, 50, 60)


@parametrize_form
@parametrize_size
def test_ellipse_features_match_analytic_values(diameter, form):
    geometry = measure(form(make_ellipse(diameter, ratio=2)))
    features = geometry.features
    assert all(features[f"nspd_{threshold}"] <= 1 for threshold in THRESHOLDS)
    assert features["li"] == 0
    assert features["enc"] == pytest.approx(1, abs=0.01)
    assert features["ls_ratio"] == pytest.approx(2, rel=0.03)
    assert features["dw_ratio"] == pytest.approx(0.5, rel=0.04)
    assert features["area_px"] == pytest.approx(math.pi * diameter**2 / 8, rel=0.01)
    assert len(geometry.lobes) == 1


@parametrize_size
def test_ellipse_skeleton_lies_on_major_axis_between_curvature_centres(diameter):
    outline = make_ellipse(diameter, ratio=2)
    geometry = measure(outline)
    a, b = diameter / 2, diameter / 4
    ends = geometry.skeleton.reshape(-1, 2) - outline.points.mean(axis=0)
    assert np.abs(ends[:, 1]).max() < 0.01 * diameter
    whole_axis = 2 * (a - b**2 / a)
    circumference = 4 * a * ellipe(1 - (b / a) ** 2)
    # Pruning takes a little off each end.
    assert 0.85 * whole_axis < geometry.features["ens"] * circumference <= whole_axis


@parametrize_form
@parametrize_size
def test_circle_skeleton_is_near_zero(diameter, form):
    features = measure(form(make_ellipse(diameter, ratio=1))).features
    assert features["ens"] < 0.03
    assert features["ls_ratio"] == pytest.approx(1, abs=0.02)


@parametrize_form
@parametrize_size
def test_star_features_match_analytic_values(diameter, form):
    geometry = measure(form(make_star(diameter)))
    assert [geometry.features[f"nspd_{threshold}"] for threshold in THRESHOLDS] == [10] * 5
    assert len(geometry.convex_points) == len(geometry.concave_points) == len(geometry.lobes) == 5
    assert geometry.features["li"] < (0.25 if diameter < 100 else 0.05)
    assert geometry.features["ls_ratio"] == pytest.approx(1, abs=0.04)


def test_star_landmarks_circumference_and_skeleton_match_construction():
    outline = make_star(400)
    geometry = measure(outline)
    tips, notches = outline.points[::2], outline.points[1::2]
    for actual, expected_points in (
        (geometry.convex_points, tips),
        (geometry.concave_points, notches),
    ):
        assert compute_norms(actual[:, None] - expected_points).min(axis=0).max() < 5
    circle = 2 * math.sqrt(math.pi * outline.area)
    true_length = shapely.Polygon(outline.points).length
    assert geometry.features["enc"] == pytest.approx(true_length / circle, rel=0.04)
    spokes = compute_norms(tips - outline.points.mean(axis=0)).sum()
    assert geometry.features["ens"] == pytest.approx(spokes / circle, rel=0.08)


def test_lobulation_index_of_two_unequal_lobes():
    left = [(0, -30), (-100, -100), (-200, 0), (-100, 100), (0, 30)]
    right = [(50, 70), (120, 0), (50, -70)]
    large, small = shapely.Polygon(left).area, shapely.Polygon([left[-1], *right, left[0]]).area
    features = measure(Outline(left + right)).features
    assert features["li"] == pytest.approx((large - small) / ((large + small) / 2), rel=0.02)


def test_concave_points_without_convex_separator_count_once():
    peanut = shapely.Point(200, 200).buffer(100, 64).union(shapely.Point(340, 200).buffer(60, 64))
    features = measure(Outline(peanut.exterior.coords)).features
    assert (features["nspd"], features["li"]) == (1, 0)


def test_dw_ratio_is_vertical_over_horizontal_extent():
    assert measure(make_rectangle(40, 100)).features["dw_ratio"] == 2.5


def test_features_use_pixel_aspect():
    circle = make_ellipse(200, ratio=1)
    features = measure(Outline(circle.points / (1, 2)), pixel_aspect=2).features
    assert (features["ls_ratio"], features["dw_ratio"]) == pytest.approx((1, 1), abs=1e-3)


@given(blobs)
def test_hull_agrees_with_qhull(outline):
    expected = outline.points[ConvexHull(outline.points).vertices]
    assert set(map(tuple, measure(outline).hull)) == set(map(tuple, expected))


@pytest.mark.parametrize("seed", range(4))
def test_equivalent_ellipse_agrees_with_scikit_image(seed):
    outline = make_blob(seed, 400)
    region = regionprops(rasterize(outline, (900, 900)).astype(int))[0]
    actual = measure(outline).equivalent_ellipse
    assert actual.centre == pytest.approx(np.array(region.centroid[::-1]) + 0.5, abs=0.05)
    ratio = region.axis_major_length / region.axis_minor_length
    assert actual.semi_major / actual.semi_minor == pytest.approx(ratio, rel=2e-3)
    assert math.pi * actual.semi_major * actual.semi_minor == pytest.approx(outline.area)
    assert math.sin(actual.angle + region.orientation - math.pi / 2) == pytest.approx(0, abs=0.01)


@given(blobs, st.integers(0, 149), st.booleans(), st.floats(-3000, 3000), st.floats(0.3, 9))
def test_features_are_invariant_to_start_direction_position_and_subdivision(
    outline, start, flip, shift, step
):
    points = np.roll(outline.points, start, axis=0)[:: -1 if flip else 1]
    changed = Outline(subdivide_ring(points + shift, step))
    assert measure(changed).features == pytest.approx(measure(outline).features, abs=1e-6)


@pytest.mark.parametrize(
    "outline", [make_rectangle(80, 80), make_star(200, 4, 0), make_ellipse(100, 1)]
)
def test_symmetric_shape_features_are_invariant_to_start(outline):
    expected = measure(outline).features
    for start in (1, 2, 3):
        reordered = Outline(np.roll(outline.points, start, axis=0)[::-1] + 17.25)
        assert measure(reordered).features == pytest.approx(expected, abs=1e-4)


@given(blobs)
def test_overlays_lie_within_outline_tolerance(outline):
    geometry = measure(outline)
    lesion = shapely.Polygon(outline.points)
    tolerance = 0.02 * math.sqrt(outline.area) + 1.5
    assert shapely.contains_xy(lesion.buffer(tolerance), *geometry.skeleton.reshape(-1, 2).T).all()
    landmarks = np.concatenate([geometry.convex_points, geometry.concave_points])
    assert (shapely.distance(lesion.exterior, shapely.points(landmarks)) < tolerance).all()
    assert np.isfinite(list(geometry.features.values())).all()


def test_only_native_landmarks_depend_on_size():
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    wavy = (1 + 0.2 * np.cos(7 * angles)) * np.exp(1j * angles)
    assert [measure(place_ring(wavy, diameter)).features["nspd"] for diameter in (200, 1500)] == [
        14,
        14,
    ]
    assert measure(place_ring(wavy, 3000), native=True).features["nspd"] <= 1


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([(0, 0), (90, 90), (90, 0), (0, 90)], "crosses itself"),
        ([(0, 0), (4, 0), (4, 4), (0, 4)], "few pixels"),
        ([(0, 0), (50, 0), (100, 0)], "few pixels"),
        ([(0, 0), (500, 0), (500, 1), (0, 1)], "too thin"),
        ([(0, 0), (5, 5)], "three points"),
        ([(0, 0), (50, math.nan), (9, 50)], "finite"),
        ([(0, 0, 0)] * 3, "shape"),
        ("a square", "pairs of numbers"),
        (np.random.default_rng(0).random((200_001, 2)), "200,000"),
    ],
)
def test_invalid_outline_raises_with_reason(points, message):
    with pytest.raises(OutlineError, match=message):
        measure(Outline(points))
