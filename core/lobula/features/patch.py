"""The lesion-centred model input, normalised for the scanner's zoom, gain and grey map."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.features.crops import Box, FloatImage, crop_box
from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points

GreyImage = NDArray[np.uint8]

PATCH_SIZE = 112
# Margins around the lesion, in lesion radii. The bottom one covers shadowing and enhancement.
SIDE_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 0.7, 0.6, 1.2
# The normalised values of the surrounding tissue's median and 90th percentile; black is 0.
TISSUE_MEDIAN, TISSUE_BRIGHT = 0.45, 0.8
MAX_VALUE = 1.3
_MAX_BLACK_LEVEL = 4  # The brightest grey level that compression leaves in a black surround.


@dataclass(frozen=True)
class LesionBox:
    """The bounding box of a lesion's equivalent ellipse, which is robust to small outline edits."""

    x: float
    y: float
    half_width: float
    half_height: float
    pixel_aspect: float = 1.0

    @classmethod
    def from_geometry(cls, geometry: Geometry) -> "LesionBox":
        ellipse, aspect = geometry.equivalent_ellipse, geometry.pixel_aspect
        cos, sin = math.cos(ellipse.angle), math.sin(ellipse.angle)
        half_width = math.hypot(ellipse.semi_major * cos, ellipse.semi_minor * sin)
        half_height = math.hypot(ellipse.semi_major * sin, ellipse.semi_minor * cos)
        x, y = ellipse.centre
        return cls(x, y / aspect, half_width, half_height / aspect, aspect)

    @property
    def radius(self) -> float:
        """The geometric mean of the half sides, in pixel widths."""
        return math.sqrt(self.half_width * self.half_height * self.pixel_aspect)

    def expand(self, side: float, top: float, bottom: float) -> Box:
        """Return the bounds with margins of `side`, `top` and `bottom` lesion radii."""
        dx, radius_in_rows = self.half_width + side * self.radius, self.radius / self.pixel_aspect
        y0, y1 = (
            self.y - self.half_height - top * radius_in_rows,
            self.y + self.half_height + bottom * radius_in_rows,
        )
        return self.x - dx, y0, self.x + dx, y1


@dataclass(frozen=True, eq=False)
class Patch:
    values: FloatImage  # normalised grey; black outside the scan
    raw: FloatImage  # 0 to 255
    in_scan: NDArray[np.bool_]
    bounds: Box
    box: LesionBox

    def from_image(self, points: Points) -> Points:
        x0, y0, x1, y1 = self.bounds
        return (points - (x0, y0)) * len(self.values) / (x1 - x0, y1 - y0)

    def compute_offsets(self) -> tuple[FloatImage, FloatImage]:
        """Return a row of x and a column of y, scaled so that the lesion's box spans -1 to 1."""
        return _compute_offsets(self.box, self.bounds, len(self.values))


def extract_patch(grey: GreyImage, box: LesionBox, size: int = PATCH_SIZE) -> Patch:
    """Resample the lesion and its margins to a square, normalised by the surrounding tissue."""
    bounds = box.expand(SIDE_MARGIN, TOP_MARGIN, BOTTOM_MARGIN)
    rows, columns = find_scan_field(grey, box, bounds)
    x0, y0, x1, y1 = bounds
    in_field = (x0 - columns.start, y0 - rows.start, x1 - columns.start, y1 - rows.start)
    raw, in_scan = crop_box(grey[rows, columns], in_field, size)
    x, y = _compute_offsets(box, bounds, size)
    # Posterior tissue is diagnostic, so it is excluded from the normalisation.
    tissue = in_scan & (x**2 + y**2 > 1) & (y < 1)
    values = np.zeros_like(raw)
    if in_scan.any():
        values[in_scan] = _normalise_grey_levels(
            raw[in_scan], raw[tissue if tissue.any() else in_scan]
        )
    return Patch(values, raw, in_scan, bounds, box)


def get_pixel_slices(bounds: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return the rows and columns of an image of `shape` that `bounds` intersects."""
    x0, y0, x1, y1 = bounds

    def clip_span(low: float, high: float, count: int) -> slice:
        return slice(min(max(math.floor(low), 0), count), min(max(math.ceil(high), 0), count))

    return clip_span(y0, y1, shape[0]), clip_span(x0, x1, shape[1])


def find_scan_field(grey: GreyImage, box: LesionBox, bounds: Box) -> tuple[slice, slice]:
    """Return the rows and columns of `bounds` that show the scan, excluding a black surround."""
    rows, columns = get_pixel_slices(bounds, grey.shape)
    black = grey[rows, columns] <= _MAX_BLACK_LEVEL
    if not black.any():
        return rows, columns
    return (
        _trim_surround(rows, black.mean(axis=1), box.y, box.half_height),
        _trim_surround(columns, black.mean(axis=0), box.x, box.half_width),
    )


def _trim_surround(
    lines: slice, black_fractions: NDArray[np.float64], centre: float, half_extent: float
) -> slice:
    def count_scan_lines(outwards: NDArray[np.float64]) -> int:
        # The surround starts with an empty line, and may carry some lettering further out.
        beyond = np.cumsum(outwards[::-1])[::-1] / np.arange(len(outwards), 0, -1)
        starts = np.flatnonzero((outwards > 0.9) & (beyond > 0.8))
        return int(starts[0]) if len(starts) else len(outwards)

    first, last = (
        min(max(round(edge) - lines.start, 0), len(black_fractions))
        for edge in (centre - half_extent / 2, centre + half_extent / 2)
    )
    before, after = (
        count_scan_lines(black_fractions[:first][::-1]),
        count_scan_lines(black_fractions[last:]),
    )
    return slice(lines.start + first - before, lines.start + last + after)


def _compute_offsets(box: LesionBox, bounds: Box, size: int) -> tuple[FloatImage, FloatImage]:
    x0, y0, x1, y1 = bounds
    fractions = (np.arange(size, dtype=np.float32) + 0.5) / size
    x = (x0 - box.x + fractions * (x1 - x0)) / box.half_width
    y = (y0 - box.y + fractions * (y1 - y0)) / box.half_height
    return x[None, :].astype(np.float32), y[:, None].astype(np.float32)


def _normalise_grey_levels(scan: FloatImage, tissue: FloatImage) -> FloatImage:
    """Remove brightness, gain and gamma by a power curve through black and two tissue levels."""
    black = float(np.sort(scan)[len(scan) // 200])
    levels = np.sort(tissue)
    median = max(float(levels[len(levels) // 2]) - black, 2.0)
    bright = max(float(levels[len(levels) * 9 // 10]) - black, 1.05 * median)
    power = math.log(TISSUE_MEDIAN / TISSUE_BRIGHT) / math.log(median / bright)
    fractions = np.maximum(scan - black, 0) / bright
    return np.minimum(TISSUE_BRIGHT * fractions ** min(max(power, 0.4), 2.5), MAX_VALUE)
