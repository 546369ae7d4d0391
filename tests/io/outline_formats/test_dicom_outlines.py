"""DICOM segmentations, masks and structured reports as outline files."""

import highdicom
import numpy as np
import pytest
from pydicom import uid

from lobula import InputError, open_image, read_outlines
from lobula.io.directories.scanning import scan_directory
from lobula.io.outlines import NoOutlineError, import_outlines, is_outline_file
from tests.io.factories import make_dicom, make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    DBT_ORIGIN,
    SHAPE,
    make_mask,
    make_mask_stack,
    make_segmentation,
    make_source_dicom,
    make_tomosynthesis,
    paint_outlines,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_segmentation_gives_each_segment_with_its_label(tmp_path, kind):
    source, second = make_source_dicom(), np.zeros(SHAPE, np.uint8)
    second[40:57, 50:71] = 1
    pixels = np.stack([make_mask(), second], axis=-1)[None]
    if kind == "FRACTIONAL":
        pixels = 0.3 + 0.4 * pixels
    path = save_dicom(tmp_path / "seg", make_segmentation([source], pixels, kind, ("a", "b")))
    first, other = read_outlines(path, open_image(save_dicom(tmp_path / "scan", source)))
    assert (first.label, other.label, first.frame) == ("a", "b", None)
    assert np.array_equal(paint_outlines([first]), make_mask())
    assert np.array_equal(paint_outlines([other]), second)
    assert is_outline_file(path) and not is_outline_file(tmp_path / "scan")
    assert read_outlines(path) == [first, other]


def test_segmentation_of_another_image_is_rejected(tmp_path):
    path = save_dicom(tmp_path / "seg", make_segmentation([make_source_dicom()], make_mask()))
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, open_image(save_dicom(tmp_path / "other", make_source_dicom())))
    converted = open_image(save_image(tmp_path / "scan.png", make_speckle(SHAPE)))
    assert "check the fit" in import_outlines(path, converted).notes[0]
    with pytest.raises(InputError, match="another size"):
        read_outlines(path, open_image(save_image(tmp_path / "a.png", make_speckle((79, 61)))))


def test_segmentation_of_a_series_gives_only_the_open_slice(tmp_path):
    sources = [
        make_source_dicom(
            SOPClassUID=uid.MRImageStorage,
            FrameOfReferenceUID="1.2.3",
            ImagePositionPatient=[0, 0, index],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[0.5, 0.5],
            SliceThickness=1,
        )
        for index in range(5)
    ]
    path = save_dicom(tmp_path / "seg", make_segmentation(sources, make_mask_stack()))
    outlines = read_outlines(path, open_image(save_dicom(tmp_path / "2", sources[2])))
    assert np.array_equal(paint_outlines(outlines), make_mask_stack()[2])
    with pytest.raises(NoOutlineError):
        read_outlines(path, open_image(save_dicom(tmp_path / "0", sources[0])))


@pytest.mark.parametrize("is_reoriented", [False, True])
def test_segmentation_of_tomosynthesis_is_one_lesion(tmp_path, is_reoriented):
    source, pixels = make_tomosynthesis(), make_mask_stack()
    options = {"pixel_measures": highdicom.PixelMeasuresSequence([0.2, 0.1], 2, 2)}
    if is_reoriented:  # Cropped to rows 3 to 39, which are stored from the bottom up.
        pixels, (x, y, z) = pixels[:, 39:2:-1], DBT_ORIGIN
        options["plane_orientation"] = highdicom.PlaneOrientationSequence(
            "PATIENT", [0, -1, 0, -1, 0, 0]
        )
        options["plane_positions"] = [
            highdicom.PlanePositionSequence("PATIENT", [x + 39 * 0.2, y, z + 2 * frame])
            for frame in range(5)
        ]
    path = save_dicom(tmp_path / "seg", make_segmentation([source], pixels, **options))
    (lesion,) = import_outlines(path, open_image(save_dicom(tmp_path / "dbt", source))).lesions
    assert np.array_equal(paint_outlines(lesion, (5, *SHAPE)), make_mask_stack())


def test_slices_without_frame_numbers_are_placed_by_position_or_rejected(tmp_path):
    source = make_tomosynthesis()
    image = open_image(save_dicom(tmp_path / "dbt", source))
    segmentation = make_segmentation([source], make_mask_stack())
    for group in segmentation.PerFrameFunctionalGroupsSequence:
        del group.DerivationImageSequence
    outlines = read_outlines(save_dicom(tmp_path / "seg", segmentation), image)
    assert np.array_equal(paint_outlines(outlines, (5, *SHAPE)), make_mask_stack())
    del segmentation.FrameOfReferenceUID
    with pytest.raises(InputError, match="does not say which frames"):
        read_outlines(save_dicom(tmp_path / "seg", segmentation), image)


def make_cbis_file(pixels, patient_id):
    return make_dicom(
        pixels, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="MG", PatientID=patient_id
    )


def test_mask_saved_as_dicom_is_read_as_cbis_ddsm_ships_it(tmp_path):
    case_id = "Mass-Training_P_00001_LEFT_CC"
    scan = make_cbis_file(make_speckle(SHAPE, upper_bound=65535, dtype=np.uint16), case_id)
    image = open_image(save_dicom(tmp_path / "full mammogram images" / "1-1.dcm", scan))
    path = tmp_path / "ROI mask images" / "1-2.dcm"
    save_dicom(path, make_cbis_file(255 * make_mask(), f"{case_id}_1"))
    assert np.array_equal(paint_outlines(read_outlines(path, image)), make_mask())
    assert is_outline_file(path)
    assert [entry.path for entry in scan_directory(tmp_path).entries] == [image.path]
    with pytest.raises(InputError, match="not a mask"):
        read_outlines(image.path, image)
    save_dicom(path, make_cbis_file(255 * make_mask(), "Mass-Training_P_00001_LEFT_MLO_1"))
    with pytest.raises(InputError, match="patient IDs differ"):
        read_outlines(path, image)


def test_report_circle_and_ellipse_become_outlines(tmp_path):
    source = make_source_dicom()
    reference = highdicom.sr.SourceImageForRegion.from_source_image(source)
    regions = {"CIRCLE": [[20, 20], [20, 30]], "ELLIPSE": [[40, 40], [70, 40], [55, 35], [55, 45]]}
    groups = [
        highdicom.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            highdicom.sr.TrackingIdentifier(highdicom.UID(), kind),
            highdicom.sr.ImageRegion(kind, np.array(points, float), reference),
        )
        for kind, points in regions.items()
    ]
    procedure = highdicom.sr.CodedConcept("363679005", "SCT", "Imaging procedure")
    content = highdicom.sr.MeasurementReport(highdicom.sr.ObservationContext(), procedure, groups)
    report = highdicom.sr.ComprehensiveSR([source], content, highdicom.UID(), 2, highdicom.UID(), 1)
    path = save_dicom(tmp_path / "sr", report)
    outlines = read_outlines(path, open_image(save_dicom(tmp_path / "scan", source)))
    assert {outline.label: outline.bounds for outline in outlines} == {
        "CIRCLE": pytest.approx((10, 10, 30, 30)),
        "ELLIPSE": pytest.approx((40, 35, 70, 45)),
    }
    assert is_outline_file(path)
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, open_image(save_dicom(tmp_path / "other", make_source_dicom())))


def test_no_real_dicom_image_is_taken_for_an_outline_file(data):
    paths = [path for name in ("us", "mg", "xray") for path in (data / "formats" / name).iterdir()]
    assert len(paths) > 10
    assert [path.name for path in paths if is_outline_file(path)] == []
