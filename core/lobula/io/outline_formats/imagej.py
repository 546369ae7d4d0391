"""ImageJ's .roi files and ROI sets."""

import io
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import scipy
import shapely
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from lobula.geometry.outline import MAX_POINTS, Outline, Points
from lobula.geometry.rings import close_ring, compute_norms, compute_perimeter
from lobula.io.image import Image
from lobula.io.input_files import check_unpacked_size
from lobula.io.names import UniqueNames
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    OutlineCollector,
    get_image_identity,
    make_ellipse,
    make_rectangle,
)
from lobula.io.outline_formats.outline_file import OutlineFile

_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
# The ROI Manager's default name in a stack: slice, y and x, with four to six digits each.
_SLICE_NAME = re.compile(r"(\d{4,6})-\d{4,6}-\d{4,6}")


def read_imagej(collector: OutlineCollector, file: OutlineFile) -> None:
    if not file.header.startswith(b"PK"):
        _add_roi(collector, ImagejRoi.frombytes(collector.path.read_bytes()), collector.path.name)
        return
    with zipfile.ZipFile(collector.path) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if entry.filename.lower().endswith(".roi") and "__MACOSX/" not in entry.filename
        ]
        if not entries:
            raise collector.create_error("this archive holds no ImageJ .roi files.")
        check_unpacked_size(collector.path, sum(entry.file_size for entry in entries))
        if IMAGE_KEY.encode() in archive.comment:
            collector.check_identity(json.loads(archive.comment)[IMAGE_KEY])
        for entry in entries:
            _add_roi(
                collector,
                ImagejRoi.frombytes(archive.read(entry)),
                PurePosixPath(entry.filename).name,
            )


def encode_imagej(outlines: Sequence[Outline], image: Image) -> bytes:
    """Encode `outlines` as a ROI set, with coordinates as 32-bit floats."""
    content, names = io.BytesIO(), UniqueNames()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = json.dumps({IMAGE_KEY: get_image_identity(image)}).encode()
        for outline in outlines:
            label = outline.label or "lesion"
            roi = ImagejRoi.frompoints(outline.points, name=label, position=outline.frame)
            roi.roitype = ROI_TYPE.POLYGON
            archive.writestr(f"{names.allocate_name(label)}.roi", roi.tobytes())
    return content.getvalue()


def _get_position(collector: OutlineCollector, roi: ImagejRoi, file_name: str) -> int:
    """The slice counted from 1, or 0 for none. As in ImageJ, a name counts only in a stack."""
    position = roi.position or max(roi.t_position, roi.z_position)
    if position or (collector.image is not None and collector.image.frames == 1):
        return position
    match = _SLICE_NAME.match(roi.name) or _SLICE_NAME.match(file_name)
    return int(match[1]) if match else 0


def _add_roi(collector: OutlineCollector, roi: ImagejRoi, file_name: str) -> None:
    position = _get_position(collector, roi, file_name)
    label, frame = roi.name, position - 1 if position > 0 else None
    box = (roi.left, roi.top, roi.right, roi.bottom)
    if roi.subpixelrect:
        box = (roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd)  # type: ignore[assignment]
    if roi.composite:
        for ring in _select_outer_rings(collector, list(roi.coordinates(multi=True))):
            collector.add_outline(ring, label, frame)
    elif roi.roitype in _POLYGONS and roi.options & ROI_OPTIONS.SPLINE_FIT:
        collector.add_outline(
            _evaluate_spline(Outline(np.asarray(roi.coordinates())).points), label, frame
        )
    elif roi.roitype in _POLYGONS:
        collector.add_outline(np.asarray(roi.coordinates()), label, frame)
    elif roi.roitype == ROI_TYPE.OVAL:
        collector.add_outline(make_ellipse(*box), label, frame)
    elif roi.roitype == ROI_TYPE.RECT and roi.subtype:
        collector.skipped["text or image overlay"] += 1
    elif roi.roitype == ROI_TYPE.RECT:
        collector.add_outline(_make_rounded_rectangle(box, roi.rounded_rect_arc_size), label, frame)
    elif roi.roitype in _LINES:
        collector.skipped["open line"] += 1
    else:
        collector.skipped["point" if roi.roitype == ROI_TYPE.POINT else "unknown shape"] += 1


def _evaluate_spline(control_points: Points) -> Points:
    """Evaluate a "Fit Spline" ROI, whose knots are spaced by the square roots of distances."""
    path = close_ring(control_points)
    steps = np.maximum(np.sqrt(compute_norms(np.diff(path, axis=0))), 0.001)
    knots = np.concatenate([[0], steps.cumsum()])
    count = int(np.clip(compute_perimeter(control_points), 100, MAX_POINTS))
    spline = scipy.interpolate.CubicSpline(knots, path, bc_type="periodic")
    return np.asarray(spline(np.linspace(0, knots[-1], count, endpoint=False)))


def _select_outer_rings(collector: OutlineCollector, rings: list[Points]) -> list[Points]:
    """Return the top-level `rings` of a composite ROI. Nested rings are holes or islands."""
    polygons = [shapely.Polygon(ring) for ring in rings if len(ring) > 3]
    polygons.sort(key=lambda polygon: -polygon.area)
    inner, outer = shapely.STRtree(polygons).query(shapely.point_on_surface(polygons), "within")
    depths = np.bincount(inner[outer < inner], minlength=len(polygons))
    collector.holes_filled += int(np.count_nonzero(depths % 2))
    return [shapely.get_coordinates(polygons[index]) for index in np.flatnonzero(depths == 0)]


def _make_rounded_rectangle(
    box: tuple[float, float, float, float], corner_diameter: float
) -> Points:
    if corner_diameter <= 0:
        return make_rectangle(*box)
    size = np.subtract(box[2:], box[:2])
    radii = np.minimum(corner_diameter, size) / 2
    arcs = make_ellipse(*-radii, *radii)
    return np.add(box[:2], size / 2) + arcs + np.where(arcs >= 0, 1, -1) * (size / 2 - radii)
