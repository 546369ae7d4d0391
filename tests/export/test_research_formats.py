"""NIfTI, NRRD, COCO and DICOM exports, read by independent libraries and by Lobula."""

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from pycocotools.coco import COCO

from lobula import InputError, Outline, open_image, read_outlines
from lobula.export.writing import export_dataset
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.io.outlines import import_outlines
from tests.export.factories import make_study
from tests.export.test_dicom import get_dciodvfy_errors, needs_tools
from tests.io.factories import make_box_points, make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    DBT_ORIENTATION,
    POINTS,
    SHAPE,
    make_itk_image,
    make_mask,
    make_mask_stack,
    make_source_dicom,
    make_tomosynthesis,
    paint_outlines,
    save_itk_image,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
SUFFIXES = {"nifti": ".nii.gz", "nrrd": ".seg.nrrd"}
SLICES = [Outline(np.add(POINTS, (frame, 0)), frame=frame) for frame in (1, 2, 3)]


def export_outlines(path, outlines, key, mm_per_pixel=""):
    """Export `outlines` of the image at `path`, and return the image and the written paths."""
    directory, image = path.parent, open_image(path)
    (directory / "a.geojson").write_bytes(encode_geojson(outlines, image))
    manifest = directory / "manifest.csv"
    manifest.write_text(f"image,outline,mm_per_pixel\n{path.name},a.geojson,{mm_per_pixel}")
    summary = export_dataset(manifest, directory / "out", [key], replace=True)
    assert summary.problems == []
    return image, [directory / "out" / name for name in summary.files]


@pytest.mark.parametrize("key", SUFFIXES)
def test_label_map_has_the_pixels_scale_and_names(tmp_path, key):
    outlines = [Outline(POINTS, "Tumör\n\n1"), Outline(make_box_points(50, 40, 70, 55))]
    scan = save_image(tmp_path / "scan.png", make_speckle(SHAPE))
    image, (path,) = export_outlines(scan, outlines, key, 0.08)
    volume, expected = SimpleITK.ReadImage(str(path)), make_mask()
    expected[40:55, 50:70] = 2
    assert path.name == f"scan{SUFFIXES[key]}"
    assert np.array_equal(SimpleITK.GetArrayFromImage(volume)[0], expected)
    assert volume.GetSpacing() == pytest.approx((0.08, 0.08, 1))
    assert volume.GetDirection() == tuple(np.eye(3).flat)
    assert [(item.label.split(), item.area) for item in read_outlines(path, image)] == [
        (["Tumör", "1"], 625),
        (["Lesion", "2"], 300),
    ]
    other = open_image(save_image(tmp_path / "other.png", make_speckle(SHAPE, seed=1)))
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, other)


@pytest.mark.parametrize("key", SUFFIXES)
def test_label_map_is_on_the_grid_of_its_source_volume(tmp_path, key):
    def reorient(array):
        return SimpleITK.DICOMOrient(make_itk_image(array, (0.1, 0.2, 2), (5, -6, 7)), "ARS")

    scan = save_itk_image(tmp_path / "scan.nii.gz", reorient(make_speckle((5, *SHAPE))))
    image, (path,) = export_outlines(scan, SLICES, key)
    volume, expected = SimpleITK.ReadImage(str(path)), reorient(make_mask_stack())
    # SimpleITK refuses to compare images that occupy different physical space.
    assert not SimpleITK.GetArrayFromImage(volume != expected).any()
    (lesion,) = import_outlines(path, image).lesions
    assert np.array_equal(paint_outlines(lesion, (5, *SHAPE)), make_mask_stack())


def test_overlapping_lesions_get_further_files_which_a_replacement_removes(tmp_path):
    scan = save_image(tmp_path / "scan.png", make_speckle(SHAPE))
    outlines = [Outline(POINTS), Outline(make_box_points(10, 10, 40, 30))]
    image, paths = export_outlines(scan, outlines, "nifti")
    assert [read_outlines(path, image)[0].area for path in paths] == [625, 600]
    export_outlines(scan, outlines[:1], "nifti")
    assert [path.exists() for path in paths] == [True, False]


def test_coco_has_one_file_for_each_reader_and_reads_back(tmp_path):
    lines = ["image,outline,reader"]
    for shift, (name, reader) in enumerate([("a", "AB"), ("b", "AB"), ("a", "CD")]):
        save_image(tmp_path / "scans" / f"{name}.png", make_speckle(SHAPE, seed=ord(name)))
        save_image(tmp_path / f"{shift}.png", make_mask(shift=shift))
        lines.append(f"scans/{name}.png,{shift}.png,{reader}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    summary = export_dataset(tmp_path, tmp_path / "out", ["coco"])
    assert summary.files == ["coco/lesions_AB.json", "coco/lesions_CD.json"]
    assert len(list((tmp_path / "out/coco").iterdir())) == 2
    path = tmp_path / "out" / summary.files[0]
    coco = COCO(str(path))
    for shift, annotation in enumerate(coco.anns.values()):
        image = open_image(tmp_path / coco.imgs[annotation["image_id"]]["file_name"])
        assert np.array_equal(coco.annToMask(annotation), make_mask(shift=shift))
        assert np.array_equal(paint_outlines(read_outlines(path, image)), make_mask(shift=shift))
    assert len(coco.anns) == 2
    with pytest.raises(InputError, match=r"lesions_AB\.json and 1 more"):
        export_dataset(tmp_path, tmp_path / "out", ["coco"])


def test_study_exports_name_no_patient_and_coco_is_matched_by_pixels(tmp_path):
    summary = export_dataset(make_study(tmp_path).directory, tmp_path / "out", ["coco", "nrrd"])
    for name in summary.files:
        path = tmp_path / "out" / name
        assert b"Example" not in name.encode() + path.read_bytes()
        assert len(read_outlines(path, open_image(tmp_path / "Example Patient.dcm"))) == 1
    assert len(summary.files) == 2


@pytest.mark.parametrize("key", ["sr", "seg"])
@pytest.mark.parametrize("frame", [None, 2])
def test_dicom_exports_read_back_with_nested_lesions(tmp_path, key, frame):
    source = make_source_dicom(make_speckle((3, *SHAPE) if frame else SHAPE))
    outlines = [Outline(POINTS, "a", frame), Outline(make_box_points(9, 9, 19, 30), "b", frame)]
    image, (path,) = export_outlines(save_dicom(tmp_path / "scan.dcm", source), outlines, key)
    assert [
        (item.label, item.frame, item.area, item.bounds) for item in read_outlines(path, image)
    ] == [(item.label, item.frame, item.area, item.bounds) for item in outlines]


@pytest.mark.parametrize("is_spacing_shared", [True, False])
def test_segmentation_keeps_the_geometry_of_tomosynthesis(tmp_path, is_spacing_shared):
    source = make_tomosynthesis(is_spacing_shared)
    image, (path,) = export_outlines(save_dicom(tmp_path / "dbt.dcm", source), SLICES, "seg")
    segmentation = pydicom.dcmread(path)
    assert segmentation.FrameOfReferenceUID == source.FrameOfReferenceUID
    assert len(segmentation.SegmentSequence) == 1
    (shared_group,) = segmentation.SharedFunctionalGroupsSequence
    assert shared_group.PlaneOrientationSequence[0].ImageOrientationPatient == DBT_ORIENTATION
    for group, pixels in zip(
        segmentation.PerFrameFunctionalGroupsSequence, segmentation.pixel_array, strict=True
    ):
        (reference,) = group.DerivationImageSequence[0].SourceImageSequence
        frame = reference.ReferencedFrameNumber - 1
        source_group = source.PerFrameFunctionalGroupsSequence[frame]
        assert np.array_equal(pixels, make_mask_stack()[frame])
        assert group.PlanePositionSequence == source_group.PlanePositionSequence
        (measures,) = (shared_group if is_spacing_shared else group).PixelMeasuresSequence
        assert measures.PixelSpacing[::-1] == list(image.at_frame(frame).mm_per_pixel)
    if is_spacing_shared:
        assert highdicom.seg.segread(path).get_volume().spacing == (2, 0.2, 0.1)
    (lesion,) = import_outlines(path, image).lesions
    assert np.array_equal(paint_outlines(lesion, (5, *SHAPE)), make_mask_stack())


@needs_tools
@pytest.mark.parametrize("is_spacing_shared", [True, False])
def test_segmentation_of_tomosynthesis_passes_dciodvfy(tmp_path, is_spacing_shared):
    scan = save_dicom(tmp_path / "dbt.dcm", make_tomosynthesis(is_spacing_shared))
    assert get_dciodvfy_errors(export_outlines(scan, SLICES, "seg")[1][0]) == []
