"""The image panels of a report. They are cropped to the lesion, to exclude burned-in names."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from lobula.beamlets.outline import partition_outline
from lobula.geometry.measure import Geometry
from lobula.geometry.rings import close_ring
from lobula.io.views import View
from lobula.lesions.calipers import get_caliper_label, get_view_calipers
from lobula.reports.crops import Box, compute_crop_bounds, draw_scale_bar
from lobula.reports.flow import PageFlow
from lobula.reports.pages import (
    MARGIN,
    MUTED_COLOUR,
    RIGHT,
    Page,
    get_font_families,
    measure_text_width,
    wrap_text,
)

Bounds = tuple[float, float, float, float]  # x, y, width and height on the page

GEOMETRY_WIDTH, GEOMETRY_HEIGHT = 74.0, 30.0
_PANEL_GAP, _CAPTION_HEIGHT, _LEGEND_HEIGHT = 2.0, 8.0, 5.0
_MAX_COLUMNS = 3
_CALIPER_COLOUR = "#56d8e9"
_OUTLINE_COLOUR, _HULL_COLOUR, _ELLIPSE_COLOUR, _SKELETON_COLOUR = (
    "#f0e442",
    "#56b4e9",
    "#12c795",
    "#e08fbe",
)
_BEAMLET_COLOUR, _SQUARE_COLOUR = "#f4703a", "#8d939b"
_SQUARE_RING = [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]


def get_panel_row_height(view_count: int) -> float:
    """Return the height of one row of `view_count` views, with captions and legend."""
    height = _get_panel_size(view_count)[1]
    return (
        _CAPTION_HEIGHT + (height if view_count == 1 else 2 * height + _PANEL_GAP) + _LEGEND_HEIGHT
    )


def draw_view_panels(
    flow: PageFlow, captions: Mapping[View, tuple[str, str]], crop_margin: float | None
) -> None:
    """Draw each view marked and unmarked, under its two-line caption.

    Calibrated views have one magnification, so that sizes can be compared. A `crop_margin` of
    None omits the pixels, and with them the unmarked panels.
    """
    views = list(captions)
    width, height = _get_panel_size(len(views))
    mm_per_paper_mm = max(
        (
            _compute_density(view, crop_margin, width, height) * scale
            for view in views
            if (scale := _get_scale(view))
        ),
        default=0,
    )
    row_height = get_panel_row_height(len(views)) - _LEGEND_HEIGHT
    if crop_margin is None:
        row_height = _CAPTION_HEIGHT + height
    for start in range(0, len(views), _MAX_COLUMNS):
        flow.reserve_height(row_height + _LEGEND_HEIGHT)
        for column, view in enumerate(views[start : start + _MAX_COLUMNS]):
            x, y = MARGIN + column * (width + _PANEL_GAP), flow.y + _CAPTION_HEIGHT
            name, details = captions[view]
            text_width = RIGHT - MARGIN if len(views) == 1 else width
            below = flow.page.draw_text(
                x, flow.y, name, 8, bold=True, width=text_width, max_lines=1
            )
            flow.page.draw_text(
                x, below, details, 7.5, colour=MUTED_COLOUR, width=text_width, max_lines=1
            )
            scale = _get_scale(view)
            density = mm_per_paper_mm / scale if scale else None
            _draw_marks(
                _draw_panel(flow.page, (x, y, width, height), view, crop_margin, density), view
            )
            if crop_margin is not None:
                dx, dy = (width + _PANEL_GAP, 0) if len(views) == 1 else (0, height + _PANEL_GAP)
                _draw_panel(flow.page, (x + dx, y + dy, width, height), view, crop_margin, density)
        flow.y += row_height + 1
    colours = {"Outline": _OUTLINE_COLOUR}
    if any(map(get_view_calipers, views)):
        colours["Calipers"] = _CALIPER_COLOUR
    _draw_legend(flow.page, flow.y, colours, "+ longest diameter and its perpendicular")
    flow.y += _LEGEND_HEIGHT - 1


def draw_geometry_panels(
    page: Page, y: float, view: View, geometry: Geometry, crop_margin: float | None
) -> None:
    """Draw the hull, ellipse and skeleton, and beside them the beamlet partition."""
    width = (GEOMETRY_WIDTH - _PANEL_GAP) / 2
    margin = None if crop_margin is None else min(crop_margin, 0.12)
    left, right = (
        _draw_panel(page, (x, y, width, GEOMETRY_HEIGHT), view, margin)
        for x in (MARGIN, MARGIN + width + _PANEL_GAP)
    )
    _draw_geometry(left, geometry)
    partition = partition_outline(geometry)
    _draw_lines(right, partition.squares[:, _SQUARE_RING], _SQUARE_COLOUR, 0.25)
    _draw_lines(right, partition.beamlets, _BEAMLET_COLOUR, 0.9)


def draw_geometry_legend(flow: PageFlow) -> None:
    colours = {
        "Outline": _OUTLINE_COLOUR,
        "Hull": _HULL_COLOUR,
        "Ellipse": _ELLIPSE_COLOUR,
        "Skeleton": _SKELETON_COLOUR,
        "BD-RDP": _BEAMLET_COLOUR,
    }
    flow.reserve_height(_LEGEND_HEIGHT - 1)
    _draw_legend(flow.page, flow.y, colours, "△ protuberances   ○ depressions")
    flow.y += _LEGEND_HEIGHT


def _get_panel_size(view_count: int) -> tuple[float, float]:
    column_count = min(max(view_count, 2), _MAX_COLUMNS)
    width = (RIGHT - MARGIN - (column_count - 1) * _PANEL_GAP) / column_count
    return width, {1: 60.0, 2: 50.0}.get(view_count, 44.0)


def _get_scale(view: View) -> float | None:
    """Return a pixel's width in millimetres, if it is known."""
    return view.size.mm_per_pixel[0] if view.size and view.size.mm_per_pixel else None


def _get_visible_bounds(view: View, crop_margin: float | None) -> Box:
    return compute_crop_bounds(
        view.image, view.outline.bounds, 0.15 if crop_margin is None else crop_margin
    )


def _compute_density(view: View, crop_margin: float | None, width: float, height: float) -> float:
    """Return the pixel widths per millimetre of paper at which the crop fits its panel."""
    left, top, right, bottom = _get_visible_bounds(view, crop_margin)
    return max((right - left) / width, (bottom - top) * view.image.pixel_aspect / height)


def _draw_panel(
    page: Page, bounds: Bounds, view: View, crop_margin: float | None, density: float | None = None
) -> Axes:
    axes = page.add_axes(*bounds)
    axes.set(facecolor="black", xticks=[], yticks=[])
    left, top, right, bottom = _get_visible_bounds(view, crop_margin)
    image = view.image
    if crop_margin is not None:
        pixels = image.render(rows=slice(top, bottom), columns=slice(left, right))
        extent = (left, right, bottom, top)
        axes.imshow(
            pixels, "gray", vmin=0, vmax=255, extent=extent, aspect="auto", interpolation="bilinear"
        )
    density = density or _compute_density(view, crop_margin, *bounds[2:])
    half_width, half_height = density * bounds[2] / 2, density * bounds[3] / 2 / image.pixel_aspect
    x, y = (left + right) / 2, (top + bottom) / 2
    axes.set(xlim=(x - half_width, x + half_width), ylim=(y + half_height, y - half_height))
    return axes


def _draw_marks(axes: Axes, view: View) -> None:
    _draw_lines(axes, [close_ring(view.outline.points)], _OUTLINE_COLOUR, 0.8)
    scale = _get_scale(view)
    draw_scale_bar(axes, np.ptp(axes.get_xlim()) * (scale or 1), "mm" if scale else "px")
    if size := view.size:
        for ends in (size.longest_ends, size.perpendicular_ends):
            axes.plot(
                *ends.T, "+:", color="white", linewidth=0.5, markersize=6, markeredgewidth=0.8
            )
    for caliper in get_view_calipers(view):
        ends = np.array([caliper.start, caliper.end])
        axes.plot(
            *ends.T, "x-", color=_CALIPER_COLOUR, linewidth=0.7, markersize=4, markeredgewidth=0.8
        )
        # Keep the label off the lesion, and inside the panel, which a depth may run out of.
        low, high = np.sort([axes.get_xlim(), axes.get_ylim()]).T
        visible_ends = np.clip(ends, low, high)
        x, y = visible_ends.mean(axis=0) if caliper.kind == "depth" else max(visible_ends.tolist())
        (label,) = wrap_text(get_caliper_label(caliper), 24, 6.5, max_lines=1) or [""]
        axes.annotate(
            label,
            (x, y),
            (4, 0),
            textcoords="offset points",
            color=_CALIPER_COLOUR,
            fontsize=6.5,
            fontfamily=list(get_font_families()),
            va="center",
            parse_math=False,
            clip_on=True,
            bbox={"facecolor": "black", "alpha": 0.6, "pad": 1, "linewidth": 0},
        )


def _draw_geometry(axes: Axes, geometry: Geometry) -> None:
    _draw_lines(axes, [close_ring(geometry.outline.points)], _OUTLINE_COLOUR, 0.5)
    _draw_lines(axes, [close_ring(geometry.hull)], _HULL_COLOUR, 0.7)
    _draw_lines(axes, [close_ring(geometry.ellipse)], _ELLIPSE_COLOUR, 0.7)
    _draw_lines(axes, geometry.skeleton, _SKELETON_COLOUR, 0.7)
    for points, marker in ((geometry.convex_points, "^"), (geometry.concave_points, "o")):
        axes.plot(
            *points.T,
            marker,
            color=_HULL_COLOUR,
            markersize=3,
            fillstyle="none",
            markeredgewidth=0.6,
        )


def _draw_lines(axes: Axes, paths: ArrayLike, colour: str, width: float) -> None:
    lines = LineCollection(
        list(np.asarray(paths)), colors=colour, linewidths=width, capstyle="round"
    )
    axes.add_collection(lines, autolim=False)


def _draw_legend(page: Page, y: float, colours: dict[str, str], marks: str) -> None:
    x = MARGIN
    for name, colour in colours.items():
        page.draw_text(x, y, "■", 8, colour=colour)
        page.draw_text(x + 3.6, y, name, 8, colour=MUTED_COLOUR)
        x += measure_text_width(name, 8) + 8
    page.draw_text(x, y, marks, 8, colour=MUTED_COLOUR)
