"""Creating figures at their final size, in a `FigureStyle`."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lobula.agreement.figure_options import FigureStyle
from lobula.reports import colours
from lobula.reports.pages import get_font_families

MM_PER_INCH = 25.4
_MAX_LABEL_LENGTH = 28
_NOTICE_HEIGHT_INCHES = 0.15


def create_figure(style: FigureStyle, title: str, height_mm: float) -> Figure:
    """Return a figure whose content is `height_mm` high, under `title` if the style has one."""
    title_height = 0.65 * style.font_size * style.has_title
    size = style.width_mm / MM_PER_INCH, (height_mm + title_height) / MM_PER_INCH
    figure = Figure(figsize=size, layout="constrained", facecolor=style.background)
    if style.has_title:
        figure.suptitle(title, x=0.012, ha="left", size=style.font_size + 1.5, weight="bold")
    return figure


def create_axes(
    style: FigureStyle, title: str, x_label: str = "", y_label: str = "", height_mm: float = 0
) -> tuple[Figure, Axes]:
    figure = create_figure(style, title, height_mm or 28 + 0.42 * style.width_mm)
    axes = figure.add_subplot(facecolor=style.background, axisbelow=True)
    axes.set_xlabel(x_label, size=style.font_size)
    axes.set_ylabel(y_label, size=style.font_size)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color=style.foreground, linewidth=0.6)
    axes.tick_params(labelsize=style.font_size - 1, colors=style.foreground, width=0.6, length=2.5)
    return figure, axes


def add_legend(
    figure: Figure, style: FigureStyle, handles: list[Artist], labels: list[str]
) -> None:
    """Add a legend below the axes, in as many columns as fit. `finish_figure` makes room for it."""
    size = style.font_size - 1
    longest = max(len(line) for label in labels for line in label.splitlines())
    column_width_mm = (0.6 * longest + 3.2) * size * MM_PER_INCH / 72
    column_count = max(1, min(len(labels), int(style.width_mm / column_width_mm)))
    legend = figure.legend(
        handles,
        labels,
        loc="lower center",
        ncols=column_count,
        frameon=False,
        fontsize=size,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.1,
        borderaxespad=0,
        labelcolor=style.foreground,
    )
    for text in legend.get_texts():  # Readers' names are measured before `encode_plot` sees them.
        text.set(parse_math=False, fontfamily=get_font_families())


def finish_figure(figure: Figure, style: FigureStyle, notice: str) -> Figure:
    """Colour the labels of `figure`, and extend it downwards for its legend and `notice`."""
    labels = [label for a in figure.axes for label in (a.xaxis.label, a.yaxis.label, a.title)]
    offsets = [axis.get_offset_text() for a in figure.axes for axis in (a.xaxis, a.yaxis)]
    for text in (*figure.texts, *labels, *offsets):
        text.set_color(style.foreground)
    notice_height = _NOTICE_HEIGHT_INCHES * bool(notice)
    legend_height = sum(legend.get_window_extent().height for legend in figure.legends) / figure.dpi
    figure.set_figheight(height := figure.get_figheight() + notice_height + legend_height)
    footer = (notice_height + legend_height) / height
    figure.set_layout_engine("constrained", rect=(0, footer, 1, 1 - footer))
    for legend in figure.legends:
        legend.set_in_layout(False)
        legend.set_bbox_to_anchor((0, notice_height / height, 1, 1), figure.transFigure)
    figure.text(0.99, 0.04 / height, notice, ha="right", fontsize=6.5, color=colours.GUIDE)
    return figure


def truncate_label(name: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    name = " ".join(name.split())
    half = max_length // 2
    return name if len(name) <= max_length else f"{name[:half]}…{name[1 - half :]}"


def get_reader_line_style(index: int) -> dict[str, Any]:
    dashes = colours.get_reader_dashes(index)
    return {"color": colours.get_reader_colour(index), "linestyle": (0, dashes) if dashes else "-"}
