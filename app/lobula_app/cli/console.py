"""Console output that the subcommands share: error messages and a progress bar."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

from lobula.errors import InputError
from lobula.io.staging import ExistingFilesError
from lobula.utils.progress import Progress

_MAX_MESSAGE_COUNT = 20


def print_messages(command: str, messages: Sequence[str]) -> None:
    for message in messages[:_MAX_MESSAGE_COUNT]:
        print(f"lobula {command}: {message}", file=sys.stderr)
    if len(messages) > _MAX_MESSAGE_COUNT:
        print(
            f"lobula {command}: and {len(messages) - _MAX_MESSAGE_COUNT:,} more.", file=sys.stderr
        )


@contextmanager
def add_replace_hint() -> Iterator[None]:
    """Re-raise `ExistingFilesError` as an `InputError` that mentions `--replace`."""
    try:
        yield
    except ExistingFilesError as error:
        raise InputError(f"{error} Choose another --out, or add --replace.") from error


@contextmanager
def show_progress_bar(description: str) -> Iterator[Progress]:
    """Show a terminal progress bar and yield the callback that updates it."""
    # disable=None keeps the bar out of redirected output.
    with tqdm(desc=description, disable=None) as bar:

        def report_progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report_progress
