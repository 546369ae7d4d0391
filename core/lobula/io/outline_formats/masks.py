"""Masks: images in which the lesion's pixels differ from the background."""

import io
import json
import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import PIL.Image
import scipy
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize, trace_mask
from lobula.io.image import Image, normalize_pixels
from lobula.io.input_files import translate_read_errors
from lobula.io.outline_formats.mask_rule import add_mask_regions
from lobula.io.outline_formats.mask_values import IGNORE_LABEL, MAX_CLASS_INDEX, decode_regions
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    NoOutlineError,
    OutlineCollector,
    get_image_identity,
    parse_frame_number,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.raster_formats.raster import (
    WHITE_IS_ZERO,
    RasterFile,
    detect_raster_format,
    flatten_image,
)
from lobula.io.windowing import Pixels

Mask = NDArray[np.bool_]

_MAX_PARTS_UNLESS_TEXT = 30


def read_mask(collector: OutlineCollector, source: OutlineFile) -> None:
    """Each page of a stack is the mask of the frame with its number."""
    file = RasterFile.from_path(collector.path, str(detect_raster_format(source.header)))
    is_stack = len(file.pages) > 1
    if is_stack and collector.image is not None and collector.image.frames != len(file.pages):
        raise collector.create_error(
            f"it has {len(file.pages)} frames; the image has {collector.image.frames}."
        )
    for page in range(len(file.pages)):
        pil_image = file.read_page(page)
        collector.check_size(*pil_image.size)
        if IMAGE_KEY in pil_image.info:
            collector.check_identity(json.loads(pil_image.info[IMAGE_KEY]))
        frame = page if is_stack else parse_frame_number(pil_image.info.get("frame"))
        label = str(pil_image.info.get("label", ""))
        pixels = _decode_pixels(pil_image)
        is_export = IMAGE_KEY in pil_image.info
        if not (is_stack or is_export) and pixels.ndim == 2 and pixels.min() == pixels.max() >= 1:
            raise collector.create_error(
                "every pixel has the same value, so the mask outlines nothing."
            )
        regions = decode_regions(collector, pixels, _is_lossy(file, pil_image), is_export)
        regions = [region._replace(label=label or region.label) for region in regions]
        add_mask_regions(collector, regions, frame)
    check_mask_is_not_empty(collector)


def check_mask_is_not_empty(collector: OutlineCollector) -> None:
    if not collector.outlines:
        reasons = ["the mask is empty: it marks no pixel as lesion.", *collector.warnings[:1]]
        raise NoOutlineError.for_file(collector.path, " ".join(reasons))


def is_mask_file(file: RasterFile) -> bool:
    """Whether the first page is a mask and not a scan, even if compressed or soft-edged."""
    if file.is_flat():
        return True
    pil_image = file.read_page(0)
    step = max(1, max(pil_image.size) // 128)
    sample = np.asarray(pil_image)[::step, ::step].astype(np.float32)
    # Much cheaper than decoding the regions: a mask is mostly background, and has few edges.
    tolerance = 0.04 * np.ptp(sample)
    is_background = np.abs(sample - np.median(sample, axis=(0, 1))) <= tolerance
    if is_background.mean() < 0.4 or (np.abs(np.diff(sample, axis=1)) > tolerance).mean() > 0.2:
        return False
    collector = OutlineCollector(file.file.path, None)
    with suppress(InputError), translate_read_errors(collector.path, "mask"):
        regions = decode_regions(collector, _decode_pixels(pil_image), _is_lossy(file, pil_image))
        part_count = sum(len(trace_mask(region.mask).outlines) for region in regions)
        return part_count <= _MAX_PARTS_UNLESS_TEXT
    return False


def encode_masks(outlines: Sequence[Outline], image: Image) -> list[bytes]:
    """Encode one frame's outlines as PNGs of 0 and 255, with adjacent lesions in separate files."""
    layers: list[tuple[Mask, list[Outline]]] = []
    for outline in outlines:
        slices, patch = rasterize_patch(outline, image.shape)
        layer = next(
            (candidate for candidate in layers if not has_contact(candidate[0][slices], patch)),
            None,
        )
        if layer is None:
            layers.append(layer := (np.zeros(image.shape, bool), []))
        layer[0][slices] |= patch
        layer[1].append(outline)
    return [_encode_png(mask, members, image) for mask, members in layers]


def rasterize_patch(outline: Outline, shape: tuple[int, int]) -> tuple[tuple[slice, slice], Mask]:
    """Return a window of the image around `outline`, with a border, and the mask within it."""
    corners = np.floor(outline.bounds).reshape(2, 2) + np.array([[-1], [2]])
    (left, top), (right, bottom) = np.clip(corners, 0, shape[::-1]).astype(int)
    patch = rasterize(Outline(outline.points - (left, top)), (bottom - top, right - left))
    return (slice(top, bottom), slice(left, right)), patch


def has_contact(first: Mask, second: Mask) -> bool:
    """Return whether two masks of one shape overlap or touch."""
    return bool(first.any() and (scipy.ndimage.maximum_filter(first, 3) & second).any())


def _encode_png(mask: Mask, outlines: Sequence[Outline], image: Image) -> bytes:
    metadata = PngInfo()
    metadata.add_text(IMAGE_KEY, json.dumps(get_image_identity(image)))
    if outlines[0].frame is not None:
        metadata.add_text("frame", str(outlines[0].frame))
    if len(outlines) == 1 and outlines[0].label:
        metadata.add_text("label", outlines[0].label)
    content = io.BytesIO()
    PIL.Image.fromarray(mask * np.uint8(255)).save(
        content, "PNG", pnginfo=metadata, compress_level=1, compress_type=zlib.Z_RLE
    )
    return content.getvalue()


def _is_lossy(file: RasterFile, pil_image: PIL.Image.Image) -> bool:
    return file.format == "JPEG" or "jpeg" in str(pil_image.info.get("compression"))


def _decode_pixels(pil_image: PIL.Image.Image) -> Pixels:
    """Return grey or RGB values, which are 0 where `pil_image` is black or transparent."""
    if pil_image.mode == "1" and not (
        pil_image.has_transparency_data or pil_image.info.get(WHITE_IS_ZERO)
    ):
        return np.asarray(pil_image.convert("L"))  # Several times as fast as through booleans.
    if pil_image.mode == "P":
        indices = np.flatnonzero(pil_image.histogram())
        if len(indices) > 2 and indices[-1] == IGNORE_LABEL and indices[-2] <= MAX_CLASS_INDEX:
            return np.asarray(pil_image)
    if pil_image.mode[0] not in "IF" and pil_image.has_transparency_data:
        pixels = _remove_opacity(
            pil_image if pil_image.mode == "RGBA" else pil_image.convert("RGBA")
        )
    else:
        pixels = normalize_pixels(flatten_image(pil_image))
    if not pixels.any() and pil_image.mode == "P":
        return np.asarray(pil_image)  # A palette without colours.
    if pil_image.info.get(WHITE_IS_ZERO):
        return 255 - pixels  # The stored values are the labels, however they are displayed.
    return pixels


def _remove_opacity(rgba: PIL.Image.Image) -> Pixels:
    """Return the colours at full opacity: overlapping brush strokes differ only in alpha."""
    alpha = np.asarray(rgba.getchannel("A"))
    pixels = normalize_pixels(np.asarray(rgba.convert("RGB")))
    min_alpha, max_alpha = int(alpha.min()), int(alpha.max())
    if min_alpha == max_alpha or (min_alpha > 0 and np.ptp(pixels, axis=(0, 1)).any()):
        return pixels * np.uint8(max_alpha > 0)
    # A soft edge is cut at half the faintest opacity that covers an area.
    is_flat = (alpha[1:, 1:] == alpha[:-1, 1:]) & (alpha[1:, 1:] == alpha[1:, :-1])
    counts = np.bincount(alpha[1:, 1:][is_flat & (alpha[1:, 1:] > min_alpha + max_alpha // 16)])
    plateaus = np.flatnonzero(counts >= max(12, 0.03 * counts.sum()))
    is_painted = alpha >= (min_alpha + plateaus.min(initial=max_alpha)) / 2
    painted = pixels * (is_painted if pixels.ndim == 2 else is_painted[..., None])
    # Black paint on a transparent ground has no colour.
    return normalize_pixels(painted if painted.any() else is_painted)
