import io

import numpy as np
import PIL.Image
import pytest
import skimage

import lobula
from lobula.datasets.loading import load_dataset
from lobula.features.patch import LesionBox, extract_patch
from lobula.features.rotation import rotate_lesion
from lobula.io.image import Image
from lobula.models.applicability import SkipReason
from lobula.models.malignancy import input_classifier, input_validation
from tests.features.synthetic_scans import make_oval, make_scan

TINTS = {"blue": (0.7, 0.85, 1.2), "sepia": (1.3, 0.95, 0.55), "grey": (1, 1, 1)}


def validate_input(pixels, outline=None):
    image = pixels if isinstance(pixels, Image) else Image.from_array(pixels)
    geometry = lobula.measure(outline or make_oval(), image.pixel_aspect)
    patch = extract_patch(image.grey, LesionBox.from_geometry(geometry))
    return input_validation.get_rejection_reason(image, geometry, patch, "ultrasound")


def make_tinted_scan(name):
    return (make_scan()[..., None] * TINTS[name]).astype(np.uint8)


@pytest.mark.parametrize("tint", TINTS)
def test_tints_coloured_calipers_and_distant_colour_are_accepted(tint):
    pixels = make_tinted_scan(tint)
    pixels[150:152, 135:265] = pixels[105:195, 200:202] = (255, 255, 0)
    pixels[300:340, 20:80] = (255, 0, 0)
    assert validate_input(pixels) is None


@pytest.mark.parametrize("tint", TINTS)
@pytest.mark.parametrize("colour", [(220, 20, 0), (0, 40, 230), (250, 160, 0)])
def test_coloured_vessel_is_declined(tint, colour):
    pixels = make_tinted_scan(tint)
    pixels[140:147, 180:205] = colour
    assert validate_input(pixels) == SkipReason.COLOURED


@pytest.mark.parametrize("level", [0, 128, 255])
def test_uniform_image_is_blank(level):
    assert validate_input(np.full((360, 400), level, np.uint8)) == SkipReason.BLANK


def test_black_surround_is_blank_and_anechoic_cyst_is_not():
    assert validate_input(np.pad(make_scan(), ((0, 0), (400, 0)))) == SkipReason.BLANK
    assert validate_input(make_scan(inside=0)) is None


@pytest.mark.parametrize("surround", [0, 120])
def test_half_lesion_is_cut_off_with_or_without_clipped_outline(surround):
    pixels = np.pad(make_scan()[:, :200], ((0, 0), (0, surround)))
    clipped = lobula.Outline(np.minimum(make_oval().points, (200, np.inf)))
    assert validate_input(pixels) == validate_input(pixels, clipped) == SkipReason.CUT_OFF


def test_lesion_touching_edge_is_accepted():
    assert validate_input(make_scan()[:, :258]) is None


def test_ten_pixel_lesion_is_too_small():
    assert validate_input(make_scan(), make_oval(width=5, depth=5)) == SkipReason.TOO_SMALL


def test_bright_mass_in_isotropic_tissue_is_declined():
    y, x = np.mgrid[:360, :400]
    mass = 90 * np.exp(-(((x - 200) / 60) ** 2) - ((y - 150) / 40) ** 2)
    pixels = 80 + mass + np.random.default_rng(0).normal(0, 6, mass.shape)
    assert validate_input(pixels.astype(np.uint8)) in input_classifier.REJECTIONS.values()


def test_held_out_photograph_is_declined_and_keeps_its_shape():
    result = lobula.analyze(Image.from_array(skimage.data.camera()), make_oval(), "ultrasound")
    assert (result.skip_reason, result.suggested_rotation) == (SkipReason.NOT_ULTRASOUND, None)
    assert (result.shape.label, result.descriptors["orientation"].label) == ("oval", "parallel")


@pytest.mark.parametrize(("row", "column"), [(148, 198), (148, 272), (205, 198)])
def test_small_vessel_is_declined_inside_and_beside_mass(row, column):
    pixels = make_tinted_scan("grey")
    pixels[row : row + 5, column : column + 5] = (220, 20, 0)
    assert validate_input(pixels) == SkipReason.COLOURED


def test_coloured_calipers_are_accepted_after_jpeg_compression():
    pixels = make_tinted_scan("grey")
    for x, y in [(140, 150), (261, 151), (200, 111), (201, 190)]:
        pixels[y, x - 5 : x + 6] = pixels[y - 5 : y + 6, x] = (255, 255, 0)
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=85)
    assert validate_input(np.asarray(PIL.Image.open(file))) is None


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotated_scan_is_offered_rotation_that_restores_its_result(data, degrees):
    image, (outline,) = load_dataset(data / "BrEaST").rows[1].load()
    expected = lobula.analyze(image, outline)
    rotated, geometry = rotate_lesion(image, expected.geometry, degrees)
    declined = lobula.analyze(rotated, geometry.outline)
    assert (declined.malignancy, declined.suggested_rotation) == (None, 360 - degrees)
    restored_image = rotated.with_rotation(declined.suggested_rotation)
    restored = lobula.analyze(restored_image, geometry.outline)
    assert restored.malignancy.probability == pytest.approx(
        expected.malignancy.probability, abs=0.01
    )
    assert restored.features["dw_ratio"] == pytest.approx(expected.features["dw_ratio"], abs=0.01)
    assert restored.geometry.outline == geometry.outline


def test_inverted_scan_and_normal_tissue_are_named(data):
    image, (outline,) = load_dataset(data / "BrEaST").rows[1].load()
    assert validate_input(255 - image.grey, outline) == SkipReason.INVERTED
    assert validate_input(image, make_oval(150, 230, 55, 35)) == SkipReason.NO_MASS


def test_bright_papillary_carcinoma_is_accepted(data):
    image, (outline,) = load_dataset(data / "BrEaST").rows[4].load()
    assert validate_input(image, outline) is None


def test_real_doppler_is_declined(data):
    image = lobula.open_image(data / "formats/us/rgb_interleaved.dcm")
    assert validate_input(image, make_oval(180, 220, 95, 50)) == SkipReason.COLOURED


def test_real_mammograms_are_declined(data):
    mammogram = lobula.open_image(data / "formats/mg/mammogram_16bit.png")
    for x, y in [(2200, 1700), (2000, 1400), (2350, 2300)]:
        assert validate_input(mammogram, make_oval(x, y, 90, 70)) == SkipReason.LOOKS_LIKE_MAMMOGRAM
    crops = [row.load() for row in load_dataset(data / "CBIS-DDSM-masses").rows[::80]]
    assert (
        np.mean([validate_input(image, outlines[0]) is not None for image, outlines in crops])
        >= 0.95
    )


def test_real_ultrasound_is_accepted(data):
    rows = load_dataset(data / "BUSBRA").rows[::90] + load_dataset(data / "BrEaST").rows[:10]
    scans = [row.load() for row in rows]
    assert sum(validate_input(image, outlines[0]) is not None for image, outlines in scans) <= 1
