"""Plots in a common style. Figures are created without pyplot, so any thread may draw one."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike
from PIL import Image as PillowImage

from lobula.io.atomic import write_atomically
from lobula.reports.pages import get_font_families, use_editable_text

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8C8C8C"
_LINE_STYLES = ("-", "--", ":", "-.")
_MAX_INSIDE_LEGEND_ENTRIES = 7  # A longer legend would cover the curves.
DPI = 200
# Without dates, equal figures give equal files.
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def create_plot(
    title: str, x_label: str = "", y_label: str = "", size: tuple[float, float] = (6.0, 4.2)
) -> tuple[Figure, Axes]:
    """Return a figure and its single axes; `size` is in inches."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left", fontsize=11)
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def plot_roc_curves(title: str, curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> Figure:
    """Plot ROC curves; `curves` maps a legend entry to its false and true positive rates."""
    legend_columns = 0 if len(curves) <= _MAX_INSIDE_LEGEND_ENTRIES else -(-len(curves) // 20)
    size = (4.8 + 2.0 * legend_columns, 4.6)
    figure, axes = create_plot(title, "1 − specificity", "Sensitivity", size)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle=":")
    lines = [
        axes.plot(
            *rates,
            color=COLOURS[index % len(COLOURS)],
            linestyle=_LINE_STYLES[index // len(COLOURS) % len(_LINE_STYLES)],
            linewidth=1.3,
        )[0]
        for index, rates in enumerate(curves.values())
    ]
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    if legend_columns:
        figure.legend(
            lines,
            curves,
            loc="outside right center",
            fontsize=8,
            frameon=False,
            ncols=legend_columns,
        )
    else:
        axes.legend(lines, curves, loc="lower right", fontsize=8.5, edgecolor="none")
    return figure


def plot_bars(
    title: str,
    x_label: str,
    values: Mapping[str, float],
    intervals: Sequence[tuple[float, float]] | None = None,
) -> Figure:
    """Plot `values` as horizontal bars from the top down, with optional (low, high) `intervals`."""
    figure, axes = create_plot(title, x_label, size=(6.0, min(1.3 + 0.24 * len(values), 40)))
    positions = np.arange(len(values))
    axes.barh(positions, list(values.values()), height=0.65, color=COLOURS[5])
    if intervals:
        axes.hlines(positions, *np.transpose(intervals), color="black", linewidth=1.2)
    axes.set_yticks(positions, list(values))
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.grid(axis="x", color="#E4E4E4")
    return figure


def plot_confusion_matrix(
    title: str, counts: ArrayLike, classes: Sequence[str], row_label: str, column_label: str
) -> Figure:
    """Plot the confusion matrix `counts`, with each count printed in its cell."""
    cells = np.asarray(counts)
    figure, axes = create_plot(title, column_label, row_label, size=(5.2, 4.4))
    axes.imshow(cells, cmap="Blues", vmin=0, interpolation="none")
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    for (row, column), count in np.ndenumerate(cells):
        colour = "white" if count > 0.6 * cells.max() else "black"
        axes.text(column, row, f"{count:.0f}", ha="center", va="center", color=colour, fontsize=9)
    return figure


def encode_plot(figure: Figure, file_format: str = "png", dpi: float = DPI) -> bytes:
    # Labels hold users' text, in which a dollar sign must not start a formula.
    for text in figure.findobj(Text):
        if "$" in text.get_text() and "mathdefault" not in text.get_text():
            text.set_parse_math(False)
        if not text.get_text().isascii():  # The reports' fonts cover more scripts.
            text.set_fontfamily(get_font_families())
    content = io.BytesIO()
    if file_format == "tiff":  # Journals reject the alpha channel that matplotlib would write.
        png = PillowImage.open(io.BytesIO(encode_plot(figure, "png", dpi)))
        png.convert("RGB").save(content, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
        return content.getvalue()
    with use_editable_text():
        figure.savefig(content, format=file_format, dpi=dpi, **_SAVE_OPTIONS.get(file_format, {}))
    # Computing the layout costs an extra draw, and the result is valid for any further format.
    figure.set_layout_engine("none")
    return content.getvalue()


def save_plot(figure: Figure, path: Path) -> None:
    """Write `figure` to `path` as PNG or SVG, according to the suffix."""
    write_atomically(path, encode_plot(figure, path.suffix[1:].lower()))
