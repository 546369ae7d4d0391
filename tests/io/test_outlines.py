import base64
import json
import zipfile

import numpy as np
import PIL.Image
import pytest
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from scipy.ndimage import binary_fill_holes, gaussian_filter

from lobula import InputError, Outline, open_image, read_outlines
from lobula.geometry.validation import is_self_intersecting
from lobula.io.image import Image
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.io.outline_formats.imagej import encode_imagej
from lobula.io.outline_formats.labelme import encode_labelme
from lobula.io.outline_formats.masks import encode_masks
from lobula.io.outlines import NoOutlineError, import_outlines, is_outline_file
from tests.io.factories import (
    encode_pixels,
    make_box_points,
    make_dicom,
    make_speckle,
    save_dicom,
    save_image,
    save_polygon,
)

IMAGE = Image.from_array(make_speckle())
MASK = np.zeros((60, 80), bool)
MASK[10:30, 20:50] = True
ENCODERS = {
    "geojson": encode_geojson,
    "labelme": lambda outlines, image: encode_labelme(outlines, image, "a.png"),
    "imagej": encode_imagej,
    "mask": lambda outlines, image: encode_masks(outlines, image)[0],
}


def make_colour_mask(inside, outside):
    return np.where(MASK[..., None], inside, outside).astype(np.uint8)


def write_content(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


@pytest.mark.parametrize(
    "pixels",
    [
        *(MASK, MASK * np.uint8(1), MASK * np.uint8(255), MASK * np.uint16(65535)),
        make_colour_mask((128, 0, 0), (0, 0, 0)),
        make_colour_mask((255, 255, 255, 255), (0, 0, 0, 255)),
        make_colour_mask((0, 0, 0, 255), (0, 0, 0, 0)),
        ~MASK * np.uint8(255),
    ],
)
def test_mask_encodings_give_same_outline(tmp_path, pixels):
    (outline,) = read_outlines(save_image(tmp_path / "m.png", pixels), IMAGE)
    assert (outline.bounds, outline.area) == ((20, 10, 50, 30), 600)


def test_soft_mask_is_thresholded_and_scan_is_rejected(tmp_path):
    soft = gaussian_filter(MASK * 255.0, 1).astype(np.uint8)
    imported = import_outlines(save_image(tmp_path / "m.jpg", soft))
    assert imported.outlines[0].area == pytest.approx(600, abs=8)
    assert "soft edges" in imported.notes[0]
    with pytest.raises(InputError, match="a picture, not a mask"):
        read_outlines(save_image(tmp_path / "scan.png", make_speckle()))


def test_mask_components_and_labels_become_outlines_and_holes_are_reported(tmp_path):
    labels = MASK.astype(np.uint8)
    labels[15:18, 25:28], labels[30:40, 20:30], labels[50:, 70:] = 0, 2, 1
    imported = import_outlines(save_image(tmp_path / "m.png", labels))
    assert sorted((o.label, o.area) for o in imported.outlines) == [
        ("1", 100),
        ("1", 600),
        ("2", 100),
    ]
    assert imported.notes == ("Filled 1 hole: an outline is one ring.",)


@given(arrays(bool, (7, 9)).filter(np.any))
def test_mask_round_trips_exactly(tmp_path_factory, mask):
    mask = np.pad(mask.repeat(8, axis=0).repeat(8, axis=1), 1)
    path = save_image(tmp_path_factory.mktemp("mask") / "m.png", mask * np.uint8(255))
    try:
        imported = import_outlines(path)
    except InputError as error:
        assume("drawn line" not in str(error))
        raise
    assume(not any("drawn line" in note for note in imported.notes))
    (content,) = encode_masks(imported.outlines, Image.from_array(make_speckle(mask.shape)))
    reloaded = np.asarray(PIL.Image.open(write_content(path, content)))
    assert np.array_equal(reloaded, binary_fill_holes(mask) * 255)


def test_touching_lesions_are_encoded_in_separate_masks(tmp_path):
    outlines = [
        Outline(make_box_points(0, 0, 9, 9)),
        Outline(make_box_points(9, 9, 19, 19)),
        Outline(make_box_points(70, 50, 99, 99)),
    ]
    masks = [
        read_outlines(write_content(tmp_path / "m", item)) for item in encode_masks(outlines, IMAGE)
    ]
    assert [[outline.area for outline in mask] for mask in masks] == [[100, 81], [100]]


@pytest.mark.parametrize(("kind", "precision"), [("geojson", 0), ("labelme", 0), ("imagej", 1e-5)])
def test_polygons_round_trip_with_label_and_frame(tmp_path, kind, precision):
    cine = open_image(save_dicom(tmp_path / "loop", make_dicom(make_speckle((3, 60, 80)))))
    points = np.random.default_rng(1).uniform(-3, 60, (40, 2))
    outlines = [Outline(points, "é/李", 0), Outline(make_box_points(1, 2, 30, 40), "é/李", 2)]
    reloaded = read_outlines(write_content(tmp_path / "o", ENCODERS[kind](outlines, cine)), cine)
    assert [(item.label, item.frame) for item in reloaded] == [("é/李", 0), ("é/李", 2)]
    for before, after in zip(outlines, reloaded, strict=True):
        assert np.abs(before.points - after.points).max() <= precision


@pytest.mark.parametrize("kind", ENCODERS)
def test_export_is_rejected_for_other_image_or_size(tmp_path, kind):
    path = write_content(
        tmp_path / "o", ENCODERS[kind]([Outline(make_box_points(5, 5, 30, 30))], IMAGE)
    )
    assert is_outline_file(path)
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, Image.from_array(make_speckle(seed=1)))
    with pytest.raises(InputError, match="another size"):
        read_outlines(path, Image.from_array(make_speckle((80, 60))))


def test_qupath_geojson_is_imported(tmp_path):
    def make_feature(kind, coordinates, **properties):
        geometry = {"type": kind, "coordinates": coordinates}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    parts = [
        [make_box_points(0, 0, 20, 20), make_box_points(5, 5, 8, 8)],
        [make_box_points(30, 0, 40, 10)],
    ]
    features = [
        make_feature("MultiPolygon", parts, classification={"name": "Tumor"}),
        make_feature("LineString", [[0, 0], [9, 9]]),
        make_feature("Point", [3, 3]),
    ]
    imported = import_outlines(write_content(tmp_path / "q.geojson", features), IMAGE)
    assert [(o.label, o.area) for o in imported.outlines] == [("Tumor", 400), ("Tumor", 100)]
    assert "1 hole" in imported.notes[0]
    assert "1 open line, 1 point" in imported.notes[1]


def test_labelme_shapes_are_imported_and_embedded_image_is_checked(tmp_path):
    document = {
        "shapes": [
            {"label": "r", "shape_type": "rectangle", "points": [[30, 20], [10, 10]]},
            {"label": "c", "shape_type": "circle", "points": [[40, 30], [46, 38]]},
        ],
        "imagePath": "..\\wrong.png",
        "imageData": base64.b64encode(encode_pixels(make_speckle(), "JPEG", quality=95)).decode(),
    }
    path = write_content(tmp_path / "l.json", document)
    areas = [outline.area for outline in read_outlines(path, IMAGE)]
    assert areas == pytest.approx([200, 100 * np.pi], rel=1e-4)
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, Image.from_array(make_speckle(seed=1)))


def test_labelme_for_other_image_with_same_name_is_rejected(tmp_path):
    first, second = (
        save_image(tmp_path / f"{n}" / "IM1.png", make_speckle(seed=n)) for n in (1, 2)
    )
    document = {"shapes": [{"points": make_box_points(5, 5, 30, 30)}], "imagePath": "IM1.png"}
    path = write_content(first.with_suffix(".json"), document)
    assert len(read_outlines(path, open_image(first))) == 1
    with pytest.raises(InputError, match="another image"):
        read_outlines(path, open_image(second))


def test_invalid_outline_file_error_names_reason(tmp_path):
    with pytest.raises(NoOutlineError, match="mask is empty"):
        read_outlines(save_image(tmp_path / "e.png", np.zeros((60, 80), np.uint8)))
    for path, message in {
        save_image(tmp_path / "s.png", MASK[:50]): "80 × 50 pixels, but this image is 80 × 60",
        save_polygon(tmp_path / "far.json", make_box_points(90, 0, 120, 20)): "wholly outside",
        save_polygon(tmp_path / "nan.json", make_box_points(0, 0, np.nan, 20)): "finite",
        save_polygon(tmp_path / "many.json", make_speckle((200_020, 2))): "limit of 200,000 points",
        save_image(
            tmp_path / "dots.png", np.tile([[True, False], [False, False]], (30, 40))
        ): "1,200 separate parts",
        write_content(tmp_path / "cut.json", b'{"type": "Polyg'): "damaged",
        write_content(tmp_path / "deep.json", b"[" * 100_000): "damaged",
        write_content(tmp_path / "other.json", {"a": 1}): "neither GeoJSON",
        save_dicom(tmp_path / "d.dcm"): "this is DICOM",
    }.items():
        with pytest.raises(InputError, match=f"{path.name}: .*{message}"):
            read_outlines(path, IMAGE)


def test_archive_over_unpacked_size_limit_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("a.roi", b"Iout")
        archive.filelist[0].file_size = 600_000_000
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_outlines(tmp_path / "set.zip")


def test_outline_files_are_distinguished_from_other_files(tmp_path):
    assert is_outline_file(save_image(tmp_path / "a.png", np.zeros((9, 9), np.uint8)))
    with zipfile.ZipFile(tmp_path / "handout.zip", "w") as archive:
        archive.writestr("study.json", "{}")
    others = [save_image(tmp_path / "b.png", make_speckle()), save_dicom(tmp_path / "c"), tmp_path]
    others += [write_content(tmp_path / "study.json", {"cases": []}), tmp_path / "handout.zip"]
    assert not any(map(is_outline_file, [*others, tmp_path / "gone"]))


@pytest.mark.parametrize(
    ("ring", "area"),
    [
        ([(0, 0), (20, 0), (30, 0), (20, 0), (20, 20), (0, 20)], 400),  # out and back on a spur
        ([(0, 0), (20, 10), (40, 0), (40, 20), (20, 10), (0, 20)], 400),  # twice through a neck
    ],
)
def test_self_touching_ring_is_repaired(tmp_path, ring, area):
    save_polygon(tmp_path / "a.geojson", np.add(ring, 5).tolist())
    imported = import_outlines(tmp_path / "a.geojson", IMAGE)
    (outline,) = imported.outlines
    assert (outline.area, is_self_intersecting(outline)) == (pytest.approx(area, rel=0.01), False)
    assert "one loop" in imported.notes[0]


def test_figure_of_eight_is_not_repaired(tmp_path):
    save_polygon(tmp_path / "a.geojson", [(0, 0), (40, 30), (40, 0), (0, 20)])
    assert is_self_intersecting(*read_outlines(tmp_path / "a.geojson", IMAGE))


def test_imagej_spline_interpolates_control_points(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    roi = ImagejRoi.frompoints(30 + 20 * np.column_stack([np.cos(angles), np.sin(angles)]))
    roi.roitype, roi.options = ROI_TYPE.POLYGON, roi.options | ROI_OPTIONS.SPLINE_FIT
    roi.tofile(tmp_path / "a.roi")
    (outline,) = read_outlines(tmp_path / "a.roi", IMAGE)
    assert outline.area == pytest.approx(np.pi * 20**2, rel=0.005)
