import math

import pytest
from hypothesis import given
from scipy.spatial.distance import pdist

from lobula.geometry.hull import measure_diameters
from lobula.geometry.outline import Outline
from tests.geometry.shapes import blobs, make_ellipse, make_rectangle


@pytest.mark.parametrize("angle", [0, 0.4, math.pi / 2])
def test_ellipse_diameters_equal_axes(angle):
    result = measure_diameters(make_ellipse(300, ratio=3, angle=angle))
    assert (result.longest, result.perpendicular) == pytest.approx((300, 100), rel=1e-3)


def test_square_diameters_equal_diagonals():
    result = measure_diameters(make_rectangle(50, 50))
    assert (result.longest, result.perpendicular) == pytest.approx((50 * 2**0.5,) * 2)


def test_diameters_scale_with_pixel_aspect():
    result = measure_diameters(Outline(make_ellipse(100, ratio=1).points), pixel_aspect=2)
    assert (result.longest, result.perpendicular) == pytest.approx((200, 100), rel=1e-3)


@given(blobs)
def test_longest_diameter_is_farthest_pair_and_other_is_perpendicular(outline):
    result = measure_diameters(outline)
    assert result.longest == pytest.approx(pdist(outline.points).max())
    longest_vector, perpendicular_vector = (
        ends[1] - ends[0] for ends in (result.longest_ends, result.perpendicular_ends)
    )
    assert longest_vector @ perpendicular_vector == pytest.approx(0, abs=1e-6 * result.longest**2)
    assert 0 < result.perpendicular <= result.longest
