import numpy as np
import pytest
from scipy import stats

from lobula.beamlets.features import compute_beamlet_features
from lobula.beamlets.grey import merge_beamlets, partition_edges, remove_outlier_beamlets
from lobula.geometry.measure import measure
from lobula.geometry.raster import rasterize
from lobula.io.image import Image
from lobula.models.sampat import extract_grey_region
from tests.models.synthetic_shapes import make_ellipse, place_ring


def test_features_match_known_beamlets():
    midpoints = np.array([(3, 4), (0, 1), (-12, 5), (2, 0)], float)
    angles = np.radians([0, 10, 45, 175])
    halves = np.column_stack([np.cos(angles), -np.sin(angles)])
    features = compute_beamlet_features(
        np.stack([midpoints - halves, midpoints + halves], 1), np.zeros(2)
    )
    distances, fractions = np.array([5, 1, 13, 2]), [0.5, 0.25, 0, 0, 0, 0.25]
    moments = [distances.std(), distances.var(), stats.skew(distances)]
    expected = [*moments, stats.kurtosis(distances, fisher=False), np.std(fractions), *fractions]
    assert list(features.values()) == pytest.approx(expected)


def test_empty_beamlets_give_finite_features():
    assert set(compute_beamlet_features(np.empty((0, 2, 2)), np.zeros(2)).values()) == {0}
    assert len(merge_beamlets(np.empty((0, 2, 2)))) == 0


@pytest.fixture(scope="module")
def disc():
    outline = place_ring(make_ellipse(), 100)
    noise = np.random.default_rng(0).normal(0, 4, (140, 140))
    pixels = (80 + 100 * rasterize(outline, (140, 140)) + noise).astype(np.uint8)
    return extract_grey_region("edges", Image.from_array(pixels), measure(outline))


def test_disc_edge_beamlets_lie_on_circumference(disc):
    assert disc.centre == pytest.approx([64, 64], abs=0.1)
    assert disc.radius == pytest.approx(64 / 1.18, abs=0.1)
    beamlets = partition_edges(disc).beamlets
    assert np.linalg.norm(beamlets - disc.centre, axis=2) == pytest.approx(disc.radius, abs=4)
    length = np.linalg.norm(beamlets[:, 1] - beamlets[:, 0], axis=1).sum()
    assert length == pytest.approx(2 * np.pi * disc.radius, rel=0.15)


def test_corner_beamlets_are_removed_as_outliers(disc):
    beamlets = np.array([[(0, 0), (8, 8)], [(60, 30), (68, 30)]], float)
    assert remove_outlier_beamlets(beamlets, disc).tolist() == beamlets[1:].tolist()


def test_only_collinear_short_beamlets_are_merged():
    line = [[(x, 0), (x + 4, 0)] for x in (0, 4, 8, 12)]
    others = [[(16, 0), (16, 4)], [(40, 0), (44, 0)], [(40, 1), (44, 1)]]
    segments = {
        frozenset(map(tuple, segment))
        for segment in merge_beamlets(np.array(line + others, float)).tolist()
    }
    assert {frozenset(segment) for segment in [[(0, 0), (16, 0)], *others[:1]]} <= segments
    assert len(segments) == 4
