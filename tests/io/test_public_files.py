"""Public test files, checked against values computed with dcmtk, ImageJ and SimpleITK."""

import csv
import math

import numpy as np
import pytest

from lobula import open_image, read_outlines


@pytest.fixture(scope="module")
def expected_rows(data):
    with (data / "formats" / "expected.csv").open(newline="") as file:
        return {data / "formats" / row["file"]: row for row in csv.DictReader(file)}


def parse_numbers(cell):
    return [float(part) if part else None for part in cell.split(";")]


def test_images_match_expected_size_scale_and_grey_levels(expected_rows):
    images = {path: row for path, row in expected_rows.items() if row["frames"]}
    assert len(images) == 20
    for path, row in images.items():
        image = open_image(path)
        rows, columns = image.shape
        assert (rows, columns, image.frames) == tuple(
            int(row[name]) for name in ("rows", "columns", "frames")
        ), path
        scale = row["mm_per_px_x"] and (float(row["mm_per_px_x"]), float(row["mm_per_px_y"]))
        assert image.mm_per_pixel == (pytest.approx(scale, rel=1e-4) if scale else None), path
        means = {
            "mean_grey": image.display.mean(),
            "mean_grey_top_left_quarter": image.display[: rows // 2, : columns // 2].mean(),
            "mean_grey_last_frame": image.at_frame(image.frames - 1).display.mean(),
        }
        for name, mean in means.items():
            assert not row[name] or mean == pytest.approx(float(row[name]), abs=0.3), (path, name)
        if row["mean_rgb"]:
            colour = image.display.mean(axis=(0, 1))
            assert colour == pytest.approx(parse_numbers(row["mean_rgb"]), abs=0.3), path
        if row["mean_stored"]:
            assert image.pixels.mean() == pytest.approx(float(row["mean_stored"]), abs=0.06), path


def test_outline_files_match_expected_areas(expected_rows):
    files = {path: row for path, row in expected_rows.items() if row["contours"]}
    assert len(files) == 11
    for path, row in files.items():
        areas = [outline.area for outline in read_outlines(path)]
        declared = zip(
            parse_numbers(row["areas_px2"]), parse_numbers(row["mask_pixels"]), strict=True
        )
        expected_areas = [area or pixels for area, pixels in declared if area or pixels]
        if row["shape_types"] == "Composite":
            expected_areas[0] += 31 * 18  # Its hole, which is filled and reported.
        assert len(areas) == int(row["contours"]), path
        assert areas == pytest.approx(expected_areas, rel=1e-3), path


@pytest.mark.parametrize(
    ("name", "ends", "millimetres"),
    [
        ("palette_2regions.dcm", [(460, 291), (499, 302)], 10.6),
        ("mono2_jpeg_lossless.dcm", [(629, 319), (689, 435)], 33.3),
    ],
)
def test_line_length_matches_scanner_caliper(data, name, ends, millimetres):
    scale = open_image(data / "formats" / "us" / name).get_mm_per_pixel(ends)
    assert math.hypot(*np.subtract(*ends) * scale) == pytest.approx(millimetres, abs=0.05)


def test_resized_image_reports_reason_for_missing_scale(data):
    assert "resized" in open_image(data / "formats/us/cine_ybr422_jpeg.dcm").calibration.source


def test_fingerprint_is_independent_of_encoding(data):
    for names in [
        ("palette_2regions", "palette_rle"),
        ("rgb_interleaved", "j2k_lossless_ybr_rct"),
        ("rgb_interleaved_aspect43", "rgb_planar_aspect43"),
    ]:
        assert len({open_image(data / f"formats/us/{name}.dcm").fingerprint for name in names}) == 1
