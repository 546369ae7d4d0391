"""The diagram of both breasts, as seen facing the patient, with each lesion's number."""

import math
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Circle

from lobula.annotations.readings import Findings
from lobula.reports.pages import MUTED_COLOUR, RULE_COLOUR, TEXT_COLOUR, Page

DIAGRAM_WIDTH, DIAGRAM_HEIGHT = 68.0, 43.0

_FACE_SIZE = 33.0
_MIN_RING_MM = 30  # There are three rings.
_UNKNOWN_RADIUS = 0.62


def compute_clock_point(findings: Findings, radius_mm: float) -> tuple[float, float] | None:
    """Return (x, y) on a unit face, with 12 o'clock up and 3 o'clock right; None if unlocated."""
    distance = findings.nipple_distance_mm
    if findings.clock is None:
        return (0, 0) if distance == 0 else None
    radius = _UNKNOWN_RADIUS if distance is None else distance / radius_mm
    angle = findings.clock * math.pi / 6
    return radius * math.sin(angle), radius * math.cos(angle)


def draw_clock_diagram(page: Page, x: float, y: float, all_findings: Sequence[Findings]) -> None:
    """Draw the diagram with its top-left corner at (`x`, `y`). Lesions are numbered from 1."""
    furthest = max(findings.nipple_distance_mm or 0 for findings in all_findings)
    ring_mm = max(_MIN_RING_MM, 10 * math.ceil(furthest / 30))
    faces = {
        "right": _draw_face(page, x, y, "Right"),
        "left": _draw_face(page, x + DIAGRAM_WIDTH - _FACE_SIZE, y, "Left"),
    }
    markers, unlocated = defaultdict(list), []
    for number, findings in enumerate(all_findings, 1):
        point = compute_clock_point(findings, 3 * ring_mm)
        if point is None or findings.side not in faces:
            unlocated.append(str(number))
        else:
            markers[findings.side, point, findings.nipple_distance_mm is not None].append(
                str(number)
            )
    for (side, point, has_distance), numbers in markers.items():
        text_colour, fill_colour = (
            ("white", TEXT_COLOUR) if has_distance else (TEXT_COLOUR, "white")
        )
        style = {"boxstyle": "circle,pad=0.2", "facecolor": fill_colour, "linewidth": 0.6}
        faces[side].text(
            *point,
            ",".join(numbers),
            color=text_colour,
            fontsize=6.5,
            weight="bold",
            ha="center",
            va="center",
            bbox=style,
        )
    notes = [f"Rings: {ring_mm / 10:g} cm."]
    if not all(has_distance for _, _, has_distance in markers):
        notes.append("Hollow: distance not recorded.")
    if unlocated:
        notes.append(f"No position: {', '.join(unlocated)}.")
    page.draw_text(
        x + DIAGRAM_WIDTH / 2,
        y + _FACE_SIZE + 4,
        " ".join(notes),
        7,
        colour=MUTED_COLOUR,
        width=DIAGRAM_WIDTH,
        max_lines=2,
        align="center",
    )


def _draw_face(page: Page, x: float, y: float, title: str) -> Axes:
    page.draw_text(x + _FACE_SIZE / 2, y, title, 8, bold=True, align="center")
    axes = page.add_axes(x, y + 4, _FACE_SIZE, _FACE_SIZE)
    axes.set(xlim=(-1.28, 1.28), ylim=(-1.28, 1.28))
    axes.set_axis_off()
    for radius, colour in ((1 / 3, RULE_COLOUR), (2 / 3, RULE_COLOUR), (1, MUTED_COLOUR)):
        axes.add_patch(Circle((0, 0), radius, fill=False, color=colour, linewidth=0.6))
    axes.add_patch(Circle((0, 0), 0.05, color=MUTED_COLOUR))
    for hour in range(1, 13):
        dx, dy = math.sin(hour * math.pi / 6), math.cos(hour * math.pi / 6)
        axes.plot([0.92 * dx, dx], [0.92 * dy, dy], color=MUTED_COLOUR, linewidth=0.6)
        if hour % 3 == 0:
            axes.text(
                1.15 * dx,
                1.15 * dy,
                str(hour),
                color=MUTED_COLOUR,
                fontsize=6.5,
                ha="center",
                va="center",
            )
    return axes
