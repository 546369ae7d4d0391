import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lobula.geometry import editing
from lobula.geometry.handles import add_handle, delete_handle, move_handle, select_handles
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.geometry.rings import (
    compute_norms,
    compute_perimeter,
    interpolate_spline,
    project_onto_ring,
)
from lobula.geometry.validation import close_stroke, is_self_intersecting, repair_outline
from tests.geometry.shapes import blobs, make_ellipse, make_rectangle, round_trip_mask

CIRCLE = editing.inscribe_ellipse((100, 100, 300, 300))
CIRCLE_AREA = math.pi * 100**2
points = st.tuples(st.floats(0, 400), st.floats(0, 400)).map(np.array)


def make_arc(start, end, radius=100, count=200):
    angles = np.linspace(start, end, count)
    return 200 + np.column_stack([np.cos(angles), np.sin(angles)]) * np.reshape(radius, (-1, 1))


def measure_distance(outline, point):
    return project_onto_ring(outline.points, np.array(point, float))[0]


def test_pull_border_moves_anchor_fully_and_leaves_far_side():
    pulled = editing.pull_border(CIRCLE, np.array([300, 200]), np.array([30, 0]), radius=60)
    assert measure_distance(pulled, (330, 200)) < 0.1
    far_side = pulled.points[pulled.points[:, 0] < 270]
    assert compute_norms(far_side - 200) == pytest.approx(100, abs=0.1)


def test_pull_border_bends_long_straight_edge():
    pulled = editing.pull_border(
        make_rectangle(200, 100), np.array([110, 10]), np.array([0, -20]), radius=50
    )
    # A raised cosine's area is its height times its half width.
    assert pulled.area == pytest.approx(200 * 100 + 20 * 50, rel=1e-3)


def test_repeated_edits_keep_vertex_count_bounded():
    outline = CIRCLE
    for step in range(200):
        outline = editing.pull_border(
            outline, np.array([300, 200]), np.array([(-1) ** step * 9, 0]), 50
        )
    assert len(outline.points) < 1000


@pytest.mark.parametrize("direction", [1, -1])
def test_retrace_border_replaces_only_traced_arc(direction):
    chord = np.linspace((300, 200), (200, 300), 30)[::direction]
    segment = 100**2 * (math.pi / 4 - 0.5)
    assert editing.retrace_border(CIRCLE, chord).area == pytest.approx(
        CIRCLE_AREA - segment, rel=2e-3
    )


def test_push_border_adds_and_removes_area():
    outwards = editing.push_border(CIRCLE, np.array([(250.0, 200), (300, 200)]), 20, outwards=True)
    inwards = editing.push_border(CIRCLE, np.array([(350.0, 200), (300, 200)]), 20, outwards=False)
    assert measure_distance(outwards, (320, 200)) < 1 and outwards.area > CIRCLE.area
    assert measure_distance(inwards, (280, 200)) < 1 and inwards.area < CIRCLE.area
    assert editing.push_border(CIRCLE, np.array([(200.0, 200)]), 20, outwards=True) is CIRCLE


def test_smooth_outline_removes_pixel_steps_and_preserves_area():
    stepped = round_trip_mask(make_ellipse(120, ratio=1))
    smooth = editing.smooth_outline(stepped)
    assert smooth.area == pytest.approx(stepped.area)
    assert compute_perimeter(smooth.points) == pytest.approx(math.pi * 120, rel=5e-3)


@given(blobs, st.lists(points, min_size=2, max_size=8), st.floats(3, 60))
def test_any_stroke_yields_simple_ring(outline, stroke, radius):
    path = np.array(stroke)
    pulled = repair_outline(editing.pull_border(outline, path[0], path[1] - path[0], radius))
    for edited in (
        editing.push_border(outline, path, radius, editing.contains_point(outline, path[0])),
        editing.retrace_border(outline, path),
        pulled,
    ):
        assert not is_self_intersecting(edited) and edited.area > 0


def test_repair_keeps_larger_loop_of_figure_eight():
    repaired = repair_outline(Outline([(0, 0), (120, 60), (120, 0), (0, 120)]))
    assert repaired.area == pytest.approx(120 * 80 / 2)


@pytest.mark.parametrize("revolutions", [0.9, 1.0, 1.05, 1.3])
@pytest.mark.parametrize("drift", [-8, -2, 0, 2, 8])
@pytest.mark.parametrize("count", [40, 400])
def test_close_stroke_leaves_no_seam_on_undershoot_or_overshoot(revolutions, drift, count):
    stroke = make_arc(0, 2 * math.pi * revolutions, np.linspace(100, 100 + drift, count), count)
    outline = close_stroke(stroke)
    assert outline.area == pytest.approx(CIRCLE_AREA, rel=0.1)
    features = measure(outline).features
    assert features["enc"] < 1.01 and features["nspd"] == 0


def test_close_stroke_rejects_straight_line():
    with pytest.raises(OutlineError, match="encloses nothing"):
        close_stroke(np.linspace((0, 0), (90, 0), 20))


def test_spline_interpolates_knots_smoothly():
    knots = make_arc(0, 2 * math.pi, count=9)[:-1]
    curve = interpolate_spline(knots, is_closed=True)
    assert compute_norms(curve[:, None] - knots).min(axis=0).max() < 1e-9
    assert compute_norms(curve - 200) == pytest.approx(100, abs=1.5)


def test_polygon_handles_move_add_and_delete_exactly():
    handles = select_handles(make_rectangle(100, 100))
    handles, added = add_handle(handles, np.array([60.0, 12.0]))
    assert handles.outline.area == 100**2
    handles = move_handle(handles, added, np.array([60.0, -30.0]))
    assert handles.outline.area == pytest.approx(100**2 + 100 * 40 / 2)
    assert delete_handle(handles, added).outline.area == 100**2


def test_delete_handle_rejects_triangle():
    with pytest.raises(OutlineError, match="three points"):
        delete_handle(select_handles(Outline([(0, 0), (50, 0), (0, 50)])), 0)


@given(blobs, st.integers(0, 99))
def test_move_handle_leaves_other_handles_fixed(outline, choice):
    handles = select_handles(outline)
    handle = choice % len(handles.vertices)
    expected = handles.points.copy()
    expected[handle] += (3, -2)
    assert move_handle(handles, handle, expected[handle]).points == pytest.approx(expected)
    shorter = delete_handle(handles, handle)
    assert set(map(tuple, shorter.points)) == set(map(tuple, np.delete(handles.points, handle, 0)))


def test_iou_is_intersection_over_union():
    shifted = editing.translate_outline(make_rectangle(100, 100), np.array([50, 0]))
    assert editing.compute_iou(make_rectangle(100, 100), shifted) == pytest.approx(1 / 3)
    assert shapely.Polygon(shifted.points).bounds == (60, 10, 160, 110)
