"""COCO, CVAT and VIA files, with pycocotools as the independent run-length encoder."""

import csv
import json
import zipfile

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from lobula import InputError, open_image, read_outlines
from lobula.io.outline_formats.collections.run_length import decode_runs, parse_compressed_counts
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.outlines import NoOutlineError, import_outlines, is_outline_file
from tests.io.factories import make_dicom, make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    POINTS,
    SHAPE,
    make_coco,
    make_mask,
    paint_outlines,
    save_json,
)

POLYGON = [np.ravel(POINTS).tolist()]
CVAT_POLYGON = f'points="{";".join(f"{x}.00,{y}.00" for x, y in POINTS)}"'
VIA_POLYGON = {
    "name": "polygon",
    "all_points_x": [x for x, _ in POINTS],
    "all_points_y": [y for _, y in POINTS],
}


@pytest.fixture
def image(tmp_path):
    return open_image(save_image(tmp_path / "p1" / "scan.png", make_speckle(SHAPE)))


def encode_runs(mask):
    encoding = coco_mask.encode(np.asfortranarray(mask))
    return {"size": encoding["size"], "counts": encoding["counts"].decode()}


def count_runs(values):
    edges = np.flatnonzero(np.diff(values, prepend=0))
    return np.diff([0, *edges, len(values)]).tolist()


def save_cvat(path, shapes, size='width="79" height="61"'):
    path.write_text(
        '<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>'
        f'<image id="0" name="other.png" {size}/>'
        f'<image id="1" name="scan.png" {size}>{shapes}</image></annotations>'
    )
    return path


@pytest.mark.parametrize(
    "segmentation",
    [
        POLYGON,
        encode_runs(make_mask()),
        {"size": SHAPE, "counts": count_runs(make_mask().T.ravel())},
    ],
    ids=["polygon", "compressed", "uncompressed"],
)
def test_coco_selects_the_image_and_gives_its_pixels(tmp_path, image, segmentation):
    document = make_coco({"other.png": encode_runs(make_mask(shift=9)), "scan.png": segmentation})
    path = save_json(tmp_path / "coco.json", document)
    (outline,) = read_outlines(path, image)
    assert np.array_equal(paint_outlines([outline]), make_mask())
    assert outline.label == "mass"
    assert is_outline_file(path)


@settings(max_examples=60)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_runs_decode_to_the_mask_that_pycocotools_encoded(expected):
    collector, (rows, columns) = OutlineCollector("a", None), expected.shape
    counts = parse_compressed_counts(collector, encode_runs(expected.view(np.uint8))["counts"])
    patch, left = decode_runs(collector, counts, columns, rows)
    actual = np.zeros_like(expected)
    actual[:, left : left + len(patch)] = patch.T
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    "names",
    [
        ("p2/scan.png", "p1/scan.png"),
        ("scan2.png", "C:\\data\\images\\SCAN.PNG"),
        ("scan.jpg", "scan.png"),
        ("scan.1.png", "scan.jpg"),
    ],
)
def test_entry_with_the_closest_name_is_selected(tmp_path, image, names):
    document = make_coco({names[0]: encode_runs(make_mask(shift=9)), names[1]: POLYGON})
    (outline,) = read_outlines(save_json(tmp_path / "coco.json", document), image)
    assert outline.points.tolist() == POINTS


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (make_coco({"other.png": POLYGON}), "other images.*other.png"),
        (make_coco({"p2/scan.png": POLYGON}), "other images"),
        (make_coco({"a/scan.png": POLYGON, "b/scan.png": POLYGON}), "could be this image"),
        (make_coco({"scan.png": POLYGON}, SHAPE[::-1]), "another size: 61 × 79"),
        (make_coco({"scan.png": encode_runs(make_mask().T)}), "another size: 61 × 79"),
        (make_coco({"scan.png": {"size": SHAPE, "counts": [1, 10**12]}}), "runs cover"),
        (make_coco({"scan.png": []}), "Skipped 1 bounding box"),
        ([{"image_id": 1, "segmentation": POLYGON}], "no list of 'images'"),
    ],
)
def test_coco_that_does_not_fit_is_rejected(tmp_path, image, document, cause):
    (tmp_path / "p2").mkdir()
    with pytest.raises(InputError, match=cause):
        import_outlines(save_json(tmp_path / "coco.json", document), image)


def test_file_of_several_images_needs_the_image(tmp_path):
    path = save_json(tmp_path / "coco.json", make_coco({"a.png": POLYGON}))
    assert len(read_outlines(path)) == 1
    save_json(path, make_coco({"a.png": POLYGON, "b.png": POLYGON}))
    with pytest.raises(InputError, match="outlines of 2 images"):
        read_outlines(path)


def test_listed_image_without_shapes_has_no_lesion(tmp_path, image):
    with pytest.raises(NoOutlineError):
        import_outlines(save_cvat(tmp_path / "a.xml", '<tag label="normal"/>'), image)


def test_cvat_polygon_and_mask_are_read_from_xml_and_zip(tmp_path, image):
    runs = ", ".join(map(str, count_runs(make_mask()[5:36, 8:43].ravel())))
    for shape in (
        f'<polygon label="mass" {CVAT_POLYGON}/><points label="a" points="1,1"/>',
        f'<mask label="mass" rle="{runs}" left="8" top="5" width="35" height="31"/>',
    ):
        with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
            archive.write(save_cvat(tmp_path / "a.xml", shape), "annotations.xml")
        for path in (tmp_path / "a.xml", tmp_path / "task.zip"):
            (outline,) = read_outlines(path, image)
            assert np.array_equal(paint_outlines([outline]), make_mask())
            assert outline.label == "mass" and is_outline_file(path)


def test_ellipses_rotate_clockwise_on_screen(tmp_path, image):
    cvat = save_cvat(tmp_path / "a.xml", '<ellipse cx="40" cy="30" rx="20" ry="5" rotation="30"/>')
    shape = {"name": "ellipse", "cx": 40, "cy": 30, "rx": 20, "ry": 5, "theta": np.pi / 6}
    record = {"filename": "scan.png", "regions": [{"shape_attributes": shape}]}
    for path in (cvat, save_json(tmp_path / "via.json", {"a": record})):
        (outline,) = read_outlines(path, image)
        assert outline.area == pytest.approx(100 * np.pi, rel=1e-3)
        assert shapely.Polygon(outline.points).contains(shapely.Point(40 + 15.6, 30 + 9))


def test_cvat_track_is_one_lesion_on_its_visible_frames(tmp_path):
    cine = open_image(save_dicom(tmp_path / "cine.dcm", make_dicom(make_speckle((5, *SHAPE)))))
    shapes = "".join(
        f'<polygon frame="{frame}" outside="{int(frame == 3)}" {CVAT_POLYGON}/>'
        for frame in (1, 2, 3)
    )
    (tmp_path / "a.xml").write_text(
        "<annotations><meta><task><original_size><width>79</width><height>61</height>"
        "</original_size><source>cine.avi</source></task></meta>"
        f'<track id="0" label="mass">{shapes}</track></annotations>'
    )
    (lesion,) = import_outlines(tmp_path / "a.xml", cine).lesions
    assert [(outline.frame, outline.points.tolist()) for outline in lesion] == [
        (1, POINTS),
        (2, POINTS),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "entity declaration"),
        ("<annotation><object/></annotation>", "not CVAT's"),
        ("<annotations><image", "damaged"),
        (f"<annotations>{'<a/>' * 2_000_001}</annotations>", "limit of 2,000,000 tags"),
    ],
    ids=["entity", "voc", "truncated", "tags"],
)
def test_unusable_xml_is_rejected(tmp_path, image, content, cause):
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_outlines(tmp_path / "a.xml", image)


def test_cvat_archive_past_the_size_limit_is_rejected(tmp_path, image):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("annotations.xml", "<annotations/>")
        archive.getinfo("annotations.xml").file_size = 600_000_000
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_outlines(tmp_path / "a.zip", image)


@pytest.mark.parametrize("layout", ["version 1", "version 2", "project", ",", ";"])
def test_via_layouts_give_the_same_outline(tmp_path, image, layout):
    region = {"shape_attributes": VIA_POLYGON, "region_attributes": {"finding": "mass"}}
    size, path = image.path.stat().st_size, tmp_path / "via"
    records = {
        "other.png1": {"filename": "other.png", "size": 1, "regions": []},
        "scan": {
            "filename": "scan.png",
            "size": size,
            "regions": {"0": region} if layout == "version 1" else [region],
        },
    }
    save_json(path, {"_via_img_metadata": records} if layout == "project" else records)
    if layout in ",;":
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=layout).writerows(
                [
                    ["#filename", "file_size", "region_shape_attributes", "region_attributes"],
                    ["other.png", 1, "{}", "{}"],
                    ["scan.png", size, *map(json.dumps, region.values())],
                ]
            )
    imported = import_outlines(path, image)
    assert [(item.label, item.points.tolist()) for item in imported.outlines] == [("mass", POINTS)]
    assert imported.notes == () and is_outline_file(path)


def test_via_reports_a_file_of_another_size(tmp_path, image):
    record = {"filename": "scan.png", "size": 99, "regions": [{"shape_attributes": VIA_POLYGON}]}
    (note,) = import_outlines(save_json(tmp_path / "via.json", {"a": record}), image).notes
    assert "a file of 99 bytes" in note


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("filename,region_attributes\nscan.png,{}", "no column named 'region_shape_attributes'"),
        ("filename,region_shape_attributes\nscan.png,", "row 2.*is empty"),
        ('filename,region_shape_attributes\nscan.png,"{""name"":""blob""}"', "'blob' is not"),
        ("filename,region_shape_attributes\n", "lists no image"),
    ],
)
def test_incomplete_via_table_is_rejected(tmp_path, image, text, cause):
    (tmp_path / "via.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_outlines(tmp_path / "via.csv", image)
