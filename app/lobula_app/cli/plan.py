"""Tabulate the cases that a reader study needs, from assumptions or from a pilot study."""

import argparse
from pathlib import Path

from lobula.agreement.results import compare_outlines
from lobula.agreement.tables import planning_tables
from lobula.agreement.tables.table import Table
from lobula.study.blinding import check_study_access
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula_app.cli.console import print_messages, show_progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(dest="target", required=True)
    kappa = targets.add_parser("kappa", help="for a target interval of kappa")
    icc = targets.add_parser("icc", help="for a target interval of an ICC")
    auc = targets.add_parser("auc", help="for the power to show that an aid changes the AUC")
    pilot = targets.add_parser("pilot", help="all three, from a pilot study's results")
    for subparser, name in ((kappa, "kappa"), (icc, "ICC"), (auc, "AUC of a typical reader")):
        subparser.add_argument("expected", type=float, help=f"the expected {name}")
    pilot.add_argument("data", type=Path, metavar="DATA", help="a study or a manifest")
    kappa.add_argument(
        "--prevalences",
        type=float,
        nargs="+",
        required=True,
        metavar="P",
        help="the relative frequency of each class, such as 60 30 10",
    )
    for subparser, option, default, description in (
        *((p, "--margin", 0.1, "half the interval's target width") for p in (kappa, icc, pilot)),
        *((p, "--difference", 0.05, "the difference in AUC to detect") for p in (auc, pilot)),
        *((p, "--power", 0.8, "at a two-sided level of 0.05") for p in (auc, pilot)),
        (auc, "--prevalence", 0.5, "the fraction of malignant cases"),
        (auc, "--correlation", 0.6, "of one reader's unaided and aided AUCs"),
        (auc, "--reader-sd", 0.02, "the SD of the difference among readers"),
    ):
        subparser.add_argument(
            option, type=float, default=default, help=f"{description} (default: {default})"
        )
    for subparser in (kappa, icc, auc, pilot):
        subparser.add_argument(
            "--readers",
            type=int,
            nargs="+",
            default=planning_tables.READER_COUNTS,
            metavar="N",
            help="the numbers of readers to tabulate (default: 2 3 5 10 20)",
        )


def run(arguments: argparse.Namespace) -> int:
    table = _build_table(arguments)
    print(table, *[table.explanation] * bool(table.rows), sep="\n")
    return 0 if table.rows else 1


def _build_table(arguments: argparse.Namespace) -> Table:
    options = vars(arguments)
    target_names = options.keys() & {"margin", "difference", "power"}
    plan = planning_tables.Plan(arguments.readers, **{name: options[name] for name in target_names})
    if arguments.target == "kappa":
        return plan.tabulate_kappa(arguments.expected, arguments.prevalences)
    if arguments.target == "icc":
        return plan.tabulate_icc(arguments.expected)
    if arguments.target == "auc":
        return plan.tabulate_auc(
            arguments.expected, arguments.prevalence, arguments.correlation, arguments.reader_sd
        )
    if is_study(arguments.data):
        check_study_access(Study(arguments.data))
    with show_progress_bar("Pilot study") as progress:
        agreement = compare_outlines(arguments.data, progress=progress)
    print_messages("plan", agreement.panel.problems)
    return plan.tabulate_pilot(agreement.comparison)
