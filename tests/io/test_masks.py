"""Masks as painting tools, resampling, compression and segmentation models write them."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

from lobula import InputError, open_image, read_outlines
from lobula.geometry.raster import rasterize
from lobula.io.directories.scanning import scan_directory
from lobula.io.outlines import NoOutlineError, import_outlines, is_outline_file
from tests.io.factories import make_speckle, save_image


def make_polar_grid(scale=1.0, centre=(130, 90)):
    y, x = np.mgrid[: round(200 * scale), : round(260 * scale)] / scale
    return np.hypot(x - centre[0], y - centre[1]), np.arctan2(y - centre[1], x - centre[0])


def make_lesion(scale=1.0, radius=45, centre=(130, 90)):
    distance, angle = make_polar_grid(scale, centre)
    return distance < radius * (1 + 0.15 * np.cos(3 * angle))


LESION = make_lesion()
SECOND_LESION = make_lesion(radius=18, centre=(35, 160))


def paint(*layers, background=0):
    pixels = np.full((*layers[0][0].shape, *np.shape(layers[0][1])), background, np.uint8)
    for mask, value in layers:
        pixels[mask] = value
    return pixels


def assert_lesions(path, *expected_masks, min_overlap=1.0):
    imported = import_outlines(path)
    assert len(imported.outlines) == len(expected_masks)
    for outline, expected in zip(imported.outlines, expected_masks, strict=True):
        actual = rasterize(outline, expected.shape)
        assert (actual & expected).sum() / (actual | expected).sum() >= min_overlap
    assert is_outline_file(path)
    return " ".join(imported.notes)


@pytest.mark.parametrize(
    ("scale", "width", "gap_px", "gap_count"),
    [
        (1, 1, 2, 1),
        (1, 2, 15, 1),
        (0.4, 2, 3, 1),
        (1, 9, 4, 1),
        (4, 3, 30, 1),
        (1, 2, 4, 3),
        (1, 2, 5, 20),
    ],
)
def test_contour_with_gaps_is_closed(tmp_path, scale, width, gap_px, gap_count):
    lesion, (distance, angle) = make_lesion(scale), make_polar_grid(scale)
    line = lesion & ~ndimage.binary_erosion(lesion, iterations=width)
    line &= (angle + 1) % (2 * np.pi / gap_count) * distance * scale > gap_px
    warnings = assert_lesions(save_image(tmp_path / "m.png", line), lesion, min_overlap=0.98)
    assert "closed" in warnings


def test_open_contour_beside_filled_lesion_is_closed(tmp_path):
    line = LESION & ~ndimage.binary_erosion(LESION, iterations=2)
    line[88:91, 130:] = False
    path = save_image(tmp_path / "m.png", line | SECOND_LESION)
    assert_lesions(path, LESION, SECOND_LESION, min_overlap=0.99)


def test_half_contour_is_rejected(tmp_path):
    line = LESION & ~ndimage.binary_erosion(LESION, iterations=3)
    line[100:] = False
    with pytest.raises(InputError, match="too far apart"):
        read_outlines(save_image(tmp_path / "m.png", line))


def test_spiculated_and_elongated_lesions_are_not_contours(tmp_path):
    distance, angle = make_polar_grid()
    star = (distance < 14) | ((np.abs(np.sin(5 * angle)) * distance < 8) & (distance < 70))
    duct = np.zeros_like(star)
    duct[50:58, 20:200] = True
    for mask in (star, duct):
        assert assert_lesions(save_image(tmp_path / "m.png", mask), mask) == ""


@pytest.mark.parametrize("colour", [(255, 0, 0), (255, 255, 255), (0, 0, 0), (30, 144, 255)])
@pytest.mark.parametrize("opacities", [(150, 200), (40, 220), (128, 255)])
def test_overlapping_brush_strokes_are_one_lesion(tmp_path, colour, opacities):
    pixels = paint((LESION, (*colour, opacities[0])))
    pixels[:, 115:150, 3][LESION[:, 115:150]] = opacities[1]
    assert_lesions(save_image(tmp_path / "m.png", pixels), LESION)
    if any(colour):
        flattened = (pixels[..., :3] * (pixels[..., 3:] / 255)).astype(np.uint8)
        if len(set(colour)) > 1:
            assert_lesions(save_image(tmp_path / "flat.png", flattened), LESION)


@pytest.mark.parametrize("value", [2, 3, 7, 40, 255])
@pytest.mark.parametrize("scale", [0.7, 2, 6])
@pytest.mark.parametrize("method", ["BILINEAR", "LANCZOS"])
def test_resized_labels_keep_their_lesions(tmp_path, value, scale, method):
    def resize(pixels):
        size = round(260 * scale), round(200 * scale)
        return np.asarray(PIL.Image.fromarray(pixels).resize(size, PIL.Image.Resampling[method]))

    pixels = resize(paint((LESION, value), (SECOND_LESION, 1 + value // 3)))
    expected = [resize(paint((mask, 255))) > 127 for mask in (LESION, SECOND_LESION)]
    assert_lesions(save_image(tmp_path / "m.png", pixels), *expected, min_overlap=0.94)


@pytest.mark.parametrize("width", [1, 3, 8])
@pytest.mark.parametrize("kind", ["grey", "palette", "colour", "16-bit", "signed"])
def test_ignore_ring_is_left_out(tmp_path, kind, width):
    ring = ndimage.binary_dilation(LESION, iterations=width)
    pil_image = PIL.Image.fromarray(paint((ring, 255), (LESION, 3)))
    if kind == "palette":
        pil_image.putpalette(make_speckle((768,)).tobytes())
    elif kind == "colour":
        pil_image = PIL.Image.fromarray(paint((ring, (224, 224, 192)), (LESION, (128, 0, 0))))
    elif kind != "grey":
        ignore, dtype = (65535, np.uint16) if kind == "16-bit" else (-1, np.int32)
        pil_image = PIL.Image.fromarray(np.where(LESION, 3, ring * ignore).astype(dtype))
    pil_image.save(tmp_path / "m.tif")
    assert "ignore" in assert_lesions(tmp_path / "m.tif", LESION)


@pytest.mark.parametrize("values", [(1, 2), (2, 1), (255, 128), (128, 255), (255, 1), (7, 90)])
@pytest.mark.parametrize("inner_centre", [(130, 90), (162, 90)])
def test_inner_class_is_part_of_the_lesion(tmp_path, values, inner_centre):
    inner = make_lesion(radius=18, centre=inner_centre) & LESION
    pixels = paint((LESION, values[0]), (inner, values[1]))
    assert "inside another" in assert_lesions(save_image(tmp_path / "m.png", pixels), LESION)


@pytest.mark.parametrize("values", [(1, 2), (255, 128), ((255, 0, 0), (0, 255, 0))])
def test_touching_labels_stay_separate_and_largest_comes_first(tmp_path, values):
    neighbour = make_lesion(radius=25, centre=(75, 90)) & ~LESION
    for first, second in (values, values[::-1]):
        pixels = paint((neighbour, first), (LESION, second))
        assert_lesions(save_image(tmp_path / "m.png", pixels), LESION, neighbour)


@pytest.mark.parametrize(("scale", "component_px"), [(0.4, 2), (1, 1), (1, 6), (6, 15)])
def test_small_components_are_dropped_and_a_small_second_lesion_is_not(
    tmp_path, scale, component_px
):
    lesion, second = make_lesion(scale), make_lesion(scale, 5 / min(scale, 1), (35, 160))
    mask = lesion | second
    mask[3 : 3 + component_px, 3 : 3 + component_px] = mask[-3, -3] = True
    assert "2 specks" in assert_lesions(save_image(tmp_path / "m.png", mask), lesion, second)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("sigma", [1, 6])
def test_probability_map_is_cut_at_one_half(tmp_path, dtype, sigma):
    probabilities, path = ndimage.gaussian_filter(LESION * 1.0, sigma), tmp_path / "m.tif"
    for peak in (0.7, 1):
        tifffile.imwrite(path, pixels := (probabilities * peak).astype(dtype))
        assert_lesions(path, pixels >= 0.5)
    for peak in (0.03, 0.45):
        tifffile.imwrite(path, (probabilities * peak).astype(dtype))
        with pytest.raises(NoOutlineError, match=f"peaks at {peak}"):
            read_outlines(path)


@pytest.mark.parametrize("dtype", ["i8", "u8", "i4", "u4", "i2", "i1", "f8", "?", ">i8"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiff_of_any_sample_type(tmp_path, dtype, compression):
    stack = np.stack([LESION & False, LESION]).astype(dtype)
    tifffile.imwrite(tmp_path / "m.tif", stack, compression=compression, photometric="minisblack")
    (outline,) = read_outlines(tmp_path / "m.tif")
    assert (outline.area, outline.frame) == (LESION.sum(), 1)


@pytest.mark.parametrize("centre", [(130, 10), (5, 5), (130, 90)])
def test_white_background_with_lesion_at_the_edge(tmp_path, centre):
    lesion = make_lesion(radius=70, centre=centre)
    for pixels in (~lesion, paint((lesion, (200, 0, 0)), background=255)):
        assert_lesions(save_image(tmp_path / "m.png", pixels), lesion)
    inverted = paint((~lesion, 255))
    assert_lesions(save_image(tmp_path / "m.jpg", inverted), lesion, min_overlap=0.99)
    for pixels in (lesion, paint((lesion, 255)), paint((lesion, 1))):
        tifffile.imwrite(tmp_path / "m.tif", pixels, photometric="miniswhite")
        assert_lesions(tmp_path / "m.tif", lesion)


def test_mask_without_a_clear_background_is_rejected(tmp_path):
    pixels = np.full((60, 80), 255, np.uint8)
    with pytest.raises(InputError, match="same value"):
        read_outlines(save_image(tmp_path / "m.png", pixels))
    pixels[:20] = 0
    with pytest.raises(InputError, match="either could be the background"):
        read_outlines(save_image(tmp_path / "m.png", pixels))


@pytest.mark.parametrize("quality", [30, 75, 95])
@pytest.mark.parametrize("sigma", [0, 1.5])
@pytest.mark.parametrize(
    "values",
    [(255, 127), (60, 255), ((128, 0, 0), (128, 0, 0)), ((0, 0, 255), (0, 200, 0))],
)
def test_jpeg_mask_gives_each_lesion(tmp_path, values, sigma, quality):
    pixels = paint((LESION, values[0]), (SECOND_LESION, values[1]))
    pixels = ndimage.gaussian_filter(pixels, sigma, axes=(0, 1))
    path = save_image(tmp_path / "m.jpg", pixels, quality=quality)
    assert_lesions(path, LESION, SECOND_LESION, min_overlap=0.9)
    PIL.Image.open(path).save(tmp_path / "converted.png")
    assert_lesions(tmp_path / "converted.png", LESION, SECOND_LESION, min_overlap=0.9)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_scans_on_a_black_background_are_not_masks(tmp_path, suffix):
    distance, _ = make_polar_grid(centre=(0, 100))
    breast = 200 * np.sqrt(np.clip(1 - (distance / 110) ** 2, 0, 1))
    for pixels in (
        breast + (breast > 0) * make_speckle(breast.shape, upper_bound=9),
        LESION * make_speckle((200, 260)),
    ):
        path = save_image(tmp_path / f"scan.{suffix}", pixels.astype(np.uint8))
        assert not is_outline_file(path)
        with pytest.raises(InputError, match="not a mask"):
            read_outlines(path)


def test_directory_scan_skips_a_jpeg_mask(tmp_path):
    scan = save_image(tmp_path / "a.png", make_speckle())
    save_image(tmp_path / "a_mask.jpg", paint((LESION, (0, 255, 0))))
    assert [entry.path for entry in scan_directory(tmp_path).entries] == [scan]


@pytest.mark.parametrize(
    ("name", "expected_areas"),
    [
        *((f"{stem}.png", [4551]) for stem in ("open-contour", "brush-opacity", "resized-label")),
        *((f"{stem}.png", [4551]) for stem in ("void-border", "nested-classes", "specks")),
        *((f"{stem}.jpg", [4551]) for stem in ("colour-jpeg-mask", "dropped-soft-mask")),
        *((f"labelme-{stem}.json", [4551]) for stem in ("background", "stray-shape")),
        ("largest-first.png", [4551, 609]),
        ("two-greys-soft.jpg", [4551, 1513]),
        ("tiff-64-bit.tif", [4551]),
        ("labelme-ellipse.json", [4712]),
        ("qupath-children.geojson", [4551]),
    ],
)
def test_reported_files_give_their_areas(data, name, expected_areas):
    path = data / "failing-inputs" / name
    outlines = read_outlines(path, open_image(path.with_name("scan.png")))
    assert [outline.area for outline in outlines] == pytest.approx(expected_areas, rel=0.012)
    assert is_outline_file(path)


def test_reported_files_without_a_matching_scan(data):
    directory = data / "failing-inputs"
    assert [o.area for o in read_outlines(directory / "white-background-at-edge.tif")] == [16800]
    assert [o.frame for o in read_outlines(directory / "qupath-first-slice.geojson")] == [0, 2]
    assert [o.frame for o in read_outlines(directory / "0003-0128-0128.roi")] == [2]
    with pytest.raises(NoOutlineError, match=r"peaks at 0\.03"):
        read_outlines(directory / "faint-probability.tif")
    with pytest.raises(InputError, match="not UTF-8"):
        read_outlines(directory / "labelme-encoding.json")
