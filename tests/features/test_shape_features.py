import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.features.shape import SHAPE_FEATURES, compute_shape_features
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from tests.features.synthetic_scans import ANGLES, make_oval


def measure_shape_features(outline):
    return compute_shape_features(measure(outline))


def test_ellipse_has_analytic_elongation_and_no_irregularity():
    horizontal, vertical = (
        measure_shape_features(make_oval(width=120, depth=60)),
        measure_shape_features(make_oval(width=60, depth=120)),
    )
    assert tuple(horizontal) == SHAPE_FEATURES
    assert horizontal["elongation"] == pytest.approx(math.log(2), abs=1e-3)
    assert horizontal["uprightness"] == pytest.approx(-math.log(2), abs=1e-3)
    assert vertical["uprightness"] == pytest.approx(math.log(2), abs=1e-3)
    assert horizontal["hull_gap_2"] == pytest.approx(math.log(0.01), abs=0.01)
    assert horizontal["indentation_2"] == pytest.approx(math.log(0.5), abs=0.01)


def test_ripple_appears_in_its_band_at_half_amplitude():
    features = measure_shape_features(make_oval(width=100, depth=100, spikes=0.04))
    assert math.exp(features["ripple_7"]) - 0.004 == pytest.approx(0.02, rel=0.05)
    assert math.exp(features["ripple_3"]) - 0.004 < 1e-3


@given(st.floats(1, 6), st.integers(0, 199), st.booleans(), st.booleans())
def test_features_are_invariant_to_size_position_start_direction_and_mirroring(
    zoom, start, backwards, mirrored
):
    radii = 110 * (1 + 0.15 * np.cos(5 * ANGLES) + 0.1 * np.sin(2 * ANGLES + 1))
    points = np.column_stack([1.3 * radii * np.cos(ANGLES), radii * np.sin(ANGLES)])
    moved = np.roll(points, start, axis=0)[:: -1 if backwards else 1] * (-1 if mirrored else 1, 1)
    assert measure_shape_features(Outline(moved * zoom + 900)) == pytest.approx(
        measure_shape_features(Outline(points)), abs=0.06
    )
