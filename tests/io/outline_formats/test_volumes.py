"""NIfTI and NRRD as images and as label maps, against SimpleITK."""

import gzip
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK

from lobula import InputError, open_image, read_outlines
from lobula.io.directories.scanning import scan_directory
from lobula.io.outlines import import_outlines, is_outline_file
from tests.io.factories import make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    SHAPE,
    make_itk_image,
    make_mask,
    make_mask_stack,
    make_tomosynthesis,
    paint_outlines,
    save_itk_image,
)

GEOMETRY = {"spacing": (0.1, 0.2, 1.5), "origin": (-30, 12, 7)}
STACK_SHAPE = (5, *SHAPE)
with_suffixes = pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
with_orientations = pytest.mark.parametrize("orientation", ["LPS", "RAS", "LAI", "PLS", "ARI"])


@pytest.fixture
def png_image(tmp_path):
    return open_image(save_image(tmp_path / "scan.png", make_speckle(SHAPE)))


@pytest.fixture
def volume_image(tmp_path):
    volume = make_itk_image(make_speckle(STACK_SHAPE), **GEOMETRY)
    return open_image(save_itk_image(tmp_path / "scan.nrrd", volume))


@with_suffixes
@with_orientations
def test_image_is_displayed_upright_with_its_spacing(tmp_path, suffix, orientation):
    pixels = make_speckle((1, *SHAPE), upper_bound=4000, dtype=np.int16)
    volume = SimpleITK.DICOMOrient(make_itk_image(pixels, **GEOMETRY), orientation)
    path = save_itk_image(tmp_path / f"scan{suffix}", volume)
    image = open_image(path)
    assert np.array_equal(image.pixels, pixels[0])
    assert (image.mm_per_pixel, image.pixel_aspect, image.frames) == ((0.1, 0.2), 2, 1)
    assert not is_outline_file(path)


@with_suffixes
def test_colour_image_with_unit_spacing_has_no_scale(tmp_path, suffix):
    pixels = make_speckle((*SHAPE, 3))
    volume = SimpleITK.GetImageFromArray(pixels, isVector=True)
    image = open_image(save_itk_image(tmp_path / f"scan{suffix}", volume))
    assert np.array_equal(image.pixels, pixels)
    assert image.mm_per_pixel is None
    assert "1 mm" in image.calibration.source


def test_nifti_units_scaling_and_time_axis_are_applied(tmp_path):
    values = make_speckle((79, 61, 1, 3), dtype=np.int16)
    volume = nibabel.Nifti2Image(values, np.diag([80.0, 90, 1, 1]))
    volume.header.set_xyzt_units("micron")
    volume.header.set_slope_inter(2, -10)
    volume.to_filename(tmp_path / "cine.nii.gz")
    image = open_image(tmp_path / "cine.nii.gz", frame=2)
    assert (image.frames, image.mm_per_pixel) == (3, (0.08, 0.09))
    assert np.array_equal(image.pixels, 2 * values[:, :, 0, 2].T - 10)


@with_suffixes
@pytest.mark.parametrize("shape", [SHAPE, (1, *SHAPE)], ids=["2d", "3d"])
def test_mask_fits_png_image(tmp_path, png_image, suffix, shape):
    path = save_itk_image(tmp_path / f"mask{suffix}", make_mask().reshape(shape))
    imported = import_outlines(path, png_image)
    assert np.array_equal(paint_outlines(imported.outlines), make_mask())
    assert (imported.outlines[0].frame, imported.notes) == (None, ())
    assert read_outlines(path) == imported.outlines
    assert is_outline_file(path)


@with_orientations
def test_reoriented_mask_fits_png_image(tmp_path, png_image, orientation):
    mask = SimpleITK.DICOMOrient(make_itk_image(make_mask()[None], (0.1, 0.2, 1)), orientation)
    outlines = read_outlines(save_itk_image(tmp_path / "mask.nii", mask), png_image)
    assert np.array_equal(paint_outlines(outlines), make_mask())


@with_suffixes
@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLP", "AIR"])
def test_3d_mask_is_one_lesion_with_an_outline_on_each_slice(
    tmp_path, volume_image, suffix, orientation
):
    mask = SimpleITK.DICOMOrient(make_itk_image(make_mask_stack(), **GEOMETRY), orientation)
    imported = import_outlines(save_itk_image(tmp_path / f"mask{suffix}", mask), volume_image)
    assert np.array_equal(paint_outlines(imported.outlines, STACK_SHAPE), make_mask_stack())
    assert [[outline.frame for outline in lesion] for lesion in imported.lesions] == [[1, 2, 3]]


def test_separate_3d_components_are_separate_lesions(tmp_path, volume_image):
    mask = make_mask_stack()
    mask[[0, 1, 3], 40:55, 50:70] = 1
    path = save_itk_image(tmp_path / "mask.nrrd", make_itk_image(mask, **GEOMETRY))
    lesions = import_outlines(path, volume_image).lesions
    assert [[outline.frame for outline in lesion] for lesion in lesions] == [[0, 1], [1, 2, 3], [3]]


def test_mask_fits_tomosynthesis_as_itk_reads_it(tmp_path):
    path = save_dicom(tmp_path / "dbt.dcm", make_tomosynthesis())
    mask = make_itk_image(make_mask_stack())
    mask.CopyInformation(SimpleITK.ReadImage(str(path)))
    mask_path = save_itk_image(tmp_path / "mask.nii.gz", SimpleITK.DICOMOrient(mask, "RAI"))
    imported = import_outlines(mask_path, open_image(path))
    assert np.array_equal(paint_outlines(imported.outlines, STACK_SHAPE), make_mask_stack())
    assert imported.notes == ()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"direction": (-1, 0, 0, 0, 1, 0, 0, 0, 1)}, "flipped or shifted"),
        ({"direction": (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1)}, "rotated"),
        ({"origin": (-29, 12, 7)}, "flipped or shifted"),
        ({"origin": (-30, 12, 7.7)}, "between the image's pixels"),
        ({"spacing": (0.2, 0.2, 1.5)}, "0.2 mm where the image's is 0.1 mm"),
    ],
)
def test_mask_on_another_grid_is_rejected(tmp_path, volume_image, change, cause):
    mask = make_itk_image(make_mask_stack(), **GEOMETRY | change)
    with pytest.raises(InputError, match=f"mask.nii.*{cause}"):
        read_outlines(save_itk_image(tmp_path / "mask.nii", mask), volume_image)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (make_itk_image(make_mask().T), "rows and columns are swapped"),
        (make_itk_image(make_mask((50, 79))), "another size: 79 × 50"),
        (make_itk_image(make_mask_stack()), "5 frames; the image has 1"),
        (make_itk_image(make_mask(), direction=(1, 0, 0, -1)), "flipped or rotated"),
        (make_itk_image(make_speckle(SHAPE)), "not a mask"),
        (make_itk_image(0 * make_mask()), "mask is empty"),
    ],
    ids=["transposed", "size", "frames", "flipped", "scan", "empty"],
)
def test_mask_that_does_not_fit_png_image_is_rejected(tmp_path, png_image, mask, cause):
    with pytest.raises(InputError, match=cause):
        read_outlines(save_itk_image(tmp_path / "mask.nrrd", mask), png_image)


def test_mask_without_position_follows_the_stored_order_of_a_flipped_image(tmp_path):
    scan = SimpleITK.DICOMOrient(make_itk_image(make_speckle((1, *SHAPE)), **GEOMETRY), "RPS")
    image = open_image(save_itk_image(tmp_path / "scan.nii", scan))
    imported = import_outlines(save_itk_image(tmp_path / "mask.nii", make_mask()[:, ::-1]), image)
    assert np.array_equal(paint_outlines(imported.outlines), make_mask())
    assert "no position" in imported.notes[0]


def test_mask_without_orientation_is_ambiguous_only_on_a_square_image(tmp_path, png_image):
    path = tmp_path / "mask.nii"
    nibabel.Nifti1Image(make_mask().T, np.eye(4)).to_filename(path)
    assert np.array_equal(paint_outlines(read_outlines(path, png_image)), make_mask())
    nibabel.Nifti1Image(make_mask((64, 64)), np.eye(4)).to_filename(path)
    with pytest.raises(InputError, match="square image"):
        read_outlines(path, open_image(save_image(tmp_path / "a.png", make_speckle((64, 64)))))
    nibabel.Nifti1Image(make_speckle((64, 64)), np.eye(4)).to_filename(tmp_path / "square.nii")
    assert len(read_outlines(path, open_image(tmp_path / "square.nii"))) == 1


def make_slicer_fields(offset, extent):
    geometry = f"-1;0;0;0;0;-1;0;0;0;0;1;0;0;0;0;1;{extent};"
    return {
        "Segment0_Name": "Tumör",
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segmentation_ReferenceImageExtentOffset": offset,
        "Segmentation_ConversionParameters": f"Reference image geometry|{geometry}|Help.&",
    }


def test_cropped_slicer_segmentation_is_placed_on_its_volume(tmp_path, volume_image):
    crop = make_itk_image(make_mask_stack(), **GEOMETRY)[7:50, 4:40, 1:4]
    fields = make_slicer_fields("7 4 1", "0;78;0;60;0;4")
    outlines = read_outlines(save_itk_image(tmp_path / "a.seg.nrrd", crop, **fields), volume_image)
    assert np.array_equal(paint_outlines(outlines, STACK_SHAPE), make_mask_stack())
    assert {outline.label for outline in outlines} == {"Tumör"}


def test_cropped_slicer_segmentation_is_checked_against_png_size(tmp_path, png_image):
    crop, path = make_itk_image(make_mask()[None])[7:50, 4:40, :], tmp_path / "a.seg.nrrd"
    for fields in (make_slicer_fields("7 4 0", "0;78;0;60;0;0"), {"Segment0_Name": "a"}):
        outlines = read_outlines(save_itk_image(path, crop, **fields), png_image)
        assert np.array_equal(paint_outlines(outlines), make_mask())
    save_itk_image(path, crop, **make_slicer_fields("7 4 0", "0;99;0;60;0;0"))
    with pytest.raises(InputError, match="another size: 100 × 61"):
        read_outlines(path, png_image)


def test_overlapping_slicer_layers_are_separate_lesions(tmp_path, png_image):
    second = np.zeros(SHAPE, np.uint8)
    second[30:50, 38:60] = 3
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), np.eye(3)]),
        "kinds": ["list", "domain", "domain", "domain"],
        **{"Segment0_Name": "first", "Segment0_LabelValue": "1", "Segment0_Layer": "0"},
        **{"Segment1_Name": "second", "Segment1_LabelValue": "3", "Segment1_Layer": "1"},
    }
    nrrd.write(str(tmp_path / "a.nrrd"), np.stack([make_mask().T, second.T])[..., None], header)
    outlines = read_outlines(tmp_path / "a.nrrd", png_image)
    assert {item.label: item.area for item in outlines} == {"first": 625, "second": 440}


def test_directory_scan_lists_volumes_and_skips_label_maps(tmp_path):
    save_itk_image(tmp_path / "imagesTr/a_0000.nii.gz", make_speckle(STACK_SHAPE))
    save_itk_image(tmp_path / "labelsTr/a.nii.gz", make_mask_stack())
    save_itk_image(tmp_path / "b.nrrd", make_mask(), Segment0_Name="a")
    entries = scan_directory(tmp_path).entries
    assert [(entry.path.name, entry.frames) for entry in entries] == [("a_0000.nii.gz", 5)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("sizes: 1000 1000 600", "limit of 500 MB"),
        ("sizes: 20000 20000 1", "200 megapixels"),
        ("sizes: 79 61 1", "more than the 4,819 bytes"),
        ("sizes: 79 61 1\ndata file: scan.png", "separate file"),
    ],
)
def test_nrrd_past_a_limit_is_rejected_before_decompression(tmp_path, fields, cause):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nencoding: gzip\n{fields}\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + gzip.compress(bytes(2**20)) * 600)
    tracemalloc.start()
    try:
        for read in (open_image, read_outlines):
            with pytest.raises(InputError, match=cause):
                read(tmp_path / "a.nrrd")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_oversized_or_truncated_nifti_is_rejected(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_offset(352)
    for shape, cause in (((1000, 1000, 200), "limit of 500 MB"), ((79, 61), "0 of the 19,276")):
        header.set_data_shape(shape)
        (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
        with pytest.raises(InputError, match=cause):
            read_outlines(tmp_path / "a.nii.gz")
