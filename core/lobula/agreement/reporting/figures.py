"""The statistical figures of an agreement analysis, each drawn on demand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from lobula.agreement.comparison import Comparison
from lobula.agreement.figure_options import FigureStyle
from lobula.agreement.lesions import PairKind
from lobula.agreement.ratings import COMPARISON_LABELS, Ratings
from lobula.agreement.reporting.styling import (
    add_legend,
    create_axes,
    get_reader_line_style,
    truncate_label,
)
from lobula.agreement.tables.diagnosis_tables import Diagnosis
from lobula.agreement.tables.mrmc_tables import AidedComparison
from lobula.agreement.tables.reliability_tables import compute_bland_altman, get_comparison_measures
from lobula.reports import colours
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import Estimate
from lobula.statistics.reader_estimates import ReaderScores, estimate_mean_roc
from lobula.statistics.roc import compute_roc_curve

_MAX_ANNOTATED_SIZE = 9
_MAX_LEGEND_READERS = 8


def plot_metric_histogram(
    comparison: Comparison, kind: PairKind, metric: str, unit: str, style: FigureStyle
) -> Figure:
    pairs = comparison.get_pairs(kind)
    values = pairs.metrics[metric]
    if unit:
        values = values[(comparison.units == unit)[pairs.lesions]]
    name = {"dice": "Dice", "hd95": "HD95"}[metric]
    label, title = f"{name}, {unit}" if unit else name, f"{name} {COMPARISON_LABELS[kind]}"
    figure, axes = create_axes(style, title, label, "Pairs of outlines")
    value_range = (0, max(values.max(), 0.1)) if unit else (min(values.min(), 0.5), 1)
    axes.hist(values, bins=25, range=value_range, color=colours.ESTIMATE, rwidth=0.9)
    line = axes.axvline(values.mean(), color=style.foreground, linewidth=0.9)
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    add_legend(figure, style, [line], [f"Mean {values.mean():.2f}"])
    return figure


def plot_estimates(
    title: str,
    x_label: str,
    estimates: Sequence[tuple[str, Estimate, str]],
    style: FigureStyle,
) -> Figure:
    """Plot each (label, estimate, colour) with its interval, from the top down."""
    height = 14 + 0.48 * style.font_size * max(len(estimates), 4)
    figure, axes = create_axes(style, title, f"{x_label} (95% CI)", height_mm=min(height, 900))
    for position, (_, estimate, colour) in enumerate(estimates):
        axes.plot((estimate.low, estimate.high), (position, position), color=colour, linewidth=1.2)
        axes.plot(estimate.to_tuple()[0], position, "o", color=colour, markersize=4)
    labels = [truncate_label(label, 30) for label, *_ in estimates]
    axes.set_yticks(range(len(estimates)), labels)
    axes.set_ylim(len(estimates) - 0.4, -0.6)
    axes.grid(color=colours.GUIDE, alpha=0.25, linewidth=0.5)
    return figure


def plot_pair_matrix(dice: FloatArray, readers: Sequence[str], style: FigureStyle) -> Figure:
    figure, axes = create_axes(
        style, "Mean Dice of each pair of readers", height_mm=0.85 * style.width_mm
    )
    names = [truncate_label(reader, 20) for reader in readers]
    _draw_matrix(axes, dice, names, "{:.2f}", np.nanmin(dice), style)
    return figure


def plot_confusion(ratings: Ratings, against: str, style: FigureStyle) -> Figure:
    counts, row_label, column_label = ratings.compute_confusion(against)
    # Show every shape, but only the other classes that occur.
    codes = np.flatnonzero(
        (counts.sum(axis=0) + counts.sum(axis=1) > 0) | (ratings.name == "shape")
    )
    figure, axes = create_axes(
        style,
        f"{ratings.title}, {COMPARISON_LABELS[against]}",
        truncate_label(column_label, 44).replace(" (", "\n(").replace(", from", ",\nfrom"),
        truncate_label(row_label),
        30 + 0.5 * style.width_mm,
    )
    names = [ratings.classes[code] for code in codes]
    _draw_matrix(axes, counts[np.ix_(codes, codes)], names, "{:.0f}", 0, style)
    return figure


def plot_bland_altman(
    comparison: Comparison, measure: str, style: FigureStyle, **options: Any
) -> Figure:
    """Plot `measure`; `options` are those of `compute_bland_altman`."""
    analysis = compute_bland_altman(comparison, measure, **options)
    name = get_comparison_measures(comparison)[measure].title
    y_label = truncate_label(analysis.difference_label, 36) + ", %" * options.get("percent", 0)
    figure, axes = create_axes(style, f"Bland–Altman: {name}", f"{name} (mean)", y_label)
    is_dense = len(analysis.means) > 500
    axes.scatter(
        analysis.means,
        analysis.differences,
        s=5 if is_dense else 12,
        color=colours.ESTIMATE,
        alpha=0.35 if is_dense else 0.85,
        linewidths=0,
        rasterized=is_dense,
    )
    lines: dict[str, Artist] = {}
    for label, limit in zip(("Bias", "Lower", "Upper"), analysis.limits, strict=True):
        if limit.value is not None:
            text = limit.format_value(abs(analysis.limits[2].value or 0)).replace(" (", "\n(")
            lines[f"{label} {text}"] = axes.axhline(
                limit.value, color=style.foreground, lw=0.8, ls="-" if label == "Bias" else "--"
            )
        if limit.interval:
            axes.axhspan(*limit.interval, color=colours.GUIDE, alpha=0.16, linewidth=0, zorder=0)
    if lines:
        add_legend(figure, style, list(lines.values()), list(lines))
    else:
        message = "No lesion has a value from both."
        axes.text(0.5, 0.5, message, ha="center", color=style.foreground, transform=axes.transAxes)
    return figure


def plot_diagnosis_roc(diagnosis: Diagnosis, style: FigureStyle) -> Figure:
    """Plot each reader's ROC curve, and their mean with its band."""
    figure, axes = _create_roc_axes(style, f"ROC, by {_ROC_SUBJECTS[diagnosis.name]}")
    readers = {
        name: (reader, auc.value)
        for (name, reader), auc in zip(
            diagnosis.scores_by_reader.items(), diagnosis.aucs, strict=False
        )
        if auc.value is not None
    }
    handles: list[Artist] = []
    labels = []
    for name, ((cases, scores), auc) in readers.items() if len(readers) > 1 else ():
        line_style = get_reader_line_style(diagnosis.comparison.panel.get_colour_index(name))
        curve = compute_roc_curve(diagnosis.y_true[cases], scores)
        line = axes.plot(*curve, linewidth=0.7, alpha=0.8, **line_style)[0]
        if len(readers) <= _MAX_LEGEND_READERS:
            handles.append(line)
            labels.append(f"{truncate_label(name, 20)} {auc:.2f}")
    scored = [reader for reader, _ in readers.values()]
    mean = _draw_mean_roc(axes, diagnosis, scored, style.foreground)
    mean_label = f"{'Mean ' * (len(readers) > 1)}AUC {diagnosis.aucs[-1].value:.2f}"
    add_legend(figure, style, [mean, *handles], [mean_label, *labels])
    return figure


def plot_aided_roc(aided: AidedComparison, style: FigureStyle) -> Figure:
    figure, axes = _create_roc_axes(style, f"Mean ROC, by {aided.scale.name}")
    handles, labels = [], []
    for diagnosis, colour, aucs in zip(
        aided.diagnoses, (colours.ESTIMATE, colours.AIDED), aided.analysis.aucs, strict=True
    ):
        readers = [diagnosis.scores_by_reader[name] for name in aided.readers]
        handles.append(_draw_mean_roc(axes, diagnosis, readers, colour))
        labels.append(f"{diagnosis.title}, AUC {aucs.mean():.3f}")
    handles[0].set(linestyle=(0, (3, 1.2)))  # distinct in greyscale too
    add_legend(figure, style, handles, labels)
    return figure


_ROC_SUBJECTS = {
    "diagnosis_model": "the model on readers’ outlines",
    "diagnosis_category": "readers’ categories",
    "diagnosis_probability": "readers’ probabilities",
}


def _create_roc_axes(style: FigureStyle, title: str) -> tuple[Figure, Axes]:
    height = min(0.92 * style.width_mm, 120)
    figure, axes = create_axes(style, title, "1 − specificity", "Sensitivity", height)
    axes.plot([0, 1], [0, 1], color=colours.GUIDE, linewidth=0.6, linestyle=":")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    return figure, axes


def _draw_mean_roc(
    axes: Axes, diagnosis: Diagnosis, readers: list[ReaderScores], colour: str
) -> Artist:
    comparison = diagnosis.comparison
    rates, curve, band = estimate_mean_roc(
        comparison.bootstrap, readers, diagnosis.y_true, comparison.case_patients
    )
    if band is not None:
        axes.fill_between(rates, *band, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(np.r_[0, rates], np.r_[0, curve], color=colour, linewidth=1.6)[0]


def _draw_matrix(
    axes: Axes,
    cells: FloatArray,
    names: Sequence[str],
    cell_format: str,
    minimum: float,
    style: FigureStyle,
) -> None:
    colour_map = LinearSegmentedColormap.from_list("", [style.background, colours.ESTIMATE])
    mesh = axes.pcolormesh(cells, cmap=colour_map, vmin=minimum)
    size = min(style.font_size - 1, 1.5 * style.width_mm / len(names))
    is_slanted = max(map(len, names)) * len(names) * size > 3.2 * style.width_mm
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(names)) + 0.5, names, size=size, **slant if is_slanted else {})
    axes.set_yticks(np.arange(len(names)) + 0.5, names, size=size)
    axes.invert_yaxis()
    if len(names) > _MAX_ANNOTATED_SIZE:
        bar = axes.figure.colorbar(mesh)
        bar.ax.tick_params(labelsize=style.font_size - 1, colors=style.foreground)
        return
    for (row, column), value in np.ndenumerate(cells):
        if np.isfinite(value):
            text = cell_format.format(value)
            position = column + 0.5, row + 0.5
            axes.text(*position, text, ha="center", va="center", color=style.foreground, size=size)
