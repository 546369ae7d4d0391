"""Run a reader study as its organiser: create it, hand it out, collect, release and grade."""

import argparse
from collections.abc import Callable
from pathlib import Path

from lobula.agreement import grading
from lobula.annotations.field_rules import FIELD_TITLES
from lobula.errors import InputError
from lobula.io.tables.table_writer import get_table_suffix, write_table
from lobula.study.aided import AID_DESIGNS
from lobula.study.analysis_log import load_exclusions
from lobula.study.blanking import Blanking, Margins, load_redaction
from lobula.study.blinding import are_answers_released, check_study_access
from lobula.study.cases import Settings
from lobula.study.collecting import collect
from lobula.study.creating import create_study
from lobula.study.handing_out import describe_handout, write_answers, write_handout
from lobula.study.organising import attendance, release_answers, set_closed
from lobula.study.readers import current_reader
from lobula.study.roster import read_roster
from lobula.study.sources import open_source
from lobula.study.storage.sync_conflicts import describe_reading_conflicts, find_sync_problems
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.cli import options
from lobula_app.cli.console import add_replace_hint, print_messages, show_progress_bar

_MAX_MARGIN_PERCENT = 45


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP")

    def add_step(
        name: str, run_step: Callable[[argparse.Namespace], int]
    ) -> argparse.ArgumentParser:
        step = steps.add_parser(name, help=run_step.__doc__, description=run_step.__doc__)
        step.set_defaults(run_step=run_step)
        if name != "create":
            step.add_argument("study", type=Path, metavar="STUDY", help="the study's directory")
        return step

    _add_create_arguments(add_step("create", _create_study))
    export = add_step("export", _export_handout)
    _add_output_arguments(export, "the .lobula-study file")
    export.add_argument(
        "--margins",
        type=float,
        nargs=4,
        metavar=tuple(side.upper() for side in Margins._fields),
        help="the percentages of every image to redact (default: as last time)",
    )
    export.add_argument("--include-age", action="store_true", help="give each patient's age")
    add_step("import", _import_submissions).add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="hand-ins, or directories of them"
    )
    status = add_step("status", _print_status)
    release = add_step("release", _release_answers)
    _add_output_arguments(release, "the .lobula-answers file for readers", required=False)
    release.add_argument("--close", action="store_true", help="also end the reading")
    grades = add_step("grades", _write_grades)
    _add_output_arguments(grades, "a .csv or .xlsx table with one row for each student")
    grades.add_argument("--sheets", type=Path, metavar="DIR", help="also a PDF for each student")
    for step in (status, grades):
        step.add_argument("--round", type=options.parse_count, help="default: the current round")


def run(arguments: argparse.Namespace) -> int:
    return int(arguments.run_step(arguments))


def _add_create_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="DATA", help="images, a manifest, BrEaST or BUS-BRA"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="STUDY", help="a new directory for the study"
    )
    parser.add_argument("--title", help="shown to readers (default: the directory's name)")
    parser.add_argument("--mode", choices=("practice", "exercise", "research"), default="exercise")
    parser.add_argument("--instructions", default="", metavar="TEXT", help="shown to readers")
    parser.add_argument("--edition", choices=("v2025", "fifth"), default=Settings().edition)
    parser.add_argument(
        "--sample", type=options.parse_count, metavar="N", help="take N cases at random"
    )
    parser.add_argument("--balanced", action="store_true", help="as many benign as malignant")
    parser.add_argument("--seed", type=options.parse_seed, help="the seed of the sample")
    parser.add_argument("--group-views", action="store_true", help="one case for a lesion's views")
    parser.add_argument(
        "--aid", choices=list(AID_DESIGNS), default="none", help="when readers see the model"
    )
    parser.add_argument("--assist", action="store_true", help="allow assisted outlining")
    parser.add_argument(
        "--class-list", type=Path, metavar="FILE", help="UTF-8 text with one name on each line"
    )
    for flag, help_text in (("--require", "needed for a commit"), ("--hide", "not shown")):
        parser.add_argument(
            flag,
            nargs="+",
            default=(),
            choices=FIELD_TITLES,
            metavar="FIELD",
            help=f"findings fields that are {help_text}, such as margin or category",
        )
    options.add_modality_option(parser)


def _add_output_arguments(
    parser: argparse.ArgumentParser, help_text: str, required: bool = True
) -> None:
    parser.add_argument("--out", type=Path, required=required, metavar="FILE", help=help_text)
    options.add_replace_option(parser)


def _create_study(arguments: argparse.Namespace) -> int:
    """Create a study from images or a data set."""
    settings = Settings(
        title=arguments.title or arguments.out.name,
        mode=arguments.mode,
        instructions=arguments.instructions,
        edition=arguments.edition,
        allow_assistance=arguments.assist,
        aid=arguments.aid,
        organisers=(current_reader().id,),
        roster=read_roster(arguments.class_list) if arguments.class_list else (),
        required_fields=tuple(arguments.require),
        hidden_fields=tuple(arguments.hide),
    )
    with show_progress_bar("Creating") as progress:
        study, notes = create_study(
            arguments.out,
            open_source(arguments.source),
            settings,
            arguments.modality,
            arguments.sample,
            arguments.seed,
            progress,
            arguments.group_views,
            arguments.balanced,
        )
    if unknown_count := sum(case.modality is None for case in study.cases):
        notes.append(
            f"The modality of {format_count(unknown_count, 'case')} is unknown: see --modality."
        )
    print(f"{format_count(len(study.cases), 'case')}: {arguments.out}")
    print_messages("study", notes)
    return 0


def _export_handout(arguments: argparse.Namespace) -> int:
    """Write the hand-out for readers."""
    study = _open_study(arguments)
    redaction = load_redaction(study)
    if percentages := arguments.margins:
        if not all(0 <= value <= _MAX_MARGIN_PERCENT for value in percentages):
            raise InputError(
                f"--margins must be from 0 to {_MAX_MARGIN_PERCENT}; got {percentages}."
            )
        redaction = Blanking(Margins(*(value / 100 for value in percentages)), redaction.boxes)
    with show_progress_bar("Writing") as progress:
        write_handout(study, arguments.out, redaction, progress, arguments.include_age)
    print(f"{arguments.out}: {describe_handout(study)}")
    print_messages(
        "study", ["Text burned into the images is not detected. Check them before sending."]
    )
    return 0


def _import_submissions(arguments: argparse.Namespace) -> int:
    """Collect readers' hand-ins."""
    study = _open_study(arguments)
    with show_progress_bar("Collecting") as progress:
        receipts = collect(study, arguments.paths, progress)
    for receipt in receipts:
        if receipt.added or not receipt.problems:
            print(receipt._replace(problems=()))
    problems = [problem for receipt in receipts for problem in receipt.problems]
    print_messages("study", problems)
    return 1 if problems else 0


def _print_status(arguments: argparse.Namespace) -> int:
    """Show each reader's progress."""
    study = _open_study(arguments)
    settings, case_count = study.settings, len(study.cases)
    details = [settings.mode, format_count(case_count, "case")]
    details.append(f"round {arguments.round or settings.round}")
    details += ["answers released"] * are_answers_released(settings) + ["closed"] * settings.closed
    print(f"{settings.title}: {', '.join(details)}")
    rows = attendance(study, arguments.round, include_excluded=True)
    exclusions, width = load_exclusions(study), max((len(row.name) for row in rows), default=0)
    for row in rows:
        text = f"{row.committed} of {case_count} committed" if row.reader else "nothing received"
        if row.drafts:
            text += f", {format_count(row.drafts, 'draft')}"
        if row.reader and row.reader.id in exclusions:
            text += f", excluded: {exclusions[row.reader.id].text}"
        print(f"{row.name:<{width}}  {text}")
    problems = [*describe_reading_conflicts(study), *find_sync_problems(study), *study.problems]
    print_messages("study", problems)
    return 0


def _release_answers(arguments: argparse.Namespace) -> int:
    """Release the answers, and write the file that shows them to readers."""
    study = _open_study(arguments)
    if arguments.close:
        set_closed(study, True)
    elif not study.settings.closed:
        release_answers(study)
    print("The study is closed." if study.settings.closed else "The answers are released.")
    if arguments.out:
        write_answers(study, arguments.out)
        print(f"Send this file to the readers: {arguments.out}")
    return 0


def _write_grades(arguments: argparse.Namespace) -> int:
    """Write each student's grades."""
    get_table_suffix(arguments.out)
    study = _open_study(arguments)
    with show_progress_bar("Grading") as progress:
        gradebook = grading.gradebook.compute_gradebook(study, arguments.round, progress)
    if arguments.sheets:
        with add_replace_hint(), show_progress_bar("Writing the sheets") as progress:
            paths = grading.sheets.write_feedback_sheets(
                gradebook, arguments.sheets, arguments.replace, progress
            )
        print(f"{format_count(len(paths), 'sheet')}: {arguments.sheets}")
    rows = grading.table.build_grade_rows(gradebook)
    write_table(arguments.out, rows, None if rows else ("reader", "total"))
    print(f"{format_count(len(rows), 'student')}: {arguments.out}")
    print_messages("study", [*describe_reading_conflicts(study), *study.problems])
    return 0


def _open_study(arguments: argparse.Namespace) -> Study:
    """Open the organiser's study, and validate --round and --out before anything changes."""
    study = Study(arguments.study)
    if study.settings.is_handout:
        raise InputError.for_file(arguments.study, "this is a reader’s copy, not the organiser’s.")
    check_study_access(study)
    if (getattr(arguments, "round", None) or 1) > study.settings.round:
        raise InputError(f"--round must be at most {study.settings.round}; got {arguments.round}.")
    if path := getattr(arguments, "out", None):
        if path.exists() and not arguments.replace:
            raise InputError.for_file(
                path, "it exists already. Choose another --out, or add --replace."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
    return study
