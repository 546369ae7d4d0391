"""Measure and score one lesion, or every lesion of a data set."""

import argparse
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import lobula
from lobula.batch import analyze_dataset, get_result_columns
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.export.columns import encode_table
from lobula.export.records import Cells
from lobula.io.age import validate_age
from lobula.io.atomic import write_atomically
from lobula.io.image import ROTATIONS
from lobula.io.manifests.loading import is_image
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.staging import check_output
from lobula.io.tables.table_writer import get_table_suffix
from lobula.lexicon import RESEARCH_NOTICE
from lobula.models.applicability import SkipReason
from lobula.utils.progress import ignore_progress
from lobula_app.cli import options
from lobula_app.cli.console import add_replace_hint, print_messages, show_progress_bar
from lobula_app.cli.lesion_text import format_lesion_text

_SKIP_HINTS = {
    SkipReason.UNKNOWN_MODALITY: (
        "Add --modality ultrasound or mammography to get more than geometry."
    ),
    SkipReason.UNCONFIRMED_ORGAN: "If the image is of a breast, add --modality ultrasound.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="IMAGE|DATA", help=f"an image, or {options.DATA_HELP}"
    )
    parser.add_argument("--out", type=Path, metavar="TABLE", help="write a .csv or .xlsx table")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    options.add_modality_option(parser)
    options.add_model_option(parser)
    options.add_replace_option(parser)
    image_group = parser.add_argument_group("for one image")
    image_group.add_argument(
        "--outline", type=Path, metavar="FILE", help="a mask, GeoJSON, labelme or ImageJ file"
    )
    image_group.add_argument(
        "--frame", type=int, metavar="N", help="the frame of a loop, counted from 0"
    )
    image_group.add_argument("--mm-per-pixel", type=float, metavar="MM", help="a pixel's width")
    image_group.add_argument(
        "--age", type=float, metavar="YEARS", help="the patient's age (default: the header's)"
    )
    image_group.add_argument(
        "--rotate",
        type=int,
        choices=ROTATIONS,
        default=0,
        metavar="DEGREES",
        help="the anticlockwise rotation that puts the skin at the top: 90, 180 or 270",
    )
    dataset_group = parser.add_argument_group("for a data set")
    dataset_group.add_argument(
        "--explain", action="store_true", help="add the range and reasons (slower)"
    )
    options.add_by_lesion_option(dataset_group)
    options.add_jobs_option(dataset_group)


def run(arguments: argparse.Namespace) -> int:
    is_single = arguments.outline is not None
    if arguments.by_lesion and (is_single or arguments.explain):
        raise InputError("--by-lesion is for a data set, without --outline or --explain.")
    dataset = (
        _build_single_image_dataset(arguments) if is_single else _load_batch_dataset(arguments)
    )
    explain = is_single or arguments.explain
    if arguments.out:
        _validate_output_path(arguments, dataset)
    counter = _ResultCounter(dataset)
    with nullcontext(ignore_progress) if is_single else show_progress_bar("Analysing") as progress:
        results = analyze_dataset(
            dataset,
            arguments.modality,
            arguments.model,
            explain,
            progress,
            arguments.jobs,
            counter.add_hint,
            by_lesion=arguments.by_lesion,
        )
        records: Iterable[Cells] = counter.count_records(results)
        if arguments.json or is_single:
            records = list(records)
        if arguments.out:
            columns, suffix = (
                get_result_columns(dataset, explain, arguments.by_lesion),
                get_table_suffix(arguments.out),
            )
            table = encode_table(records, columns, suffix)
            write_atomically(arguments.out, table, arguments.replace)
    if arguments.json:
        document = {"lobula": lobula.__version__, "notice": RESEARCH_NOTICE, "lesions": records}
        print(json.dumps(document, indent=2))
    elif is_single:
        _print_lesions(list(records))
    else:
        print(f"{counter}: {arguments.out}")
    print_messages("analyze", [*counter.errors, *counter.warnings])
    return 1 if counter.errors else 0


def _build_single_image_dataset(arguments: argparse.Namespace) -> Dataset:
    validate_age(arguments.age)
    row = Row(
        str(arguments.source),
        arguments.source,
        arguments.outline,
        mm_per_pixel=arguments.mm_per_pixel,
        frame=arguments.frame,
        age=arguments.age,
        rotation=arguments.rotate,
        outline_name=str(arguments.outline),
    )
    return Dataset(row.name, [row])


def _load_batch_dataset(arguments: argparse.Namespace) -> Dataset:
    if is_image(arguments.source):
        raise InputError.for_file(
            arguments.source, "give this image's outline with --outline FILE."
        )
    image_options = (arguments.frame, arguments.mm_per_pixel, arguments.age)
    if arguments.rotate or any(option is not None for option in image_options):
        raise InputError(
            "--age, --rotate, --frame and --mm-per-pixel are for one image. "
            "A manifest has columns for them."
        )
    dataset = load_dataset(arguments.source, masses_only=False)
    if not dataset.rows:
        raise InputError.for_file(arguments.source, "it has no finished outline to analyse.")
    if not (arguments.out or arguments.json):
        raise InputError("Say where the results go, as in --out results.csv.")
    return dataset


def _validate_output_path(arguments: argparse.Namespace, dataset: Dataset) -> None:
    """Validate `--out` before the analysis, so that no result is lost to a bad path."""
    get_table_suffix(arguments.out)
    with add_replace_hint():
        check_output(arguments.out, arguments.replace, dataset.iter_input_files())


def _print_lesions(records: list[Cells]) -> None:
    if measured_records := [record for record in records if not record["error"]]:
        print(
            *(format_lesion_text(record, len(records)) for record in measured_records), sep="\n\n"
        )
        print(f"\n{RESEARCH_NOTICE}.")


class _ResultCounter:
    """Counts results and collects their messages while they stream to the output file."""

    def __init__(self, dataset: Dataset) -> None:
        self.row_count = self.measured_count = self.scored_count = 0
        self.errors = list(dataset.problems)
        self.warnings = dict.fromkeys(row.label_error for row in dataset.rows if row.label_error)

    def __str__(self) -> str:
        return (
            f"Measured {self.measured_count:,} of {self.row_count:,} lesions "
            f"and scored {self.scored_count:,}"
        )

    def add_hint(self, skip_reason: SkipReason) -> None:
        if hint := _SKIP_HINTS.get(skip_reason):
            self.warnings[hint] = None

    def count_records(self, records: Iterable[Cells]) -> Iterator[Cells]:
        for record in records:
            self.row_count += 1
            self.measured_count += not record["error"]
            self.scored_count += record["malignancy_probability"] is not None
            if record["error"]:
                self.errors.append(_format_record_error(record))
            yield record


def _format_record_error(record: Cells) -> str:
    """Return the error of `record`, prefixed with its source unless it names the file itself."""
    if record.get("lesion_number") is None:
        return str(record["error"])
    source = record.get("outline") or record["image"]
    return f"{source}, lesion {record['lesion_number']}: {record['error']}"
