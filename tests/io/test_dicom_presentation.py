"""Grey levels of synthetic DICOM images with padding, narrow tables or raw detector values."""

import numpy as np
import pytest

from lobula.io.image_loading import open_image
from tests.io.factories import make_dicom, make_dicom_item, save_dicom

RAMP = np.tile(np.linspace(0, 1, 80), (60, 1))


def open_mammogram(tmp_path, dataset):
    dataset.Modality = "MG"
    return open_image(save_dicom(tmp_path / "image.dcm", dataset))


def make_raw_mammogram():
    """Tissue of linearly rising attenuation above directly exposed background."""
    pixels = (900 * np.exp(-1.5 * RAMP)).astype(np.uint16)
    pixels[30:] = 16383
    header = {"WindowCenter": 8192, "WindowWidth": 16384, "PixelIntensityRelationshipSign": 1}
    return make_dicom(pixels, "MONOCHROME1", 14, PresentationIntentType="FOR PROCESSING", **header)


@pytest.mark.parametrize(
    ("largest_entry", "expected"),
    [(255, 255), (1023, 255), (4095, 255), (65535, 255), (30000, 117)],
)
def test_voi_lut_is_scaled_by_the_bits_that_it_uses(tmp_path, largest_entry, expected):
    table = make_dicom_item()
    table.add_new("LUTDescriptor", "US", [4096, 0, 16])
    table.add_new("LUTData", "OW", np.linspace(0, largest_entry, 4096).astype("<u2").tobytes())
    dataset = make_dicom((4095 * RAMP).astype(np.uint16), VOILUTSequence=[table])
    assert open_mammogram(tmp_path, dataset).display.max() == expected


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("dtype", "stored", "declared", "limit"),
    [
        (np.int16, -32768, ("SS", -32768), None),
        (np.int16, -2000, ("US", 63536), None),
        (np.uint16, 65535, ("US", 65535), None),
        (np.uint16, 60005, ("US", 60010), 60000),
    ],
)
def test_padding_is_black_and_outside_the_range(
    tmp_path, photometric, dtype, stored, declared, limit
):
    pixels = (100 + 200 * RAMP).astype(dtype)
    pixels[30:] = stored
    dataset = make_dicom(pixels, photometric)
    dataset.add_new("PixelPaddingValue", *declared)
    if limit:
        dataset.add_new("PixelPaddingRangeLimit", "US", limit)
    display = open_mammogram(tmp_path, dataset).display
    assert (display[:30].min(), display[:30].max(), display[30:].max()) == (0, 255, 0)


def test_for_processing_image_is_linear_in_attenuation(tmp_path):
    image = open_mammogram(tmp_path, make_raw_mammogram())
    assert image.display[:30] == pytest.approx(255 * RAMP[:30], abs=3)
    assert image.display[30:].max() == 0
    assert list(image.presentation.notes) == ["Unprocessed image"]


@pytest.mark.parametrize("group", [0x6000, 0x601E])
def test_overlay_plane_is_reported(tmp_path, group):
    dataset = make_dicom()
    assert not open_mammogram(tmp_path, dataset).presentation.notes
    dataset.add_new((group, 0x0010), "US", 60)
    dataset.add_new((group, 0x3000), "OW", bytes(600))
    assert list(open_mammogram(tmp_path, dataset).presentation.notes) == ["Overlay not shown"]


@pytest.mark.parametrize("name", ["narrow-voi-lut", "pixel-padding"])
def test_sample_files_span_the_grey_range(data, name):
    display = open_image(data / "failing-inputs" / f"{name}.dcm").display
    assert np.ptp(display[display > 0]) > 200
    assert 40 < display.mean() < 200
