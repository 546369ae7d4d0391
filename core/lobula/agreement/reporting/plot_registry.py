"""The plots available for an agreement analysis, by topic, each with its caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lobula.agreement.figure_options import FigureStyle
from lobula.agreement.lesions import MatchedLesion, PairKind
from lobula.agreement.ratings import CATEGORY, COMPARISON_LABELS
from lobula.agreement.reporting import figures, scan_figures
from lobula.agreement.reporting.styling import finish_figure
from lobula.agreement.results import DIAGNOSES, Agreement
from lobula.agreement.tables.mrmc_tables import build_aided_comparisons
from lobula.agreement.tables.rating_tables import iter_confusion_comparisons
from lobula.agreement.tables.reliability_tables import (
    LIMIT_MEASURES,
    SIZE_MEASURES,
    get_comparison_measures,
)
from lobula.agreement.tables.table import TOPICS, Row
from lobula.reports import colours
from lobula.reports.plots import DPI, encode_plot

__all__ = ["Plot", "get_plots"]

BLAND_ALTMAN_PREFIX = "bland_altman_"
_BARS = "Bars are 95% confidence intervals."
_BAND = "The band is a pointwise 95% confidence interval for these readers."
_DEFAULT_STYLE = FigureStyle()


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure that can be drawn in any style.

    Attributes
    ----------
    name : str
        The stem of its file name.
    caption : str
        A caption for a paper.
    is_main : bool
        Whether the report and the figures for a paper include it.
    """

    name: str
    draw_content: Callable[[FigureStyle], Figure]
    caption: str
    is_main: bool = False
    notice: str = ""

    def draw(self, style: FigureStyle = _DEFAULT_STYLE) -> Figure:
        """Return the plot as a matplotlib figure."""
        return finish_figure(self.draw_content(style), style, self.notice)

    def encode(self, style: FigureStyle, formats: Sequence[str], dpi: float = DPI) -> list[bytes]:
        """Return the content of a file in each of `formats`."""
        figure = self.draw(style)
        return [encode_plot(figure, file_format, dpi) for file_format in formats]


def get_plots(agreement: Agreement, *topics: str) -> dict[str, Plot]:
    """Return the plots of an agreement analysis.

    Parameters
    ----------
    agreement : Agreement
        The result of `lobula.agreement.results.compare`.
    *topics : str
        Names of tabs of the window, such as "Diagnosis". The default is all.

    Returns
    -------
    dict of str to Plot
        By name. Nothing is drawn yet.
    """
    return {
        plot.name: _add_notice(agreement, plot)
        for topic in topics or TOPICS
        for plot in _PLOTS_BY_TOPIC[topic](agreement)
    }


def create_bland_altman_plot(
    agreement: Agreement, measure: str, is_main: bool = False, **options: Any
) -> Plot:
    """Return the plot of `measure`; `options` are those of `compute_bland_altman`."""
    suffix = "".join(f"_{key}" for key in ("within", "percent") if options.get(key))
    title = get_comparison_measures(agreement.comparison)[measure].title
    is_within = (
        options.get("within") or options.get("first", 0) == options.get("second") is not None
    )
    caption = (
        f"Bland–Altman plot {COMPARISON_LABELS['within' if is_within else 'between']}: {title}. "
        f"Differences are{' percentages of the mean,' * options.get('percent', 0)} plotted against "
        "the mean. The solid line is the bias and the dashed lines are the 95% limits of "
        "agreement; bands are their 95% confidence intervals."
    )
    draw = partial(figures.plot_bland_altman, agreement.comparison, measure, **options)
    plot = Plot(f"{BLAND_ALTMAN_PREFIX}{measure}{suffix}", draw, caption, is_main)
    return _add_notice(agreement, plot)


def create_lesion_plot(
    agreement: Agreement, lesions: Sequence[MatchedLesion], show_map: bool = False
) -> Plot:
    """Return the plot of the readers' outlines of `lesions`, or of the map of disagreement."""
    draw = partial(scan_figures.plot_lesions, agreement.comparison, lesions, show_map=show_map)
    caption = (
        "Disagreement between readers. Red is strongest where they split evenly on whether a "
        "point is lesion, and absent where all agree. The white line encloses what at least half "
        "of them outlined."
        if show_map
        else "Readers’ outlines, each reader in one colour."
        + " The dashed green line is the reference." * any(x.reference for x in lesions)
    )
    caption += " Each panel gives the case’s code and the mean Dice of its pairs of readers."
    name = "disagreement_map" if show_map else "disputed_outlines"
    return _add_notice(agreement, Plot(name, draw, caption, is_main=True))


def render_lesion_tile(
    agreement: Agreement, lesion: MatchedLesion, style: FigureStyle, show_map: bool, dpi: float
) -> bytes:
    """Return one lesion's panel as PNG, without a title or a legend."""
    figure = scan_figures.plot_lesion_tile(agreement.comparison, lesion, style, show_map)
    return encode_plot(figure, "png", dpi)


def _add_notice(agreement: Agreement, plot: Plot) -> Plot:
    panel = agreement.panel
    if plot.notice:
        return plot
    notice = " ".join(
        filter(None, [panel.subgroup and f"Subgroup: {panel.subgroup}.", panel.notice])
    )
    return replace(plot, caption=f"{plot.caption} {notice}".strip(), notice=notice)


def _iter_estimate_plot(
    name: str,
    title: str,
    x_label: str,
    rows: Sequence[Row],
    column: str,
    get_label: Callable[[Row], str] = lambda row: str(row["title"]),
    get_colour: Callable[[Row], str] = lambda _: colours.ESTIMATE,
    is_main: bool = False,
) -> Iterator[Plot]:
    """Yield the plot of the estimates in `column`, if `rows` have any."""
    estimates = [
        (get_label(row), row[column], get_colour(row))
        for row in rows
        if row.get(column) and row[column].value is not None
    ]
    if estimates:
        draw = partial(figures.plot_estimates, title, x_label, estimates)
        yield Plot(name, draw, f"{title}: {x_label}. {_BARS}", is_main and len(estimates) > 1)


def _iter_reader_estimate_plot(
    agreement: Agreement, name: str, title: str, x_label: str, rows: Sequence[Row], column: str
) -> Iterator[Plot]:
    def get_colour(row: Row) -> str:
        return colours.get_reader_colour(agreement.panel.get_colour_index(row["reader"]))

    return _iter_estimate_plot(name, title, x_label, rows, column, itemgetter("reader"), get_colour)


def _iter_histograms(agreement: Agreement, kind: PairKind = "between") -> Iterator[Plot]:
    suffix = "_within" * (kind == "within")
    reported = {row["statistic"] for row in agreement[f"outlines{suffix}"]}
    for metric, unit, title in (
        ("dice", "", "Dice"),
        ("hd95", "mm", "HD95"),
        ("hd95", "px", "HD95"),
    ):
        if (name := f"{metric}_{unit}".removesuffix("_")) in reported:
            draw = partial(figures.plot_metric_histogram, agreement.comparison, kind, metric, unit)
            caption = f"{title} of all pairs of outlines {COMPARISON_LABELS[kind]}."
            yield Plot(f"{name}{suffix}", draw, caption)


def _iter_reader_plots(agreement: Agreement) -> Iterator[Plot]:
    rows = agreement["readers"].rows
    for column, counterpart in (("consensus_dice", "others"), ("reference_dice", "reference")):
        title = f"Each reader against the {counterpart}"
        yield from _iter_reader_estimate_plot(agreement, column, title, "Mean Dice", rows, column)
    if len(pairs := agreement["reader_pairs"]) > 1:
        paired = {row[side] for row in pairs for side in ("reader_a", "reader_b")}
        readers = [reader for reader in agreement.panel.readers if reader in paired]
        dice = np.full((len(readers), len(readers)), np.nan)
        for row in pairs:
            a, b = readers.index(row["reader_a"]), readers.index(row["reader_b"])
            dice[a, b] = dice[b, a] = row["dice"].value
        draw = partial(figures.plot_pair_matrix, dice, readers)
        yield Plot("reader_pairs", draw, "Mean Dice of each pair of readers.")


def _iter_measurement_plots(agreement: Agreement, within: bool = False) -> Iterator[Plot]:
    table = agreement["repeatability" if within else "features"]
    ranked = sorted(table, key=lambda row: -(row["icc"].value or 0))
    title = f"Reliability {COMPARISON_LABELS['within' if within else 'between']}"
    yield from _iter_estimate_plot("icc" + "_within" * within, title, "ICC", ranked, "icc")
    for row in table:
        name = row["measure"]
        if name in LIMIT_MEASURES if within else row["lesions"]:
            yield create_bland_altman_plot(agreement, name, within=within)
            if name in SIZE_MEASURES:
                is_main = name == "area"
                yield create_bland_altman_plot(
                    agreement, name, is_main, within=within, percent=True
                )


def _iter_kappa_plots(agreement: Agreement, comparisons: Sequence[str]) -> Iterator[Plot]:
    against = comparisons[0]
    yield from _iter_estimate_plot(
        f"kappa_{against}",
        f"Agreement {COMPARISON_LABELS[against]}",
        "Kappa",
        [row for row in agreement["kappa"] if row["comparison"].endswith(against)],
        "kappa",
        lambda row: str(row["title"].rpartition(",")[0]),
        is_main=True,
    )
    for ratings, against in iter_confusion_comparisons(agreement.comparison):
        is_plotted = ratings.name in ("shape", CATEGORY) or (
            against == "between" and not ratings.term
        )
        if against in comparisons and is_plotted:
            caption = f"{ratings.title}, {COMPARISON_LABELS[against]}: counts of pairs of ratings."
            draw = partial(figures.plot_confusion, ratings, against)
            yield Plot(f"confusion_{ratings.name}_{against}", draw, caption)


def _iter_repeat_plots(agreement: Agreement) -> Iterator[Plot]:
    if len(agreement.panel.rounds) > 1:
        yield from _iter_histograms(agreement, "within")
        title, rows = "Each reader against their own repeat", agreement["readers"].rows
        column = "repeat_dice"
        yield from _iter_reader_estimate_plot(agreement, column, title, "Mean Dice", rows, column)
        yield from _iter_measurement_plots(agreement, within=True)
        yield from _iter_kappa_plots(agreement, ["within"])


def _iter_diagnosis_plots(agreement: Agreement) -> Iterator[Plot]:
    for name in filter(DIAGNOSES.__contains__, TOPICS["Diagnosis"]):
        diagnosis = agreement.get_diagnosis(name)
        if diagnosis.aucs and diagnosis.aucs[-1].value is not None:
            caption = (
                f"{diagnosis.title}: ROC curves. Thin lines are readers, and the thick line is "
                f"their mean sensitivity at each specificity; AUC {diagnosis.aucs[-1]}. {_BAND}"
            )
            draw = partial(figures.plot_diagnosis_roc, diagnosis)
            yield Plot(name.replace("diagnosis", "roc"), draw, caption, is_main=True)


def _iter_aided_plots(agreement: Agreement) -> Iterator[Plot]:
    for aided in build_aided_comparisons(agreement.comparison):
        if not aided.readers:
            continue
        rating = aided.scale.name
        difference = agreement["mrmc"][f"{rating}_difference"]["value"]
        caption = (
            f"Mean ROC curves of the readers’ {rating}, unaided (dashed) and aided (solid). The "
            f"difference in mean AUC is {difference}. {_BAND}"
        )
        yield Plot(f"roc_aided_{rating}", partial(figures.plot_aided_roc, aided), caption, True)
        yield from _iter_reader_estimate_plot(
            agreement,
            f"auc_difference_{rating}",
            f"Each reader, by {rating}",
            "Aided − unaided AUC",
            [row for row in agreement["mrmc_readers"] if row["rating"] == rating],
            "difference",
        )


def _iter_subgroup_plots(agreement: Agreement) -> Iterator[Plot]:
    rows = agreement["subgroups"].rows
    for column, label in (("dice", "Mean Dice"), ("kappa_category_weighted", "Kappa of category")):
        name = f"subgroups_{column.split('_')[0]}"
        yield from _iter_estimate_plot(name, f"{label}, by subgroup", label, rows, column)


def _iter_case_plots(agreement: Agreement) -> Iterator[Plot]:
    if lesions := agreement.comparison.disputed_lesions:
        yield create_lesion_plot(agreement, lesions)
        yield create_lesion_plot(agreement, lesions, show_map=True)


_PLOTS_BY_TOPIC: dict[str, Callable[[Agreement], Iterator[Plot]]] = {
    "Outlines": _iter_histograms,
    "Readers": _iter_reader_plots,
    "Measurements": _iter_measurement_plots,
    "Descriptors": partial(_iter_kappa_plots, comparisons=("between", "model", "reference")),
    "Repeats": _iter_repeat_plots,
    "Diagnosis": _iter_diagnosis_plots,
    "Aided reading": _iter_aided_plots,
    "Subgroups": _iter_subgroup_plots,
    "Cases": _iter_case_plots,
}
