"""Rerun the experiments of Chen et al. (2003) and Sampat et al. (2005), and write tables and plots.

Chen's need a pathology for each lesion and Sampat's a shape. With --model, test that model instead.
"""

import argparse
from pathlib import Path

from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.io.staging import check_output_directory
from lobula.models.published import open_model
from lobula.training.chen.design import Protocol
from lobula.training.evaluation.model_evaluation import report_model
from lobula.training.evaluation.report import Report, find_existing_results
from lobula.training.evaluation.run import Options, evaluate
from lobula_app.cli.console import add_replace_hint, show_progress_bar
from lobula_app.cli.options import (
    DATA_HELP,
    add_jobs_option,
    add_modality_option,
    add_replace_option,
    parse_seed,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "second",
        type=Path,
        nargs="?",
        metavar="SECOND",
        help="another, to train on one and predict the other (default: DATA is divided)",
    )
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="default: a new folder 'evaluation' here"
    )
    experiment_group = parser.add_mutually_exclusive_group()
    experiment_group.add_argument(
        "--paper", type=str.lower, choices=("chen", "sampat"), help="only this one"
    )
    experiment_group.add_argument(
        "--model", help="test this model file, or 'chen' or 'sampat', as it is"
    )
    folds_group = parser.add_mutually_exclusive_group()
    folds_group.add_argument(
        "--folds", type=int, metavar="K", help="Chen's folds (default: the data set's own, or 5)"
    )
    folds_group.add_argument(
        "--leave-one-out",
        action="store_true",
        help="Chen's protocol as published, on samples of at most 160 and 111 lesions",
    )
    parser.add_argument(
        "--all-cases", action="store_true", help="with --leave-one-out, take no samples (slow)"
    )
    parser.add_argument(
        "--seed", type=parse_seed, default=0, help="for folds and samples (default: 0)"
    )
    add_modality_option(parser)
    add_jobs_option(parser)
    add_replace_option(parser)


def run(arguments: argparse.Namespace) -> int:
    paths = [path for path in (arguments.data, arguments.second) if path]
    output_directory = _resolve_output_directory(arguments.out, arguments.replace, paths)
    datasets = [load_dataset(path) for path in paths]
    if arguments.model:
        if arguments.second:
            raise InputError("A model is tested on one data set at a time.")
        model, report = open_model(arguments.model), Report()
        with show_progress_bar("Scoring") as progress:
            dataset = datasets[0].with_modality(arguments.modality)
            report_model(report, model, dataset, arguments.jobs, progress)
    else:
        use_sample = arguments.leave_one_out and not arguments.all_cases
        protocol = Protocol(arguments.folds, arguments.leave_one_out, use_sample, arguments.seed)
        options = Options(arguments.paper, protocol, arguments.modality, jobs=arguments.jobs)
        report = evaluate(datasets, options, show_progress_bar)
    # Print before writing, so that a full disk does not lose the result.
    print(report.summary)
    report.write(output_directory)
    print(f"Tables and plots are in {output_directory}")
    return 0


def _resolve_output_directory(
    requested_directory: Path | None, replace: bool, input_paths: list[Path]
) -> Path:
    """Return the output directory, raising `InputError` before the evaluation if unusable."""
    output_directory, suffix_number = requested_directory or Path("evaluation"), 1
    while not requested_directory and not replace and output_directory.exists():
        suffix_number += 1
        output_directory = Path(f"evaluation-{suffix_number}")
    with add_replace_hint():
        existing_results = find_existing_results(output_directory)
        check_output_directory(output_directory, existing_results, replace, input_paths)
    return output_directory
