import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.features.catalogue import FEATURES
from lobula.features.extraction import FEATURE_VERSIONS, compute_feature_row
from lobula.features.grey import GREY_FEATURES, compute_grey_features
from lobula.features.patch import TISSUE_MEDIAN, LesionBox, extract_patch
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from tests.features.synthetic_scans import make_lesion, make_oval, make_scan


def measure_grey_features(pixels, outline=None):
    return compute_grey_features(*make_lesion(pixels, outline))


def make_patch(pixels, outline=None):
    return extract_patch(pixels, LesionBox.from_geometry(measure(outline or make_oval())))


def test_lesion_box_of_ellipse_equals_its_bounds():
    box = LesionBox.from_geometry(measure(make_oval()))
    assert (box.x, box.y, box.half_width, box.half_height) == pytest.approx(
        (200, 150, 60, 40), 1e-3
    )


def test_patch_normalises_lesion_to_black_and_tissue_to_median():
    patch = make_patch(make_scan())
    x, y = patch.compute_offsets()
    assert patch.values[x**2 + y**2 < 0.8].max() < 0.01
    assert np.median(patch.values[(x**2 + y**2 > 1) & (y < 1)]) == pytest.approx(
        TISSUE_MEDIAN, 0.05
    )


@pytest.mark.parametrize(("gain", "gamma"), [(0.7, 1), (1.3, 1), (1, 0.7), (1, 1.4)])
def test_patch_is_invariant_to_gain_and_gamma(gain, gamma):
    regraded = (255 * gain * (make_scan() / 255) ** gamma).round().astype(np.uint8)
    assert np.abs(make_patch(regraded).values - make_patch(make_scan()).values).mean() < 0.02


def test_black_surround_is_treated_as_image_edge():
    cropped = make_scan()[95:, 125:]
    cropped_patch = make_patch(cropped, make_oval(75, 55))
    padded_patch = make_patch(np.pad(cropped, 100), make_oval(175, 155))
    assert not cropped_patch.in_scan.all()
    np.testing.assert_allclose(padded_patch.values, cropped_patch.values, atol=0.02)


def test_each_finding_changes_its_feature():
    baseline = measure_grey_features(make_scan())
    assert set(baseline) == set(GREY_FEATURES)
    assert baseline["posterior_contrast"] == pytest.approx(0, abs=0.05)
    assert measure_grey_features(make_scan(posterior_offset=50))["posterior_contrast"] > 0.2
    assert measure_grey_features(make_scan(posterior_offset=-50))["posterior_contrast"] < -0.2
    assert (
        measure_grey_features(make_scan(edge=0.4))["margin_edge_side"]
        < 0.6 * baseline["margin_edge_side"]
    )
    assert baseline["tissue_layering_below"] > 2


def test_grey_features_use_pixel_aspect():
    doubled = Image.from_array(make_scan().repeat(2, axis=0), mm_per_pixel=(0.1, 0.05))
    geometry = measure(Outline(make_oval().points * (1, 2)), doubled.pixel_aspect)
    assert compute_grey_features(doubled, geometry) == pytest.approx(
        measure_grey_features(make_scan()), abs=0.15
    )


@given(st.integers(-50, 450), st.integers(-50, 400), st.integers(5, 400), st.integers(5, 400))
def test_features_are_finite_for_any_outline_position(x, y, width, depth):
    assert np.isfinite(
        list(measure_grey_features(make_scan(), make_oval(x, y, width, depth)).values())
    ).all()


def test_feature_row_follows_requested_order_and_covers_catalogue():
    image, geometry = make_lesion()
    row = compute_feature_row(["ls_ratio", "echo_level", "elongation"], image, geometry)
    assert row == pytest.approx([1.5, 0, np.log(1.5)], abs=0.01)
    assert np.isfinite(compute_feature_row(FEATURE_VERSIONS, image, geometry)).all()
    assert FEATURES.keys() <= FEATURE_VERSIONS.keys()
