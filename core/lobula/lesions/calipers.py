"""Creating, measuring and labelling calipers."""

import math
from collections.abc import Iterable
from itertools import count
from string import ascii_uppercase

import numpy as np

from lobula.annotations.readings import Caliper, Reading
from lobula.geometry.outline import Outline
from lobula.io.calibration import Calibration
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.views import View, get_stored_scale
from lobula.lesions.grouping import Lesion

DEPTH_LABEL = "Depth from skin"


def measure_caliper(
    caliper: Caliper, calibration: Calibration, pixel_aspect: float = 1.0
) -> tuple[float, str]:
    """Return the length and its unit: "mm", or "px" (pixel widths) where there is no scale."""
    spacing = calibration.at_frame(caliper.frame).get_mm_per_pixel([caliper.start, caliper.end])
    x_scale, y_scale = spacing or (1, pixel_aspect)
    dx, dy = caliper.end[0] - caliper.start[0], caliper.end[1] - caliper.start[1]
    return math.hypot(dx * x_scale, dy * y_scale), "mm" if spacing else "px"


def format_caliper(caliper: Caliper, calibration: Calibration, pixel_aspect: float = 1.0) -> str:
    """Return the length as text, such as "12.3 mm"."""
    length, unit = measure_caliper(caliper, calibration, pixel_aspect)
    return f"{length:.{1 if unit == 'mm' else 0}f} {unit}"


def create_depth_caliper(image: Image, outline: Outline) -> Caliper:
    """Return a caliper from the skin to the nearest point of `outline`, along the beam.

    The skin is taken to be the edge of the scanner's region, or else of the image, that
    `image.rotation` puts at the top. The reader moves `start` if it is elsewhere.
    """
    x, y = outline.points.mean(axis=0)
    regions = (region.bounds for region in image.calibration.regions)
    bounds = next(
        (box for box in regions if box[0] <= x <= box[2] and box[1] <= y <= box[3]),
        (0, 0, image.shape[1], image.shape[0]),
    )
    edge = {0: 1, 90: 2, 180: 3, 270: 0}[image.rotation]  # an index into (x0, y0, x1, y1)
    coordinates = outline.points[:, edge % 2]
    end = outline.points[coordinates.argmin() if edge < 2 else coordinates.argmax()].tolist()
    start = (end[0], float(bounds[edge])) if edge % 2 else (float(bounds[edge]), end[1])
    return Caliper(start, (end[0], end[1]), DEPTH_LABEL, "depth", image.frame)


def get_next_label(calipers: Iterable[Caliper]) -> str:
    """Return the first of A to Z, then A2 to Z2 and so on, that no caliper has."""
    labels = {caliper.label for caliper in calipers}
    candidates = (f"{letter}{n if n > 1 else ''}" for n in count(1) for letter in ascii_uppercase)
    return next(label for label in candidates if label not in labels)


def get_caliper_label(caliper: Caliper) -> str:
    return " ".join(caliper.label.split()) or (
        DEPTH_LABEL if caliper.kind == "depth" else "Distance"
    )


def describe_other_calipers(case: Case, reading: Reading, code: str) -> list[str]:
    """Return a line for each caliper of `reading` whose frame has no outline."""
    return [
        f"{get_caliper_label(caliper)}: "
        f"{format_caliper(caliper, *get_stored_scale(case, reading, caliper.frame))}"
        f" ({code or 'another image'}{f', frame {caliper.frame + 1}' if case.frames > 1 else ''})"
        for caliper in reading.calipers
        if not reading.get_frame_lesions(caliper.frame)
    ]


def list_lesion_calipers(lesion: Lesion) -> list[tuple[str, str]]:
    """Return the label and the formatted length of each caliper of `lesion`."""
    return [
        (
            get_caliper_label(caliper),
            format_caliper(caliper, *view.scale),
        )
        for view in lesion.views
        for caliper in get_view_calipers(view)
    ]


def measure_depth(lesion: Lesion) -> float | None:
    """Return the shortest calibrated depth caliper of `lesion`, in millimetres."""
    depths = (
        measure_caliper(caliper, *view.scale)
        for view in lesion.views
        for caliper in get_view_calipers(view)
        if caliper.kind == "depth"
    )
    return min((depth for depth, unit in depths if unit == "mm"), default=None)


def get_view_calipers(view: View) -> list[Caliper]:
    """Return the calipers of the view's frame that are nearer to its outline than to any other."""
    if view.reading is None:
        return []
    delineations = view.reading.get_frame_lesions(view.delineation.frame)

    def find_nearest_id(caliper: Caliper) -> str:
        # A depth may pass through a shallower lesion on its way to its own.
        ends = np.array([caliper.end] if caliper.kind == "depth" else [caliper.start, caliper.end])
        distances = [
            np.linalg.norm(item.outline.points - ends[:, None], axis=2).min(axis=1).sum()
            for item in delineations
        ]
        return delineations[int(np.argmin(distances))].id

    return [item for item in view.calipers if find_nearest_id(item) == view.delineation.id]
