import numpy as np
import pytest

from lobula.geometry.editing import pull_border
from lobula.geometry.measure import measure
from lobula.geometry.outline import MAX_POINTS, Outline, OutlineError


def make_noisy_circle(noise_px):
    angles = np.linspace(0, 2 * np.pi, MAX_POINTS, endpoint=False)
    radii = 100 + noise_px * np.random.default_rng(0).uniform(-1, 1, MAX_POINTS)
    return Outline(300 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def test_jagged_outline_is_rejected_with_its_cause():
    with pytest.raises(OutlineError, match="too jagged"):
        measure(make_noisy_circle(15))


def test_pulling_a_dense_outline_leaves_the_far_side_in_place():
    pulled = pull_border(make_noisy_circle(0.02), np.array([400.0, 300]), np.array([10.0, 0]), 40)
    assert len(pulled.points) < 2000
    assert pulled.bounds == pytest.approx((200, 200, 410, 400), abs=0.2)
