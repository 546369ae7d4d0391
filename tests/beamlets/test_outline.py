import numpy as np
import pytest
import shapely

from lobula.beamlets.outline import COARSENESS_LEVELS, DEFAULT_COARSENESS, partition_outline
from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from tests.models.synthetic_shapes import make_ellipse, make_lobed_ring, make_star, place_ring

SHAPES = {
    "circle": make_ellipse(),
    "oval": make_ellipse(3),
    "lobed": make_lobed_ring(4, 0.15),
    "star": make_star(5, 0.5),
}


def measure_deviations(geometry, coarseness=DEFAULT_COARSENESS):
    """Return the distances between beamlets and outline, both ways, in 120ths of its extent."""
    ring = shapely.LinearRing(geometry.outline.points)
    lines = shapely.multilinestrings(partition_outline(geometry, coarseness).beamlets)
    unit = np.ptp(geometry.outline.points, axis=0).max() / 120

    def measure_distances(source, target):
        points = shapely.get_coordinates(shapely.segmentize(source, 2 * unit))
        return shapely.distance(shapely.points(points), target) / unit

    return np.concatenate([measure_distances(lines, ring), measure_distances(ring, lines)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("diameter", "as_mask"), [(80, False), (300, True), (1500, False)])
def test_beamlets_lie_close_to_outline(shape, diameter, as_mask):
    actual = measure_deviations(measure(place_ring(SHAPES[shape], diameter, 0.4, as_mask)))
    assert actual.mean() < 0.7
    assert actual.max() < 4


def test_beamlets_lie_close_to_real_outlines(data):
    rows = load_dataset(data / "BUSBRA").rows[::125]
    actual = np.concatenate([measure_deviations(measure(row.load()[1][0])) for row in rows])
    assert actual.mean() < 0.7
    assert np.percentile(actual, 99) < 2.5


def test_coarser_partition_has_fewer_beamlets_within_tolerance():
    geometry = measure(place_ring(make_lobed_ring(7, 0.15), angle=0.3))
    counts = [len(partition_outline(geometry, level).beamlets) for level in COARSENESS_LEVELS]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > 2 * counts[-1]
    assert all(measure_deviations(geometry, level).mean() < level for level in COARSENESS_LEVELS)


@pytest.mark.parametrize("ratio", [1, 4.8, 30])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4])
def test_skipping_largest_square_does_not_change_beamlets(ratio, angle, monkeypatch):
    geometry = measure(place_ring(make_ellipse(ratio), 400, angle))
    actual = partition_outline(geometry, COARSENESS_LEVELS[-1])
    monkeypatch.setattr("lobula.beamlets.outline._MAX_THIN_OUTLINE_PX", np.inf)
    assert np.array_equal(
        actual.beamlets, partition_outline(geometry, COARSENESS_LEVELS[-1]).beamlets
    )


def test_partition_uses_pixel_aspect():
    assert measure_deviations(measure(place_ring(make_ellipse(2)), pixel_aspect=2)).max() < 4


def test_partition_is_invariant_to_start_direction_and_position():
    outline = place_ring(make_lobed_ring(5, 0.2), angle=0.7)
    moved = Outline(np.roll(outline.points, 77, axis=0)[::-1] + np.array([1000.3, 17.9]))
    first, second = (partition_outline(measure(variant)) for variant in (outline, moved))
    assert second.features == pytest.approx(first.features)
    assert second.beamlets - (1000.3, 17.9) == pytest.approx(first.beamlets)


def test_dist_std_is_large_for_oval_and_small_for_circle():
    circle, oval = (
        partition_outline(measure(place_ring(make_ellipse(r)))).features for r in (1, 2)
    )
    assert circle["dist_std"] < 1
    assert 8 < oval["dist_std"] < 13
