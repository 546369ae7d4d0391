"""Reading the pixel spacing and aspect ratio from a DICOM header."""

from dataclasses import replace

import numpy as np
from pydicom import Dataset

from lobula.geometry.spacing import is_plausible_spacing
from lobula.io.calibration import DEFAULT_SPACING, Calibration, Region, Spacing, find_common_spacing
from lobula.io.dicom.header import get_frame_item, get_number, get_numbers, get_text, get_values

_TWO_DIMENSIONAL, _TISSUE, _COLOUR_FLOW, _CENTIMETRES = 1, 1, 2, 3
_MAX_MAGNIFICATION = 4
_MODALITIES_WITH_1_MM_PIXELS = ("CT", "MR", "PT", "NM")
_CORNERS = ("MinX0", "MinY0", "MaxX1", "MaxY1")


def read_calibration(dataset: Dataset, frame_count: int) -> Calibration:
    if regions := _read_ultrasound_regions(dataset):
        return _calibrate_from_regions(
            regions, get_number(dataset, "Rows"), get_number(dataset, "Columns")
        )
    first = _get_frame_calibration(dataset, 0)
    if first.mm_per_pixel is None or "PerFrameFunctionalGroupsSequence" not in dataset:
        return first
    by_frame = tuple(
        _get_frame_calibration(dataset, frame).mm_per_pixel or first.mm_per_pixel
        for frame in range(frame_count)
    )
    return replace(first, by_frame=by_frame) if len(set(by_frame)) > 1 else first


def _get_frame_calibration(dataset: Dataset, frame: int) -> Calibration:
    properties = get_frame_item(dataset, "FramePixelDataPropertiesSequence", frame)
    stated = [
        _read_spacing(get_frame_item(dataset, "PixelMeasuresSequence", frame), "PixelSpacing"),
        _read_spacing(properties, "ImagerPixelSpacing")
        or _read_spacing(dataset, "ImagerPixelSpacing"),
        _read_spacing(dataset, "NominalScannedPixelSpacing"),
    ]
    default = None if get_text(dataset, "Modality") in _MODALITIES_WITH_1_MM_PIXELS else (1, 1)
    spacing, imager, scanned = (
        size if size and size != default and is_plausible_spacing(size) else None for size in stated
    )
    if imager and (spacing is None or np.allclose(spacing, imager, rtol=1e-4, atol=0)):
        return _calibrate_from_detector(imager, _get_magnification(dataset, frame))
    if spacing:
        return Calibration("the header's pixel spacing", spacing)
    if scanned:
        return Calibration("the film scanner's pixel spacing, ignoring magnification", scanned)
    if (1, 1) in stated:
        return DEFAULT_SPACING
    if rejected := next(filter(None, stated), None):
        return Calibration(f"the header's pixel spacing of {rejected[0]:g} mm is implausible")
    return Calibration("the header gives no scale")


def read_pixel_aspect(dataset: Dataset, calibration: Calibration) -> float:
    """Return a pixel's height divided by its width."""
    region = next((region.mm_per_pixel for region in calibration.regions), None)
    x, y = (
        calibration.mm_per_pixel or region or _read_spacing(dataset, "PixelAspectRatio") or (1, 1)
    )
    return y / x


def _read_spacing(dataset: Dataset, keyword: str) -> Spacing | None:
    """Return `keyword` as (x, y), or None if invalid. DICOM lists the vertical value first."""
    sizes = get_numbers(dataset, keyword)
    if len(sizes) not in (1, 2) or min(sizes) <= 0 or max(sizes) > 100 * min(sizes):
        return None
    return sizes[-1], sizes[0]


def _get_magnification(dataset: Dataset, frame: int) -> float:
    """Return the stated factor, else the ratio of the source distances, else 1."""
    holders = (get_frame_item(dataset, "XRayGeometrySequence", frame), dataset)
    factors = [get_number(holder, "EstimatedRadiographicMagnificationFactor") for holder in holders]
    factors += [
        get_number(holder, "DistanceSourceToDetector") / distance
        for holder in holders
        if (distance := get_number(holder, "DistanceSourceToPatient")) > 0
    ]
    return next((factor for factor in factors if 1 <= factor <= _MAX_MAGNIFICATION), 1)


def _calibrate_from_detector(imager: Spacing, magnification: float) -> Calibration:
    if magnification == 1:
        return Calibration("the detector's pixel spacing", imager)
    source = f"the detector's pixel spacing, corrected for a magnification of {magnification:.3g}"
    return Calibration(source, (imager[0] / magnification, imager[1] / magnification))


def _read_ultrasound_regions(dataset: Dataset) -> list[Region]:
    """The tissue regions and colour-flow panes in centimetres or, without tissue, any 2-D ones."""
    tissue: list[Region] = []
    colour_flow: list[Region] = []
    others: list[Region] = []
    for item in get_values(dataset, "SequenceOfUltrasoundRegions"):
        units = {get_number(item, f"PhysicalUnits{axis}Direction") for axis in "XY"}
        x, y = (10 * abs(get_number(item, f"PhysicalDelta{axis}")) for axis in "XY")
        x0, y0, x1, y1 = (get_number(item, f"RegionLocation{corner}") for corner in _CORNERS)
        is_spatial = get_number(item, "RegionSpatialFormat") == _TWO_DIMENSIONAL
        is_usable = is_plausible_spacing((x, y)) and max(x, y) < 100 * min(x, y)
        if is_spatial and units == {_CENTIMETRES} and is_usable:
            by_type: dict[float, list[Region]] = {_TISSUE: tissue, _COLOUR_FLOW: colour_flow}
            kind = by_type.get(get_number(item, "RegionDataType"), others)
            kind.append(Region((x0, y0, x1 + 1, y1 + 1), (x, y)))  # The last pixel is included.
    if not tissue:
        return colour_flow + others
    # A colour box inside a tissue region takes that region's scale.
    return tissue + [
        pane for pane in colour_flow if not any(_contains_centre(outer, pane) for outer in tissue)
    ]


def _contains_centre(outer: Region, inner: Region) -> bool:
    x0, y0, x1, y1 = outer.bounds
    x, y = np.add(inner.bounds[:2], inner.bounds[2:]) / 2
    return bool(x0 < x < x1 and y0 < y < y1)


def _calibrate_from_regions(regions: list[Region], rows: float, columns: float) -> Calibration:
    # Scanners may exceed the bounds by a pixel; more means that the image was resized later.
    if any(region.bounds[2] > columns + 2 or region.bounds[3] > rows + 2 for region in regions):
        return Calibration("the scanner's scale is for a larger image: this one has been resized")
    spacing = find_common_spacing([region.mm_per_pixel for region in regions])
    source = "the scanner's ultrasound region" if spacing else "each ultrasound region's own scale"
    return Calibration(source, spacing, tuple(regions))
