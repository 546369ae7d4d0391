"""The conventions of labelme, X-AnyLabeling, QuPath and ImageJ."""

import json

import numpy as np
import pytest
from roifile import ImagejRoi, roiwrite

from lobula import InputError, Outline, open_image, read_outlines
from lobula.io.image import Image
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.io.outlines import import_outlines
from tests.io.factories import make_box_points, make_dicom, make_speckle, save_dicom

MASS = make_box_points(10, 10, 50, 40)
TRIANGLE = [[0, 0], [90, 0], [0, 90]]


@pytest.fixture
def import_json(tmp_path):
    def write_and_import(document, encoding="utf-8"):
        (tmp_path / "a.json").write_text(json.dumps(document, ensure_ascii=False), encoding)
        return import_outlines(tmp_path / "a.json")

    return write_and_import


def make_shape(points, label="mass", shape_type="polygon"):
    return {"label": label, "points": points, "shape_type": shape_type}


def make_feature(ring, plane=None, **properties):
    geometry = {"type": "Polygon", "coordinates": [ring], **({"plane": plane} if plane else {})}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.mark.parametrize(
    ("shape", "expected_area"),
    [
        (make_shape(make_box_points(20, 20, 30, 30), "_background_"), 1200),
        (make_shape([[40, 0], [60, 60]], "_background_", "rectangle"), 900),
        (make_shape(make_box_points(0, 0, 70, 70), "_background_"), 1200),
        (make_shape(make_box_points(40, 0, 60, 60), "__ignore__"), 1200),
        (make_shape([]), 1200),
        (make_shape([[5, 5], [6, 6]]), 1200),
        (make_shape([[5, 5], [6, 6], [5, 5], [9, 9]]), 1200),
        (make_shape([[5, 5], [6, 6], [5, 7]]), 1200),
        (make_shape([[5, 5]], shape_type="circle"), 1200),
        (make_shape([[5, 5], [5, 5]], shape_type="circle"), 1200),
        (make_shape([[5, 5], [5, 30]], shape_type="rectangle"), 1200),
    ],
)
def test_labelme_shapes_that_are_not_lesions(import_json, shape, expected_area):
    imported = import_json({"shapes": [make_shape(MASS), shape]})
    assert [outline.area for outline in imported.outlines] == [expected_area]
    assert imported.notes


@pytest.mark.parametrize(
    "points",
    [[[0, 0], [100, 50]], make_box_points(0, 0, 100, 50), [[30, 0], [110, 60], [0, 40], [80, 100]]],
)
def test_labelme_ellipse_fills_its_box(import_json, points):
    (outline,) = import_json({"shapes": [make_shape(points, shape_type="ellipse")]}).outlines
    assert outline.area == pytest.approx(np.pi * 50 * 25, rel=1e-4)
    assert outline.points.mean(axis=0) == pytest.approx(np.mean(points, axis=0))


@pytest.mark.parametrize(("label", "encoding"), [("肿块", "gbk"), ("lésion", "cp1252")])
def test_legacy_encoding_is_named_with_the_remedy(import_json, label, encoding):
    with pytest.raises(InputError, match=r"not UTF-8.*save it"):
        import_json({"shapes": [make_shape(MASS, label)]}, encoding)


def test_qupath_child_annotations_replace_their_container(import_json):
    cell = make_feature(make_box_points(20, 20, 30, 30), objectType="cell")
    mass = make_feature(MASS, name="mass", childObjects=[cell])
    inner_box = make_feature(make_box_points(5, 5, 60, 60), childObjects=[mass])
    (outline,) = import_json(
        make_feature(make_box_points(0, 0, 70, 70), childObjects=[inner_box])
    ).outlines
    assert (outline.label, outline.area) == ("mass", 1200)
    with pytest.raises(InputError, match="either could be the lesion"):
        import_json(make_feature(TRIANGLE, childObjects=[mass]))


@pytest.mark.parametrize("plane", [{"z": 2, "t": 0}, {"z": 0, "t": 2}, {"z": 2}])
def test_qupath_first_slice_has_no_plane(import_json, plane):
    imported = import_json([make_feature(MASS), make_feature(MASS, plane)])
    assert [outline.frame for outline in imported.outlines] == [0, 2]


def test_geojson_exports_frames_on_z_and_reads_them_from_t(import_json):
    document = json.loads(
        encode_geojson([Outline(MASS, frame=2)], Image.from_array(make_speckle()))
    )
    assert document["features"][0]["geometry"]["plane"] == {"c": -1, "z": 2, "t": 0}
    released_export = make_feature(MASS, {"c": -1, "z": 0, "t": 2}, frame=2)
    assert import_json(released_export).outlines[0].frame == 2


@pytest.mark.parametrize(
    ("name", "position", "expected_frame"),
    [
        ("0003-0025-0030", None, 2),
        ("00002-00025-00030-1", None, 1),
        ("0003-0025-0030", 0, 0),
        ("0025-0030", None, None),
    ],
)
def test_imagej_slice_comes_from_the_name(tmp_path, name, position, expected_frame):
    cine = open_image(save_dicom(tmp_path / "cine", make_dicom(make_speckle((3, 60, 80)))))
    roi = ImagejRoi.frompoints(MASS, name=name, position=position)
    for path in (tmp_path / "a.roi", tmp_path / "set.zip"):
        roiwrite(path, roi if path.suffix == ".roi" else [roi])
        assert read_outlines(path, cine)[0].frame == expected_frame
