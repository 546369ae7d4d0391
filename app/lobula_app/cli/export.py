"""Write the lesions of a study or a data set as tables, masks, outlines, DICOM or reports."""

import argparse
from dataclasses import replace
from pathlib import Path

import lobula
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.export.formats import FORMATS
from lobula.export.writing import export_dataset
from lobula.io.manifests.rows import Dataset
from lobula.io.tables.table_writer import TABLE_SUFFIXES
from lobula_app.cli import options
from lobula_app.cli.console import add_replace_hint, print_messages, show_progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    format_lines = (
        f"  {key:<8} {export_format.title}: {export_format.description}"
        for key, export_format in FORMATS.items()
    )
    parser.epilog = "\n".join(["formats:", *format_lines])
    parser.add_argument("data", type=Path, metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="a folder, or a .csv or .xlsx table",
    )
    parser.add_argument(
        "--format", nargs="+", action="extend", help="one or more of those below (default: csv)"
    )
    parser.add_argument(
        "--file-names",
        action="store_true",
        help="name a study's cases after their image files, and not by their codes",
    )
    parser.add_argument(
        "--identity",
        action="store_true",
        help="put the header's patient and dates into PDF reports",
    )
    parser.add_argument(
        "--no-model",
        action="store_true",
        help="leave the models' results out of pdf and sr reports",
    )
    parser.add_argument(
        "--consensus",
        type=str.lower,
        choices=("majority", "staple"),
        help="export the readers' consensus in place of their outlines (default format: masks)",
    )
    options.add_by_lesion_option(parser)
    options.add_modality_option(parser)
    options.add_model_option(parser)
    options.add_replace_option(parser)
    options.add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    formats = [
        key for argument in arguments.format or () for key in argument.lower().split(",") if key
    ]
    output_directory, table_name, suffix = arguments.out, "lesions", arguments.out.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        if set(formats) - {suffix[1:]}:
            raise InputError(f"--out names one {suffix} table. For other formats, name a folder.")
        output_directory, table_name, formats = (
            arguments.out.parent,
            arguments.out.stem,
            [suffix[1:]],
        )
    dataset = load_dataset(arguments.data, masses_only=False).with_modality(arguments.modality)
    if arguments.consensus:
        dataset, formats = _build_consensus(dataset, arguments), formats or ["masks"]
        table_name = table_name if suffix in TABLE_SUFFIXES else arguments.consensus
    with add_replace_hint(), show_progress_bar("Exporting") as progress:
        summary = export_dataset(
            dataset,
            output_directory,
            formats or ["csv"],
            arguments.replace,
            arguments.file_names or bool(arguments.consensus),
            table_name,
            arguments.model,
            progress,
            arguments.jobs,
            arguments.by_lesion,
            include_identity=arguments.identity,
            include_model=not arguments.no_model,
        )
    if summary.files:
        print(f"{summary}: {arguments.out}")
    written_formats = {name.partition("/")[0] for name in summary.files}
    cautions = {FORMATS[key].caution for key in formats if key in written_formats} - {""}
    print_messages("export", [*sorted(cautions), *summary.problems, *summary.notes])
    return 1 if summary.problems else 0


def _build_consensus(dataset: Dataset, arguments: argparse.Namespace) -> Dataset:
    results = lobula.agreement.results
    with show_progress_bar("Consensus") as progress:
        panel = results.load_panel(
            arguments.data, progress, arguments.modality, file_names=arguments.file_names
        )
        consensus = lobula.agreement.consensus_dataset.build_consensus_dataset(
            results.compare_outlines(panel, progress=progress), arguments.consensus, progress
        )
    return replace(consensus, table=dataset.table)
