import numpy as np
import pytest
import shapely

from lobula.beamlets.dictionary import get_dictionary
from lobula.beamlets.transform import compute_beamlet_transform


@pytest.mark.parametrize("side", [1, 2, 8, 16, 64])
def test_dictionary_joins_all_mark_pairs_on_different_sides(side):
    marks = min(side, 16)
    segments = get_dictionary(side).segments
    assert len(segments) == 6 * marks**2 - 4 * marks
    assert len({frozenset(map(tuple, segment)) for segment in segments.tolist()}) == len(segments)
    assert ((segments == 0) | (segments == side)).any(axis=2).all()


@pytest.mark.parametrize("side", [1, 4, 8, 32])
def test_integrals_match_shapely_pixel_clipping(side):
    rng = np.random.default_rng(side)
    region = rng.normal(size=(2 * side, 2 * side)).astype(np.float32)
    y, x = np.mgrid[:side, :side]
    pixels = shapely.box(x, y, x + 1, y + 1)
    integrals = compute_beamlet_transform(region, side)
    segments = get_dictionary(side).segments
    # A line between two rows of pixels belongs to the later row.
    on_grid = (segments[:, 0] == segments[:, 1]).any(axis=1)
    for index in rng.permutation(len(segments))[:25]:
        line = shapely.LineString(segments[index] + 1e-7 * on_grid[index])
        inside = shapely.length(shapely.intersection(pixels, line))
        expected = (inside * region[side:, :side]).sum()
        assert integrals[1, 0, index] == pytest.approx(expected, abs=1e-4)


def test_uniform_region_integrals_equal_beamlet_lengths():
    ends = get_dictionary(128).segments
    integrals = compute_beamlet_transform(np.ones((128, 128), np.float32), 128)[0, 0]
    assert integrals == pytest.approx(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1), rel=1e-4)
