"""Millimetres per pixel from synthetic DICOM headers, and the limits on any scale."""

import numpy as np
import pytest

from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.image_loading import open_image
from lobula.sizes import lesion_size
from tests.io.factories import (
    make_box_points,
    make_dicom,
    make_dicom_item,
    make_speckle,
    make_ultrasound_region,
    save_dicom,
)

DISTANCES = {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 330}
FACTOR = {"EstimatedRadiographicMagnificationFactor": 1.6}
IMAGER = {"ImagerPixelSpacing": [0.1, 0.1]}


def make_shared_geometry(**geometry):
    return {
        "SharedFunctionalGroupsSequence": [
            make_dicom_item(XRayGeometrySequence=[make_dicom_item(**geometry)])
        ]
    }


def save_tomosynthesis(path, spacings=(0.1, 0.095, 0.09)):
    groups = [
        make_dicom_item(PixelMeasuresSequence=[make_dicom_item(PixelSpacing=[mm, mm])])
        for mm in spacings
    ]
    pixels = make_speckle((len(spacings), 60, 80))
    return save_dicom(
        path, make_dicom(pixels, Modality="MG", PerFrameFunctionalGroupsSequence=groups)
    )


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({"PixelSpacing": [1, 1]}, None),
        ({"PixelSpacing": [1, 1], "ImagePositionPatient": [0, 0, 0]}, None),
        ({"ImagerPixelSpacing": [1, 1]}, None),
        ({"NominalScannedPixelSpacing": [1, 1]}, None),
        ({"PixelSpacing": [80, 80]}, None),
        ({"PixelSpacing": [1, 1], "Modality": "MR"}, 1),
        ({"PixelSpacing": [1, 1], **IMAGER}, 0.1),
        ({"PixelSpacing": [1, 1], "NominalScannedPixelSpacing": [0.05, 0.05]}, 0.05),
        ({"PixelSpacing": [0.07, 0.07], "ImagerPixelSpacing": [1, 1]}, 0.07),
        (IMAGER | DISTANCES, 0.05),
        (IMAGER | DISTANCES | FACTOR, 0.0625),
        (IMAGER | DISTANCES | {"DistanceSourceToPatient": 0}, 0.1),
        (IMAGER | DISTANCES | {"DistanceSourceToPatient": 20}, 0.1),
        (IMAGER | DISTANCES | {"PixelSpacing": [0.08, 0.08]}, 0.08),
        (IMAGER | make_shared_geometry(**FACTOR), 0.0625),
        (IMAGER | make_shared_geometry(**DISTANCES), 0.05),
    ],
)
def test_header_spacing(tmp_path, header, expected):
    image = open_image(save_dicom(tmp_path / "image.dcm", **{"Modality": "MG"} | header))
    assert image.mm_per_pixel == (expected and pytest.approx((expected, expected)))


def test_lesion_size_uses_the_spacing_of_the_outline_frame(tmp_path):
    image = open_image(save_tomosynthesis(tmp_path / "slices.dcm"))
    size = lesion_size(image, Outline(make_box_points(10, 10, 50, 40), frame=2))
    assert size.longest == pytest.approx(50 * 0.09)


def test_colour_flow_pane_has_a_scale_and_colour_box_takes_the_tissue_scale(tmp_path):
    regions = [
        make_ultrasound_region((0, 0, 39, 59)),
        make_ultrasound_region((5, 5, 30, 30), cm=(0.03, 0.03), kind=2),
        make_ultrasound_region((40, 0, 79, 59), cm=(0.02, 0.02), kind=2),
    ]
    image = open_image(save_dicom(tmp_path / "dual.dcm", SequenceOfUltrasoundRegions=regions))
    assert image.get_mm_per_pixel(make_box_points(10, 10, 20, 20)) == pytest.approx((0.1, 0.1))
    assert image.get_mm_per_pixel(make_box_points(50, 10, 60, 20)) == pytest.approx((0.2, 0.2))
    assert image.get_mm_per_pixel(make_box_points(30, 10, 60, 20)) is None


@pytest.mark.parametrize("mm_per_pixel", [80, 8, 8e-5, 0, -1, np.nan, (0.08, 80), (1, 1, 1)])
def test_implausible_scale_is_rejected(mm_per_pixel):
    with pytest.raises(InputError, match=r"mm.per.pixel"):
        Image.from_array(make_speckle(), mm_per_pixel=mm_per_pixel)


@pytest.mark.parametrize(
    ("name", "frame", "x", "expected"),
    [
        ("default-spacing", 0, 10, None),
        ("default-spacing-beside-real", 0, 10, 0.1),
        ("magnified-by-distances", 0, 10, 0.1 / 1.8),
        ("magnified-in-functional-group", 0, 10, 0.1 / 1.8),
        ("spacing-per-slice", 2, 10, 0.09),
        ("dual-pane-colour-flow", 0, 10, 0.1),
        ("dual-pane-colour-flow", 0, 150, 0.1),
    ],
)
def test_spacing_of_sample_files(data, name, frame, x, expected):
    image = open_image(data / "failing-inputs" / f"{name}.dcm")
    size = lesion_size(image, Outline(make_box_points(x, 10, x + 60, 40), frame=frame))
    assert size.mm_per_pixel == (expected and pytest.approx((expected, expected), rel=1e-3))
