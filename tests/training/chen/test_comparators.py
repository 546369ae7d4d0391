import numpy as np
import pytest

from lobula.geometry.measure import measure
from lobula.geometry.raster import rasterize
from lobula.io.image import Image
from lobula.training.chen.comparators import (
    compute_autocorrelation,
    compute_coarseness,
    compute_comparator_features,
)
from lobula.training.chen.measurement import (
    AS_DRAWN,
    GREY_CHANGES,
    apply_grey_change,
    measure_lesion,
)
from tests.models.synthetic_shapes import make_ellipse, make_star, place_ring


def make_dark_lesion(ring):
    outline = place_ring(ring, 100)
    pixels = np.where(rasterize(outline, (260, 140)), 40, 150).astype(np.uint8)
    pixels[120:] = 200
    return Image.from_array(pixels), outline


def test_dark_disc_has_expected_radial_gradient_and_posterior_difference():
    disc, spiky = (
        compute_comparator_features(image, measure(outline))
        for image, outline in map(make_dark_lesion, (make_ellipse(), make_star(7, 0.4)))
    )
    assert disc["radial_gradient"] == pytest.approx(1, abs=0.03)
    assert spiky["radial_gradient"] < 0.5
    assert disc["posterior_difference"] == pytest.approx(40 - 200, abs=1)


def test_autocorrelation_of_stripes_matches_cosine():
    stripes = np.tile(128 + 100 * np.cos(np.arange(400) * np.pi / 4), (30, 1)).round()
    expected = np.tile(np.cos(np.arange(5) * np.pi / 4), (5, 1))
    assert compute_autocorrelation(stripes.astype(np.uint8)) == pytest.approx(expected, abs=0.01)


def test_coarseness_of_chessboard_matches_analytic_value():
    board = (np.indices((12, 12)).sum(axis=0) % 2 * 10).astype(np.uint8)
    inside = np.pad(np.ones((10, 10), bool), 1)
    # Each of two levels has half the pixels, and its 50 each differ by 5 from their neighbours.
    assert compute_coarseness(board, inside) == pytest.approx(1 / (1 + 2 * 0.5 * 50 * 5))


@pytest.mark.parametrize(
    ("change", "top", "bottom"),
    [("gain up", 140, 140), ("gamma 1.6", 59, 59), ("depth gain down", 102, 26)],
)
def test_grey_changes_map_to_expected_levels(change, top, bottom):
    changed = apply_grey_change(Image.from_array(np.full((9, 4), 102, np.uint8)), change)
    assert changed.grey[[0, -1], 0] == pytest.approx([top, bottom], abs=1)


def test_contour_features_ignore_grey_changes_and_scale_with_resolution():
    features = measure_lesion(*make_dark_lesion(make_star(5, 0.5)), vary_settings=True)
    original = features[AS_DRAWN]
    assert all(features[change]["enc"] == original["enc"] for change in GREY_CHANGES)
    assert features["gamma 0.6"]["posterior_difference"] != original["posterior_difference"]
    assert features["resolution doubled"]["area_px"] == pytest.approx(4 * original["area_px"])
    assert features["resolution halved"]["standard_nspd"] == original["standard_nspd"] == 10
