import shutil
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import pixel_array

from lobula import InputError, open_image
from tests.io.factories import (
    encapsulate_frames,
    encode_pixels,
    make_dicom,
    make_dicom_item,
    make_speckle,
    make_ultrasound_region,
    save_dicom,
)

PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"
MAMMOGRAM = {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation}
RAMP = np.arange(0, 4096, 8, dtype=np.uint16).reshape(16, 32)


@pytest.fixture
def open_dicom_image(tmp_path):
    return lambda *pixels, **header: open_image(
        save_dicom(tmp_path / "i", make_dicom(*pixels, **header))
    )


@pytest.mark.parametrize(
    "name",
    [
        *("CT_small", "MR_small_bigendian", "MR_small_implicit", "MR_small_padded", "MR_small_RLE"),
        *("MR_small_jp2klossless", "MR_small_jpeg_ls_lossless", "JPEG2000", "image_dfl"),
        *("J2K_pixelrep_mismatch", "SC_rgb_jpeg_gdcm", "SC_rgb_jpeg_dcmtk"),
        *("SC_jpeg_no_color_transform", "SC_rgb_dcmtk_+eb+cy+n1", "SC_rgb_rle_2frame"),
        *("SC_ybr_full_422_uncompressed", "SC_rgb_small_odd", "ExplVR_BigEnd"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pixels_match_pydicom(name):
    path = PYDICOM_FILES / f"{name}.dcm"
    expected = pixel_array(pydicom.dcmread(path), index=0)
    assert np.abs(open_image(path).pixels.astype(int) - expected).max() <= 1


@pytest.mark.skipif(not shutil.which("dcmcjpeg"), reason="dcmtk is not installed")
def test_lossless_jpeg_is_exact_and_corruption_is_rejected(tmp_path):
    pixels = make_speckle(upper_bound=4096, dtype=np.uint16)
    uncompressed, compressed = (
        save_dicom(tmp_path / "a", make_dicom(pixels, bits=12)),
        tmp_path / "b",
    )
    subprocess.run(["dcmcjpeg", "+e1", uncompressed, compressed], check=True)
    content = compressed.read_bytes()
    compressed.write_bytes(content[:-3000] + b"\xff\xd9" + content[-2998:])
    with pytest.raises(InputError, match="damaged"):
        open_image(compressed)
    compressed.write_bytes(content)
    assert np.array_equal(open_image(compressed).pixels, pixels)


def test_fragmented_cine_decodes_each_frame(tmp_path):
    frames = np.repeat(np.arange(5, dtype=np.uint8) * 50, 60 * 80).reshape(5, 60, 80)
    streams = [encode_pixels(frame, "JPEG") for frame in frames]
    cine = encapsulate_frames(
        make_dicom(frames, FrameTime=40), uid.JPEGBaseline8Bit, streams, fragments=3
    )
    image = open_image(save_dicom(tmp_path / "loop", cine), frame=3)
    assert (image.frame, image.frames, image.frame_seconds) == (3, 5, 0.04)
    assert [image.at_frame(i).display[0, 0] for i in range(5)] == [0, 50, 100, 150, 200]
    assert image.at_frame(0).fingerprint == image.fingerprint
    with pytest.raises(InputError, match="numbered 0 to 4"):
        image.at_frame(5)


def test_file_change_after_opening_cine_is_detected(tmp_path):
    image = open_image(save_dicom(tmp_path / "loop", make_dicom(make_speckle((3, 20, 20)))))
    save_dicom(tmp_path / "loop", make_dicom(make_speckle((4, 20, 20))))
    with pytest.raises(InputError, match="changed on disk"):
        image.at_frame(1)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_rescale_and_window_follow_dicom_standard(open_dicom_image, function):
    header = {"RescaleSlope": 2, "RescaleIntercept": -1000, "VOILUTFunction": function}
    image = open_dicom_image(RAMP, WindowCenter=[3000, 100], WindowWidth=[2000, 50], **header)
    x = RAMP * 2.0 - 1000
    fraction = {
        "LINEAR": np.clip((x - 2999.5) / 1999 + 0.5, 0, 1),
        "LINEAR_EXACT": np.clip((x - 3000) / 2000 + 0.5, 0, 1),
        "SIGMOID": 1 / (1 + np.exp(-4 * (x - 3000) / 2000)),
    }[function]
    assert np.abs(image.display - 255 * fraction).max() <= 0.501
    assert list(image.windows) == ["Window 1", "Window 2", "Full range"]


def test_voi_lut_is_used_without_window(open_dicom_image):
    table = (np.linspace(0, 1, 4096) ** 2 * 65535).astype("<u2")
    lut = make_dicom_item(LUTDescriptor=[4096, 0, 16])
    lut.add_new("LUTData", "OW", table.tobytes())
    assert (
        np.abs(open_dicom_image(RAMP, VOILUTSequence=[lut]).display - table[RAMP] / 257).max()
        <= 0.51
    )


@pytest.mark.parametrize("header", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once(open_dicom_image, header):
    assert np.array_equal(
        open_dicom_image(make_speckle(), "MONOCHROME1", **header).display, 255 - make_speckle()
    )


@pytest.mark.parametrize(
    ("header", "scale", "source"),
    [
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [0.5, 0.5]}, (0.1, 0.2), "header"),
        ({"ImagerPixelSpacing": [0.1, 0.1]}, (0.1, 0.1), "detector"),
        (
            {
                "PixelSpacing": [0.09, 0.09],
                "ImagerPixelSpacing": [0.09, 0.09],
                "EstimatedRadiographicMagnificationFactor": 1.8,
            },
            (0.05, 0.05),
            "magnification of 1.8",
        ),
        ({"PixelSpacing": [0, 0]}, None, "no scale"),
        ({"PixelSpacing": [1, 1]}, None, "default"),
    ],
)
def test_mammogram_scale_and_source_come_from_header(open_dicom_image, header, scale, source):
    image = open_dicom_image(**MAMMOGRAM, **header)
    assert image.mm_per_pixel == (scale and pytest.approx(scale))
    assert source in image.calibration.source


def test_dual_view_regions_have_separate_scales(open_dicom_image):
    regions = [
        make_ultrasound_region((0, 0, 79, 59), (1, 1), units=0),
        make_ultrasound_region((0, 10, 39, 59), (0.01, -0.01)),
        make_ultrasound_region((40, 10, 79, 59), (0.02, 0.02)),
    ]
    image = open_dicom_image(SequenceOfUltrasoundRegions=regions)
    assert image.mm_per_pixel is None
    assert image.get_mm_per_pixel([(5, 20), (30, 40)]) == pytest.approx((0.1, 0.1))
    assert image.get_mm_per_pixel([(45, 20), (70, 40)]) == pytest.approx((0.2, 0.2))
    assert image.get_mm_per_pixel([(30, 20), (50, 40)]) is None
    assert image.get_mm_per_pixel([(5, 1), (30, 8)]) is None


def test_pixel_aspect_ratio_gives_no_scale(open_dicom_image):
    image = open_dicom_image(PixelAspectRatio=[4, 3])
    assert (image.mm_per_pixel, image.pixel_aspect) == (None, 4 / 3)
    assert image.with_scale(0.3, "a line").mm_per_pixel == pytest.approx((0.3, 0.4))


@pytest.mark.parametrize(
    ("header", "modality", "is_breast"),
    [
        ({}, "ultrasound", None),
        ({"BodyPartExamined": "BREAST"}, "ultrasound", True),
        ({"StudyDescription": "US Thyroid"}, "other", False),
        ({**MAMMOGRAM, "Modality": "OT"}, "mammography", True),
        ({"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}, "other", None),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}, None, None),
    ],
)
def test_modality_and_organ_come_from_header(open_dicom_image, header, modality, is_breast):
    image = open_dicom_image(**header)
    assert (image.modality, image.is_breast) == (modality, is_breast)


def test_declared_modality_does_not_override_header(open_dicom_image):
    assert open_dicom_image(**MAMMOGRAM).with_modality("ultrasound").modality == "mammography"
    assert (
        open_dicom_image(BodyPartExamined="LIVER").with_modality("ultrasound").modality == "other"
    )
    assert open_dicom_image().with_modality("ultrasound").is_breast


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"Rows": 20000, "Columns": 20000}, "limit is 200 megapixels"),
        ({"Rows": 100}, "4,800 of the 8,000 bytes"),
        ({"Rows": 30}, "announces 2,400"),
        ({"NumberOfFrames": 10**9}, "bytes of pixels announced"),
        ({"PhotometricInterpretation": "CMYK"}, "not supported"),
    ],
)
def test_header_inconsistent_with_pixel_data_is_rejected(open_dicom_image, header, message):
    with pytest.raises(InputError, match=message):
        open_dicom_image(**header)


def test_undecodable_file_error_names_file_and_reason(tmp_path):
    video = save_dicom(
        tmp_path / "video", encapsulate_frames(make_dicom(), uid.MPEG4HP41, [b"\0" * 64])
    )
    other_size = encapsulate_frames(
        make_dicom(), uid.JPEGBaseline8Bit, [encode_pixels(make_speckle((9, 9)), "JPEG")]
    )
    for path, message in {
        PYDICOM_FILES / "test-SR.dcm": "it is a Comprehensive SR",
        PYDICOM_FILES / "dicomdirtests" / "DICOMDIR": "Open the folder",
        PYDICOM_FILES / "MR_truncated.dcm": "8,130 of the 8,192",
        video: "MPEG-4",
        save_dicom(tmp_path / "size", other_size): "holds 9 × 9",
    }.items():
        with pytest.raises(InputError, match=message) as error_info:
            open_image(path)
        assert path.name in str(error_info.value)
