from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.beamlets.dictionary import get_dictionary
from lobula.beamlets.partition import find_optimal_partition
from lobula.beamlets.transform import compute_beamlet_transform


def integrate_segment(region, segment):
    """Integrate `region` along `segment` by splitting the segment at each grid line."""
    start, step = segment[0], segment[1] - segment[0]
    cuts = [(np.arange(9) - start[axis]) / step[axis] for axis in (0, 1) if step[axis]]
    cuts = np.unique(np.clip(np.concatenate(cuts), 0, 1).round(12))
    x, y = (start + step * (cuts[1:] + cuts[:-1])[:, None] / 2).astype(int).T
    return region[y, x] @ np.diff(cuts) * np.linalg.norm(step)


def score_segment(region, segment):
    return integrate_segment(region, segment) ** 2 / np.linalg.norm(segment[1] - segment[0])


def enumerate_partition_values(region, penalties, x=0, y=0, side=8):
    best = max(
        score_segment(region, segment) for segment in np.add(get_dictionary(side).segments, (x, y))
    )
    whole = [max(best - penalties[1], 0) - penalties[0]]
    if side == 1:
        return whole
    half = side // 2
    quarters = [
        enumerate_partition_values(region, penalties, x + dx, y + dy, half)
        for dx, dy in product((0, half), repeat=2)
    ]
    return whole + [sum(choice) for choice in product(*quarters)]


@pytest.mark.parametrize(
    ("seed", "penalties"), [(0, (0.3, 0)), (1, (1, 0)), (2, (2, 1)), (3, (0.2, 3)), (4, (40, 0))]
)
def test_optimum_matches_exhaustive_search_on_8_by_8(seed, penalties):
    region = np.random.default_rng(seed).normal(size=(8, 8)).astype(np.float32)
    values = enumerate_partition_values(region, penalties)
    assert len(values) == 83_522

    partition = find_optimal_partition(region, *penalties)
    assert partition.objective == pytest.approx(max(values), abs=1e-3)
    total_score = sum(
        score_segment(region, beamlet) - penalties[1] for beamlet in partition.beamlets
    )
    assert total_score - penalties[0] * len(partition.squares) == pytest.approx(
        max(values), abs=1e-3
    )


@given(seed=st.integers(0, 10**6), penalty=st.floats(0.01, 20), min_side=st.sampled_from([1, 4]))
def test_leaves_tile_region_with_at_most_one_beamlet_each(seed, penalty, min_side):
    region = np.random.default_rng(seed).normal(size=(16, 16)).astype(np.float32)
    partition = find_optimal_partition(region, penalty, min_side=min_side)
    covered = np.zeros((16, 16), int)
    midpoints = partition.beamlets.mean(axis=1)
    for x0, y0, x1, y1 in partition.squares.astype(int):
        covered[y0:y1, x0:x1] += 1
        assert x1 - x0 == y1 - y0 >= min_side
        assert ((midpoints > (x0, y0)) & (midpoints < (x1, y1))).all(axis=1).sum() <= 1
    assert (covered == 1).all()


def test_straight_line_is_one_beamlet():
    partition = find_optimal_partition(np.eye(32, dtype=np.float32), 0.01)
    assert partition.squares.tolist() == [[0, 0, 32, 32]]
    assert partition.beamlets.tolist() == [[[0, 0], [32, 32]]]
    assert compute_beamlet_transform(np.eye(32, dtype=np.float32), 32).max() == pytest.approx(
        32 * 2**0.5
    )


def test_tie_breaking_is_robust_to_rounding():
    slope = 3 + np.add.outer(np.arange(64), 2 * np.arange(64)) / 2000
    noise = np.random.default_rng(0).normal(1, 2e-7, (2, 64, 64))
    first, second = (
        find_optimal_partition(noisy_region, 6, 0, 4)
        for noisy_region in (slope * noise).astype(np.float32)
    )
    assert np.array_equal(first.beamlets, second.beamlets)


def test_empty_region_is_one_leaf_without_beamlet():
    partition = find_optimal_partition(np.zeros((16, 16), np.float32), 0.1, tolerance=1)
    assert (len(partition.squares), len(partition.beamlets)) == (1, 0)


@pytest.mark.parametrize("shape", [(12, 12), (8, 16)])
def test_invalid_region_shape_raises(shape):
    with pytest.raises(ValueError, match="power of two"):
        find_optimal_partition(np.zeros(shape, np.float32), 1)
