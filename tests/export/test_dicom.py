import io
import shutil
import subprocess

import highdicom
import numpy as np
import PIL.Image
import pydicom
import pytest

from lobula import InputError, Outline, open_image
from lobula.export.dicom.segmentation import encode_segmentation
from lobula.export.dicom.structured_report import encode_structured_reports
from lobula.lesions.dimensions import measure_lesion
from lobula.lesions.grouping import Lesion, group_lesions
from lobula.reports.examination import ExaminationReport
from tests.export.factories import FINDINGS, make_ellipse, make_view
from tests.io.factories import (
    make_box_points,
    make_dicom,
    make_speckle,
    make_ultrasound_region,
    save_dicom,
)
from tests.reports.factories import load_report, make_examination_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
needs_tools = pytest.mark.skipif(
    not all(map(shutil.which, ("dciodvfy", "dsrdump", "dcmj2pnm"))),
    reason="dicom3tools and dcmtk are not installed",
)
MALFORMED_TAGS = {"PatientBirthDate": "00000000", "StudyTime": "11:25:01", "PatientSex": "female"}


def export_dicom_files(image, outlines, directory):
    lesions = [
        make_view(image, outline, "A1", n, "Müller\\李", FINDINGS, is_assisted=n == 2)
        for n, outline in enumerate(outlines, 1)
    ]
    (content,) = encode_structured_reports(ExaminationReport(group_lesions(lesions)))
    (directory / "sr.dcm").write_bytes(content)
    (directory / "seg.dcm").write_bytes(encode_segmentation(lesions))
    return directory / "sr.dcm", directory / "seg.dcm"


@pytest.fixture(scope="module", params=[None, 2], ids=["still", "loop"])
def dicom_exports(request, tmp_path_factory):
    directory, frame = tmp_path_factory.mktemp("dicom"), request.param
    source = make_dicom(
        make_speckle((3, 61, 79) if frame else (61, 79)),
        SpecificCharacterSet="ISO_IR 100",
        PatientName="Sjögren^Åsa",
        BodyPartExamined="BREAST",
        SequenceOfUltrasoundRegions=[make_ultrasound_region((0, 0, 78, 60), (0.01, 0.02))],
        **MALFORMED_TAGS,
    )
    del source.PatientID
    image = open_image(save_dicom(directory / "source", source), frame or 0)
    outlines = [
        Outline(make_box_points(10, 10, 50, 25), frame=frame),
        make_ellipse(70, 40, 20, 10, frame),
    ]
    return source, frame, *export_dicom_files(image, outlines, directory)


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return process.stdout + process.stderr


def get_dciodvfy_errors(path):
    return [
        line
        for line in run_command("dciodvfy", path).splitlines()
        if line.startswith(("Error", "Abort"))
    ]


def test_structured_report_is_unverified_and_has_outline_and_sizes(dicom_exports):
    source, frame, path, _ = dicom_exports
    report = highdicom.sr.srread(path)
    assert (report.VerificationFlag, report.PatientName) == ("UNVERIFIED", "Sjögren^Åsa")
    assert (report.StudyTime, report.PatientBirthDate, report.PatientSex) == ("112501", "", "F")
    first, clipped = report.content.get_planar_roi_measurement_groups()
    assert first.roi.value.tolist() == [*make_box_points(10, 10, 50, 25), [10, 10]]
    assert clipped.roi.value[:, 0].max() == 79
    sizes = {item.name.meaning: (item.value, item.unit.value) for item in first.get_measurements()}
    assert (sizes["Long axis"], sizes["Area"]) == ((5, "mm"), (12, "mm2"))
    reference = first.roi.ContentSequence[0].ReferencedSOPSequence[0]
    assert reference.ReferencedSOPClassUID == source.SOPClassUID
    assert reference.get("ReferencedFrameNumber") == (frame and frame + 1)


def test_segmentation_has_lesion_pixels_on_referenced_frame(dicom_exports):
    source, frame, _, path = dicom_exports
    segmentation = pydicom.dcmread(path)
    assert (
        segmentation.pixel_array[0].sum() == segmentation.pixel_array[0, 10:25, 10:50].sum() == 600
    )
    assert [item.SegmentAlgorithmType for item in segmentation.SegmentSequence] == [
        "MANUAL",
        "SEMIAUTOMATIC",
    ]
    for group in segmentation.PerFrameFunctionalGroupsSequence:
        reference = group.DerivationImageSequence[0].SourceImageSequence[0]
        assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
        assert reference.ReferencedSOPClassUID == source.SOPClassUID
        assert reference.get("ReferencedFrameNumber") == (frame and frame + 1)


@needs_tools
def test_exports_pass_dciodvfy_and_load_in_dcmtk(dicom_exports, tmp_path):
    _, _, report, segmentation = dicom_exports
    assert get_dciodvfy_errors(report) == get_dciodvfy_errors(segmentation) == []
    dump = run_command("dsrdump", report)
    assert '"Area")="12.0" (mm2' in dump
    assert "\nE: " not in f"\n{dump}"
    run_command("dcmj2pnm", "+F", "2", segmentation, tmp_path / "second.pgm")
    second = np.asarray(PIL.Image.open(tmp_path / "second.pgm")) > 0
    assert np.array_equal(second, pydicom.dcmread(segmentation).pixel_array[1])


@needs_tools
def test_exports_of_real_headers_have_only_source_uid_errors(data, tmp_path):
    files = [*data.glob("formats/us/*"), *data.glob("formats/xray/*"), *data.glob("formats/mg/s*")]
    for path in files:
        image = open_image(path)
        for exported_path in export_dicom_files(
            image, [make_ellipse(60, 60, 30, 20, image.frame)], tmp_path
        ):
            assert [
                line for line in get_dciodvfy_errors(exported_path) if '"999.' not in line
            ] == [], path
    assert len(files) == 13


def test_long_outline_is_preserved_and_missing_uid_is_rejected(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 9000, endpoint=False)
    outline = Outline(30 + 20 * np.column_stack([np.cos(angles), np.sin(angles)]))
    report, _ = export_dicom_files(open_image(save_dicom(tmp_path / "a")), [outline], tmp_path)
    (group,) = highdicom.sr.srread(report).content.get_planar_roi_measurement_groups()
    assert np.abs(group.roi.value[:-1] - outline.points).max() < 1e-5
    with pytest.raises(InputError, match="no StudyInstanceUID"):
        export_dicom_files(
            open_image(save_dicom(tmp_path / "b", StudyInstanceUID="")), [outline], tmp_path
        )


def test_structured_report_has_the_whole_examination(tmp_path):
    report = load_report(make_examination_study(tmp_path)).with_assessments(None)
    (content,) = encode_structured_reports(report)
    document = highdicom.sr.srread(io.BytesIO(content))
    radial, antiradial, other = document.content.get_planar_roi_measurement_groups()
    assert radial.tracking_uid == antiradial.tracking_uid != other.tracking_uid
    record, model = document.content.get_image_measurement_groups(tracking_uid=radial.tracking_uid)
    values = {item.name.meaning: item.value for item in record.get_measurements()}
    dimensions = measure_lesion(report.lesions[0])
    expected = {
        "Length": dimensions.length_mm,
        "Width": dimensions.width_mm,
        "Height": dimensions.height_mm,
        "Distance": 7,
        "Interval": 184,
        "Distance from nipple": 35,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    malignancy = report.assessments[report.lesions[0]].malignancy
    assert "Model's" not in str(record)
    assert any(
        malignancy.probability_text in item.get("TextValue", "")
        for item in model[0].ContentSequence
    )
    if shutil.which("dciodvfy") and shutil.which("dsrdump"):
        (path := tmp_path / "sr.dcm").write_bytes(content)
        assert get_dciodvfy_errors(path) == []
        assert "\nE: " not in f"\n{run_command('dsrdump', path)}"


def test_structured_report_never_refers_to_another_patients_image(tmp_path):
    images = [open_image(save_dicom(tmp_path / name, PatientID=name)) for name in ("a", "b")]
    lesion = Lesion("", tuple(make_view(image, make_ellipse(30, 30, 9, 9)) for image in images))
    contents = encode_structured_reports(ExaminationReport([lesion]))
    documents = [highdicom.sr.srread(io.BytesIO(content)) for content in contents]
    assert [document.PatientID for document in documents] == ["a", "b"]
    assert [len(item.content.get_planar_roi_measurement_groups()) for item in documents] == [1, 1]
