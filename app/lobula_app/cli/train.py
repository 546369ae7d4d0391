"""Fit a malignancy model to your own labelled cases, compare it with the bundled one, and save it.

Each lesion needs a pathology. Cases are split by patient.
"""

import argparse
from pathlib import Path

from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.io.staging import check_output
from lobula.models.archive import save_model
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.published import open_model
from lobula.training.evaluation.report import Report, format_aligned_columns
from lobula.training.user.training import train_model
from lobula_app.cli.console import add_replace_hint, print_messages, show_progress_bar
from lobula_app.cli.options import (
    DATA_HELP,
    add_jobs_option,
    add_modality_option,
    add_replace_option,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="such as clinic.lobula-model"
    )
    parser.add_argument("--name", help="what its results call the model (default: after FILE)")
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=("adapt", "features", "chen"),
        default="adapt",
        help="adapt the bundled model (the default); or start from nothing, with shape and grey "
        "levels or with Chen's contour classifier",
    )
    parser.add_argument("--model", help="compare with this file, or 'chen', not the bundled model")
    add_modality_option(parser)
    add_jobs_option(parser)
    add_replace_option(parser)


def run(arguments: argparse.Namespace) -> int:
    output_path = arguments.out
    if output_path.is_dir() or not output_path.parent.is_dir():
        raise InputError.for_file(output_path, "give a file's name, in a folder that exists.")
    baseline_model = open_model(arguments.model) if arguments.model else None
    if baseline_model is not None and not isinstance(baseline_model, MalignancyModel):
        raise InputError.for_file(arguments.model, "this model is for shape, not for malignancy.")
    dataset = load_dataset(arguments.data)
    with add_replace_hint():
        check_output(output_path, arguments.replace, dataset.iter_input_files())
    with show_progress_bar("Training") as progress:
        name, method = arguments.name or output_path.stem, arguments.method
        training = train_model(
            dataset, name, method, arguments.modality, baseline_model, arguments.jobs, progress
        )
    print_messages("train", [f"left out {image}: {reason}" for image, reason in training.left_out])
    save_model(output_path, training.model)

    card, comparison, report = training.model.card, training.comparison, Report()
    report.add_paragraphs(card.data)
    report.paragraphs += [
        format_aligned_columns(comparison.format_table(group)) for group in comparison.groups
    ]
    report.add_paragraphs(training.legend, comparison.verdict, *training.warnings)
    print(f"{report.summary}\nSaved {card.title} as {output_path}")
    return 0
