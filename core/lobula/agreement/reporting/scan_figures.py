"""Readers' outlines and the disagreement map on the scan, cropped to exclude burned-in names."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from lobula.agreement.comparison import Comparison
from lobula.agreement.figure_options import FigureStyle
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.reporting.styling import (
    add_legend,
    create_figure,
    get_reader_line_style,
    truncate_label,
)
from lobula.errors import USER_ERRORS
from lobula.geometry.outline import Outline
from lobula.geometry.rings import close_ring
from lobula.reports import colours
from lobula.reports.crops import compute_crop_bounds, draw_scale_bar
from lobula.study.blanking import redact_pixels

_CROP_MARGIN = 0.2
PANEL_ASPECT = 0.8  # height over width
_MIN_PANEL_WIDTH_MM = 40
_HALO = [withStroke(linewidth=1.9, foreground="black")]


def plot_lesions(
    comparison: Comparison,
    lesions: Sequence[MatchedLesion],
    style: FigureStyle,
    show_map: bool = False,
) -> Figure:
    """Plot a panel for each of `lesions`: its readers' outlines, or the map of disagreement."""
    column_count = min(len(lesions), 3, max(int(style.width_mm / _MIN_PANEL_WIDTH_MM), 1))
    column_count = 2 if len(lesions) == 4 else column_count
    row_count = -(-len(lesions) // column_count)
    panel_height = (style.width_mm / column_count - 2) * PANEL_ASPECT + 0.6 * style.font_size + 1
    title = "Where readers disagree" if show_map else "Readers’ outlines"
    figure = create_figure(style, title, row_count * panel_height)
    legend: dict[tuple[float, str], Artist] = {}
    for index, lesion in enumerate(lesions, 1):
        axes = figure.add_subplot(row_count, column_count, index)
        dice_text = f": Dice {lesion.pair_dice.mean():.2f}" if len(lesion.pair_dice) else ""
        code = comparison.panel.codes[lesion.case]
        axes.set_title(f"{code}{dice_text}", size=style.font_size - 1, pad=2.5)
        legend |= _draw_panel(axes, comparison, lesion, style, show_map)
    keys = sorted(legend)
    add_legend(figure, style, [legend[key] for key in keys], [label for _, label in keys])
    return figure


def plot_lesion_tile(
    comparison: Comparison, lesion: MatchedLesion, style: FigureStyle, show_map: bool = False
) -> Figure:
    """Plot one panel of `plot_lesions` alone, without a title, a legend or margins."""
    figure = create_figure(replace(style, has_title=False), "", style.width_mm * PANEL_ASPECT)
    figure.set_layout_engine("none")
    _draw_panel(figure.add_axes((0, 0, 1, 1)), comparison, lesion, style, show_map)
    return figure


def _draw_panel(
    axes: Axes, comparison: Comparison, lesion: MatchedLesion, style: FigureStyle, show_map: bool
) -> dict[tuple[float, str], Artist]:
    draw_scan(axes, lesion, style)
    if show_map:
        return draw_disagreement_map(axes, lesion)
    return draw_outlines(axes, comparison, lesion)


def draw_scan(axes: Axes, lesion: MatchedLesion, style: FigureStyle) -> None:
    """Frame `lesion` in image coordinates, with a scale bar. A missing image stays black."""
    x0, y0, x1, y1 = lesion.bounds
    pixel_width, pixel_height = lesion.case.scale
    aspect = pixel_height / pixel_width
    width = (1 + 2 * _CROP_MARGIN) * max(x1 - x0, (y1 - y0) * aspect / PANEL_ASPECT, 1)
    height = width * PANEL_ASPECT / aspect
    if style.images and lesion.case.open_image:
        with suppress(*USER_ERRORS):
            image = lesion.case.open_image(lesion.frame)
            left, top, right, bottom = compute_crop_bounds(image, lesion.bounds, _CROP_MARGIN)
            pixels = image.render(rows=slice(top, bottom), columns=slice(left, right))
            boxes = np.reshape(lesion.case.redacted_boxes, (-1, 4)) - (left, top, left, top)
            pixels = redact_pixels(pixels, boxes.tolist())
            extent = (left, right, bottom, top)
            axes.imshow(pixels, "gray", vmin=0, vmax=255, extent=extent, interpolation="bilinear")
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    axes.set(xlim=(x - width / 2, x + width / 2), ylim=(y + height / 2, y - height / 2))
    axes.set(aspect=aspect, facecolor="black", xticks=[], yticks=[], autoscale_on=False)
    axes.spines[:].set_visible(False)
    draw_scale_bar(axes, width * pixel_width, lesion.case.unit, style.font_size - 1.5)


def draw_outlines(
    axes: Axes, comparison: Comparison, lesion: MatchedLesion
) -> dict[tuple[float, str], Artist]:
    """Draw the first-round outlines and the reference; return the legend by (order, label)."""
    legend: dict[tuple[float, str], Artist] = {}
    members = lesion.first_round_members
    for member in members:
        index = comparison.get_colour_index(lesion.case, member.reader)
        name = member.reader if comparison.panel.same_readers else f"Outline {index + 1}"
        line = _draw_ring(axes, member.mark.outline, 0.9 if len(members) <= 8 else 0.5)
        line.set(**get_reader_line_style(index))
        legend[index, truncate_label(name, 22)] = line
    if lesion.reference:
        line = _draw_ring(axes, lesion.reference.mark.outline, 0.9)
        line.set(color=colours.REFERENCE, linestyle=(0, (3, 1.5)), path_effects=_HALO)
        legend[np.inf, "Reference"] = line
    return legend


def draw_disagreement_map(axes: Axes, lesion: MatchedLesion) -> dict[tuple[float, str], Artist]:
    """Draw the map and the majority outline; return the legend by (order, label)."""
    votes = lesion.build_votes()
    layer = np.full((*votes.vote_counts.shape, 4), to_rgba(colours.DISAGREEMENT))
    layer[..., 3] = votes.disagreement * colours.MAX_DISAGREEMENT_OPACITY
    (left, top), (rows, columns) = votes.origin, votes.vote_counts.shape
    extent = (left, left + columns * votes.cell_size, top + rows * votes.cell_size, top)
    axes.imshow(layer, extent=extent, aspect=axes.get_aspect(), interpolation="bilinear")
    legend: dict[tuple[float, str], Artist] = {
        (level, label): Patch(
            color=colours.DISAGREEMENT, alpha=level * colours.MAX_DISAGREEMENT_OPACITY, lw=0
        )
        for level, label in ((0.4, "A few differ"), (1.0, "Even split"))
    }
    if majority := votes.trace_smooth_outline(votes.majority):
        line = _draw_ring(axes, majority, 0.8)
        line.set(color=colours.CONSENSUS, path_effects=_HALO)
        legend[2, "Majority"] = line
    return legend


def _draw_ring(axes: Axes, outline: Outline, width: float) -> Line2D:
    return axes.plot(*close_ring(outline.points).T, linewidth=width)[0]
