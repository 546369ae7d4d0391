"""Compare readers' outlines and calls: tables, plots, a methods paragraph and a PDF report."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lobula.agreement.conditions import describe_unblinded_readings
from lobula.agreement.export import (
    NOTES_FILE,
    export_agreement,
    find_previous_results,
)
from lobula.agreement.figure_options import (
    COLUMN_WIDTHS_MM,
    FIGURE_FORMATS,
    RESOLUTIONS,
    FigureOptions,
)
from lobula.agreement.panel import Exclusion
from lobula.agreement.results import compare_outlines, load_panel
from lobula.agreement.selection import apply_exclusions, hide_reader_names
from lobula.errors import InputError
from lobula.io.staging import check_output_directory
from lobula.io.tables.table_reader import parse_number
from lobula.models.published import open_model
from lobula.statistics.bootstrap import SEED
from lobula.study.blinding import check_study_access
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula_app.cli.console import add_replace_hint, print_messages, show_progress_bar
from lobula_app.cli.options import (
    add_jobs_option,
    add_modality_option,
    add_model_option,
    add_replace_option,
    parse_seed,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a study, or a manifest with a 'reader' column"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="for the results")
    parser.add_argument(
        "--outlines-only",
        action="store_true",
        help="quickly write just the outline statistics as CSV: no features, model or plots",
    )
    parser.add_argument(
        "--unidentified-readers",
        action="store_true",
        help="a reader's name does not mean the same person from one case to the next",
    )
    parser.add_argument(
        "--include-unblinded",
        action="store_true",
        help="also count readings committed after the study's answers were released or it closed",
    )
    parser.add_argument(
        "--file-names",
        action="store_true",
        help="name a study's cases after their image files, and not by their codes",
    )
    for kind, example in (("reader", "AB=trainee"), ("case", "'A007=blurred image'")):
        parser.add_argument(
            f"--exclude-{kind}",
            type=partial(_parse_exclusion, kind),
            action="append",
            default=[],
            dest="exclusions",
            metavar="NAME=REASON",
            help=f"leave out a {kind}, as in {example}; the methods and exclusions.csv record it",
        )
    parser.add_argument(
        "--hide-names", action="store_true", help="number the readers in place of naming them"
    )
    parser.add_argument(
        "--subgroup",
        type=_parse_assignment,
        metavar="FACTOR=LEVEL",
        help="analyse only one of the subgroups in subgroups.csv, as in pathology=malignant",
    )
    parser.add_argument(
        "--figure-format",
        type=str.lower,
        choices=FIGURE_FORMATS,
        action="append",
        help="of the figures for a paper; it may be repeated (default: pdf)",
    )
    parser.add_argument(
        "--figure-width",
        type=_parse_width,
        default="single",
        metavar="WIDTH",
        help=f"{', '.join(COLUMN_WIDTHS_MM)} or millimetres (default: single, which is 85 mm)",
    )
    parser.add_argument(
        "--dpi", type=int, choices=RESOLUTIONS, default=300, help="of those figures (default: 300)"
    )
    parser.add_argument(
        "--no-images",
        action="store_true",
        help="draw outlines without the crop of the scan, in the figures and the report",
    )
    parser.add_argument(
        "--seed", type=parse_seed, default=SEED, help="for the bootstrap (default: 0)"
    )
    for add_option in (add_modality_option, add_model_option, add_jobs_option, add_replace_option):
        add_option(parser)


def _parse_assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected two parts joined by '='; got {text!r}")
    return name, value


def _parse_exclusion(kind: Any, text: str) -> Exclusion:
    return Exclusion(kind, *_parse_assignment(text))


def _parse_width(text: str) -> float:
    if width := COLUMN_WIDTHS_MM.get(text.lower()) or parse_number(text.lower().removesuffix("mm")):
        return width
    raise argparse.ArgumentTypeError(f"expected a name or millimetres; got {text!r}")


def run(arguments: argparse.Namespace) -> int:
    formats = list(dict.fromkeys(arguments.figure_format or ["pdf"]))
    figures = FigureOptions(formats, arguments.figure_width, arguments.dpi, not arguments.no_images)

    with add_replace_hint():
        previous_results = find_previous_results(arguments.out)
        check_output_directory(arguments.out, previous_results, arguments.replace, [arguments.data])
    if is_study(arguments.data):
        check_study_access(Study(arguments.data))
    model = None
    if arguments.model:
        model = open_model(arguments.model)
    with show_progress_bar("Reading") as progress:
        panel = load_panel(
            arguments.data,
            progress,
            arguments.modality,
            arguments.include_unblinded,
            arguments.file_names,
        )
    print_messages("agreement", [*panel.problems, *panel.notes])
    panel = apply_exclusions(panel, arguments.exclusions)
    panel = hide_reader_names(panel) if arguments.hide_names else panel
    if panel.unblinded_count and not panel.includes_unblinded:
        exclusion = describe_unblinded_readings(panel.unblinded_count, are_included=False)
        print_messages("agreement", [f"{exclusion} --include-unblinded counts such readings."])
    if not any(len(case.all_responses) + bool(case.reference) > 1 for case in panel.cases):
        reason = "there is nothing to compare: no image has two readings, or one and a reference."
        raise InputError.for_file(arguments.data, reason)
    panel = replace(panel, same_readers=not arguments.unidentified_readers)
    with show_progress_bar("Outlines") as progress:
        agreement = compare_outlines(panel, arguments.seed, progress)
    if arguments.subgroup:
        agreement = agreement.select_subgroup(*arguments.subgroup)
    summary = (panel.notice, agreement.summary, str(agreement["outlines"]))
    print(*filter(None, summary), sep="\n\n", flush=True)
    # Write the outline statistics first, so that they are usable while the slower model runs.
    written_paths = export_agreement(
        agreement, arguments.out, arguments.replace, outlines_only=True
    )
    if not arguments.outlines_only:
        with show_progress_bar("Features and model") as progress:
            agreement = agreement.score_outlines(
                model=model, progress=progress, jobs=arguments.jobs
            )
        with show_progress_bar("Tables and plots") as progress:
            written_paths = export_agreement(
                agreement, arguments.out, True, progress, figures=figures
            )
        print("", *agreement.findings, sep="\n")
    print(
        f"\nWrote {len(written_paths)} files to {arguments.out}; {NOTES_FILE} explains each table."
    )
    return 1 if panel.problems else 0
