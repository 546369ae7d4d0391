import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy.ndimage import binary_fill_holes, label

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize, trace_mask
from lobula.geometry.validation import is_self_intersecting
from tests.geometry.shapes import make_blob


def test_rasterize_four_pixel_square_fills_sixteen_pixels():
    mask = rasterize(Outline([(2, 2), (6, 2), (6, 6), (2, 6)]), (9, 9))
    assert mask.sum() == mask[2:6, 2:6].sum() == 16


@pytest.mark.parametrize("seed", range(5))
def test_rasterize_includes_pixel_if_centre_is_inside(seed):
    outline = Outline(make_blob(seed, 80).points - 25)
    rows, columns = np.mgrid[:50, :60] + 0.5
    expected = shapely.contains_xy(shapely.Polygon(outline.points), columns, rows)
    assert np.array_equal(rasterize(outline, (50, 60)), expected)


@given(arrays(bool, (9, 11)))
def test_trace_mask_round_trips_with_holes_filled(mask):
    outlines = trace_mask(mask).outlines
    filled = binary_fill_holes(mask)
    restored = sum((rasterize(outline, mask.shape) for outline in outlines), np.zeros(mask.shape))
    assert np.array_equal(restored, filled)
    assert len(outlines) == label(filled, np.ones((3, 3)))[1]
    assert not any(map(is_self_intersecting, outlines))


def test_trace_mask_counts_holes():
    mask = np.ones((9, 9), bool)
    mask[2, 2] = mask[5, 5] = False
    assert trace_mask(mask).filled_hole_count == 2
