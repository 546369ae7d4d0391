"""The summary, tables and plots of Sampat's experiments."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from lobula.reports.plots import COLOURS, plot_bars, plot_confusion_matrix
from lobula.training.evaluation.report import Report
from lobula.training.sampat import tables
from lobula.training.sampat.experiments import MAIN_VARIANTS, PUBLISHED, Task
from lobula.training.sampat.tables import ResultRow

_MAIN_VARIANT_NAMES = [variant.name for variant in MAIN_VARIANTS]
_TABLES = {
    "samples": tables.tabulate_samples,
    "all": tables.tabulate_all_masses,
    "confusion": tables.tabulate_confusions,
    "breakdown": tables.tabulate_breakdowns,
    "likelihoods": tables.tabulate_brier_scores,
}


def report_tasks(report: Report, tasks: Sequence[Task], name: str, stem: str = "sampat") -> None:
    records = {
        key: [record for task in tasks for record in table(task)] for key, table in _TABLES.items()
    }
    report.tables |= {f"{stem}_{key}": [*subset] for key, subset in records.items() if subset}
    last = tasks[-1]
    counts = [f"{(last.labels == code).sum():,} {shape}" for code, shape in enumerate(last.classes)]
    report.add_paragraphs(
        f"{name}: {', '.join(counts)}, from {last.patients.max() + 1:,} patients.",
        "'As published' is k-NN on the features of the region's edge map. The other variants are "
        "additions: they standardise the features, and take them from the edge map, the grey "
        "levels or the outline.",
        f"Balanced samples, as published: the mean of {records['samples'][0]['samples']}, and the "
        "range that holds 95% of them:",
    )
    key_headings = {"task": "Task", "variant": "Variant"}
    report.add_summary_table(
        [record for record in records["samples"] if record["variant"] in _MAIN_VARIANT_NAMES],
        key_headings
        | {
            "per_class": "A class",
            **_get_interval_headings("accuracy", "Accuracy"),
            "kappa": "Kappa",
        }
        | {"published_accuracy": "Paper", "samples_as_good": "Samples as good"},
    )
    report.add_paragraphs("All the masses, with 95% intervals:")
    report.add_summary_table(
        [record for record in records["all"] if record["variant"] in _MAIN_VARIANT_NAMES],
        key_headings
        | _get_interval_headings("balanced_accuracy", "Balanced accuracy")
        | _get_interval_headings("kappa", "Kappa"),
    )
    report.add_paragraphs(f"The effect of each change on the balanced accuracy of '{last.name}':")
    report.add_summary_table(
        [record for record in records["all"] if record["task"] == last.name and "effect" in record],
        {
            "variant": "Variant",
            "compared_with": "Compared with",
            **_get_interval_headings("effect", "Effect"),
        },
    )
    report.add_paragraphs("Votes as likelihoods, by Brier score (lower is better):")
    brier_headings = {
        "brier_votes": "Votes",
        "brier_label_only": "Label only",
        "brier_guessing": "Guessing",
    }
    report.add_summary_table(
        [record for record in records["likelihoods"] if record["task"] == last.name],
        key_headings | brier_headings,
    )

    for task in tasks:
        slug = f"{stem}_{task.name.replace(' ', '_')}"
        report.plots[f"{slug}_confusion"] = plot_confusion_matrix(
            f"{name}: {task.name}, as published",
            tables.compute_full_confusion(task, PUBLISHED.name),
            task.classes,
            "Labelled",
            "Called",
        )
        subset = {
            record["variant"]: record for record in records["all"] if record["task"] == task.name
        }
        report.plots[f"{slug}_variants"] = _plot_accuracies(f"{name}: {task.name}", subset, task)
    levels = {
        f"{record['by']} {record['level']} (n = {record['masses']})": record
        for record in records["breakdown"]
        if (record["task"], record["variant"]) == (last.name, PUBLISHED.name)
    }
    if levels:
        report.add_paragraphs(f"'{last.name.capitalize()}' as published, by density and subtlety:")
        columns = {"by": "By", "level": "Level", "masses": "Masses"}
        report.add_summary_table(
            [*levels.values()],
            columns | _get_interval_headings("balanced_accuracy", "Balanced accuracy"),
        )
        title = f"{name}: {last.name}, as published"
        report.plots[f"{stem}_breakdown"] = _plot_accuracies(title, levels, last)


def _get_interval_headings(key: str, heading: str) -> dict[str, str]:
    return {key: heading, f"{key}_low": "from", f"{key}_high": "to"}


def _plot_accuracies(title: str, records: Mapping[str, ResultRow], task: Task) -> Figure:
    key = "balanced_accuracy"
    figure = plot_bars(
        title,
        "Balanced accuracy with its 95% interval; dotted: chance",
        {name: record[key] for name, record in records.items()},
        [(record[f"{key}_low"], record[f"{key}_high"]) for record in records.values()],
    )
    figure.axes[0].axvline(1 / len(task.classes), color=COLOURS[1], linewidth=1.2, linestyle=":")
    figure.axes[0].set_xlim(0, 1)
    return figure
