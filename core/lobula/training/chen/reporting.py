"""The summary, tables and plots of Chen's experiments."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from lobula.reports.plots import GREY, create_plot, plot_bars, plot_roc_curves
from lobula.statistics.roc import compute_roc_curve
from lobula.training.chen import tables
from lobula.training.chen.experiments import MAIN_METHODS, Results, TrialResult
from lobula.training.chen.tables import MEAN, ResultRow
from lobula.training.evaluation.report import Report

SIMULATED_BOUNDARIES_NOTE = (
    "The sets of boundaries are the outlines as drawn and three simulated hands. Tests across "
    "simulated hands are no evidence about readers."
)
FIXED_OUTLINES_NOTE = (
    "The outlines stay fixed, so contour features ignore grey changes by construction. This says "
    "nothing of how a reader would outline the changed image."
)
_METRIC_HEADINGS = {
    "accuracy": "Acc.",
    "sensitivity": "Sens.",
    "specificity": "Spec.",
    "ppv": "PPV",
    "npv": "NPV",
}
_FEATURE_TITLES = {
    **{f"nspd_{degrees}": f"NSPD {degrees}°" for degrees in range(20, 61, 10)},
    **{"li": "LI", "enc": "ENC", "ens": "ENS", "ls_ratio": "L:S", "dw_ratio": "D:W"},
    "area_px": "Size",
    "radial_gradient": "Radial gradient (Giger)",
    "coarseness": "Coarseness (Giger)",
    "posterior_difference": "Posterior (Giger)",
}


def report_results(report: Report, results: Results) -> None:
    design = results.design
    lesions = dict.fromkeys([design.main, *(design.sets or ())])
    report.add_paragraphs(
        *(f"{lesion_set.description}." for lesion_set in lesions),
        f"Cross-validated {results.protocol.describe(design.main)}. Malignant is the positive "
        "class, and thresholds come from the training cases. The comparators are reconstructions.",
        *design.warnings,
    )
    _report_performance(report, results)
    _report_single_features(report, results)
    _report_settings(report, results)


def _report_performance(report: Report, results: Results) -> None:
    records, tests = (
        list(tables.tabulate_performance(results)),
        list(tables.tabulate_hypothesis_tests(results)),
    )
    report.tables |= {
        "chen_performance": [*records],
        "chen_tests": [*tests],
        "chen_scores": [*tables.tabulate_held_out_scores(results)],
    }
    main = results.design.main
    first = next(iter(main.boundaries))
    means = {record["run"]: record for record in records if record["boundaries"] == MEAN}
    summary_rows = [
        record
        | {"mean": means.get(record["run"], {}).get("a_z")}
        | {"published": tables.PUBLISHED_AUCS.get(record["run"])}
        for record in {record["run"]: record for record in reversed(records)}.values()
    ][::-1]
    report.add_paragraphs(
        f"A_z on the boundaries '{first}', then its mean over all sets of boundaries:"
    )
    auc_headings = {"a_z": "A_z", "a_z_se": "SE", "mean": "Mean", "published": "Paper"}
    report.add_summary_table(
        summary_rows,
        {
            "run": "Run",
            **auc_headings,
            **_METRIC_HEADINGS,
            "method": "Method",
            "lesions": "Lesions",
        },
    )
    report.add_paragraphs(
        "Paired t tests over the sets of boundaries, as published, ignore that the patients are a "
        "sample. DeLong's two-sided test allows for that."
        + (f" {SIMULATED_BOUNDARIES_NOTE}" if main.has_simulated_boundaries else "")
    )
    test_headings = {
        "test": "Test",
        "first": "First",
        "second": "Second",
        "a_z_difference": "Difference",
    }
    report.add_summary_table(
        tests, test_headings | {"t_p": "P (t)", "published_t_p": "Paper", "delong_p": "P (DeLong)"}
    )

    runs = results.runs
    report.plots["chen_roc_boundaries"] = _plot_trial_rocs(
        f"Chen's classifier on {main.name}, by set of boundaries",
        {key: (runs["C160"], key) for key in main.boundaries},
    )
    report.plots["chen_roc_comparators"] = _plot_trial_rocs(
        f"Chen's classifier and its comparators on {main.name}",
        {method.name: (runs[code], first) for code, method in MAIN_METHODS.items()},
    )
    if results.design.sets:
        titles = {"C271f": "First to second", "C271r": "Second to first", "C271LC": "Pooled"}
        report.plots["chen_roc_sets"] = _plot_trial_rocs(
            "First set: {}\nSecond set: {}".format(
                *(lesion_set.name for lesion_set in results.design.sets)
            ),
            {title: (runs[code], first) for code, title in titles.items()},
        )


def _report_single_features(report: Report, results: Results) -> None:
    records, selections = (
        list(tables.tabulate_single_features(results)),
        list(tables.tabulate_selections(results)),
    )
    report.tables |= {
        "chen_features": [*records],
        "chen_feature_tests": [*tables.tabulate_feature_tests(results)],
        "chen_selection": [*selections],
    }
    stems = ("chen_features", "chen_features_pooled")
    for stem, (name, outcomes) in zip(stems, results.single_features.items(), strict=False):
        aucs = {
            _FEATURE_TITLES[feature]: result.estimate_auc() for feature, result in outcomes.items()
        }
        report.plots[stem] = figure = plot_bars(
            f"Each feature alone on {name}",
            "A_z, mean over the sets of boundaries, with its 95% interval",
            {title: feature_auc.value for title, feature_auc in aucs.items()},
            [
                (a.value - 1.96 * a.standard_error, a.value + 1.96 * a.standard_error)
                for a in aucs.values()
            ],
        )
        figure.axes[0].axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
        figure.axes[0].set_xlim(0, 1)

    main = results.design.main
    selection_rates: dict[str, list[float]] = {}
    for record in selections:
        if record["run"] == "C160":
            selection_rates.setdefault(record["feature"], []).append(record["share"])
    report.plots["chen_selection"] = figure = plot_bars(
        f"How often each feature is selected on {main.name}",
        "Share of training sets, over all sets of boundaries",
        {_FEATURE_TITLES[name]: float(np.mean(rates)) for name, rates in selection_rates.items()},
    )
    figure.axes[0].set_xlim(0, 1)
    report.add_paragraphs(
        "Each feature alone, as a mean over the sets of boundaries, and how often selected:"
    )
    summary_rows = [
        record | {"share": float(np.mean(selection_rates.get(record["feature"], np.nan)))}
        for record in records
        if (record["lesions"], record["boundaries"]) == (main.name, MEAN)
    ]
    headings = {"a_z": "A_z", "a_z_se": "SE", "accuracy": "Acc.", "share": "Selected"}
    report.add_summary_table(summary_rows, {"feature": "Feature", **headings})


def _report_settings(report: Report, results: Results) -> None:
    records = list(tables.tabulate_setting_changes(results))
    report.tables["chen_settings"] = [*records]
    methods = list(dict.fromkeys(record["method"] for record in records))
    grid: dict[str, ResultRow] = {}
    for record in records:
        cell = (
            f"{record['calls_changed']:.0%}, {record['a_z_change']:+.3f}"
            f"{'' if record['holds'] else ' *'}"
        )
        grid.setdefault(record["setting"], {"setting": record["setting"]})[record["method"]] = cell
    report.add_paragraphs(
        "Under changed settings: the share of calls that change, and the change in A_z. A star "
        f"marks a method that does not hold: over "
        f"{tables.MAX_CHANGED_PREDICTION_FRACTION:.0%} of its calls "
        f"change, or it loses over {tables.MAX_AUC_LOSS} of A_z. {FIXED_OUTLINES_NOTE}"
    )
    report.add_summary_table(
        list(grid.values()), {"setting": "Setting", **{name: name for name in methods}}
    )
    report.plots["chen_settings"] = _plot_setting_changes(records, methods, list(grid))


def _plot_setting_changes(
    records: Sequence[ResultRow], methods: list[str], settings: list[str]
) -> Figure:
    changed = np.reshape([record["calls_changed"] for record in records], (len(methods), -1)).T
    figure, axes = create_plot(
        "Calls that change with the scanner's settings",
        "Outlines are fixed, so contour features ignore grey changes by construction",
        size=(7.2, 4.2),
    )
    axes.imshow(changed, cmap="Oranges", vmin=0, vmax=0.5, aspect="auto")
    axes.set_xticks(range(len(methods)), [name.replace(", ", ",\n") for name in methods])
    axes.set_yticks(range(len(settings)), settings)
    for (row, column), fraction in np.ndenumerate(changed):
        colour = "white" if fraction > 0.3 else "black"
        axes.text(
            column, row, f"{fraction:.0%}", ha="center", va="center", color=colour, fontsize=9
        )
    return figure


def _plot_trial_rocs(title: str, curves: Mapping[str, tuple[TrialResult, str]]) -> Figure:
    return plot_roc_curves(
        title,
        {
            f"{name} ({result.estimate_auc(key).value:.3f})": compute_roc_curve(
                result.lesions.y_true, result.scores[key]
            )
            for name, (result, key) in curves.items()
        },
    )
