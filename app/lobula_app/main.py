"""The `lobula` command: the window, or one of the subcommands."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import lobula
from lobula.errors import USER_ERRORS
from lobula_app.launch import run_window

SUBCOMMANDS = {
    "analyze": "measure and score one lesion or a whole data set",
    "study": "create, hand out, collect, release and grade a reader study",
    "agreement": "compare readers' outlines and calls",
    "plan": "tabulate the cases and readers that a reader study needs",
    "evaluate": "rerun the published experiments on a data set",
    "train": "fit a model on your own labelled cases",
    "export": "write lesions as tables, masks, outlines or DICOM",
    "selftest": "check that this installation works",
}


def main(argv: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if argv is None else argv)
    if tokens and tokens[0] in SUBCOMMANDS:
        return _run_subcommand(tokens[0], tokens[1:])
    arguments = _build_window_parser().parse_args(tokens)
    return run_window(arguments.path, arguments.outline)


def _build_window_parser() -> argparse.ArgumentParser:
    subcommand_help = "\n".join(
        f"  lobula {name:<10} {summary}" for name, summary in SUBCOMMANDS.items()
    )
    parser = argparse.ArgumentParser(
        prog="lobula",
        description=lobula.__doc__,
        epilog=f"subcommands, each with its own --help:\n{subcommand_help}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("path", nargs="?", type=Path, help="an image, a folder or a study to open")
    parser.add_argument("--outline", type=Path, metavar="FILE", help="outlines for that image")
    parser.add_argument("--version", action="version", version=f"lobula {lobula.__version__}")
    return parser


def _run_subcommand(name: str, tokens: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The encoding of a pipe on Windows cannot represent every character of a path.
        sys.stdout.reconfigure(errors="backslashreplace")
    # The self-test needs Qt, so it is outside the Qt-free `cli` package.
    module_name = "lobula_app.selftest.command" if name == "selftest" else f"lobula_app.cli.{name}"
    command = import_module(module_name)
    parser = argparse.ArgumentParser(prog=f"lobula {name}", description=command.__doc__)
    command.add_arguments(parser)
    arguments = parser.parse_args(tokens)
    try:
        return int(command.run(arguments))
    except USER_ERRORS as error:
        print(f"lobula {name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
