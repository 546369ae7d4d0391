"""Arguments that several subcommands share."""

import argparse

DATA_HELP = "a study, a BUS-BRA or BrEaST folder, or a CSV or xlsx manifest"


def add_modality_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--modality",
        type=str.lower,
        choices=("ultrasound", "mammography"),
        help="what the images are, where neither their header nor the data set says",
    )


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="a model file, or 'chen' or 'sampat', in place of the bundled one"
    )


def add_jobs_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--jobs",
        type=parse_count,
        metavar="N",
        help="processes to use (default: one a core, up to 8)",
    )


def add_replace_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replace", action="store_true", help="replace files that exist already")


def parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0, not {text!r}")
    return int(text)


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not {text!r}")
    return int(text)


def add_by_lesion_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--by-lesion",
        action="store_true",
        help="one table row for each lesion and examination, instead of each outline",
    )
