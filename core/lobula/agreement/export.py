"""Exporting agreement tables, plots, methods text and report to a directory."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from lobula.agreement import reporting
from lobula.agreement.figure_options import FIGURE_FORMATS, FigureOptions, FigureStyle
from lobula.agreement.results import OUTLINE_TABLES, TABLE_NAMES, Agreement
from lobula.agreement.tables.table import Row
from lobula.io.atomic import write_atomically
from lobula.io.staging import check_output_directory
from lobula.io.tables.table_writer import encode_csv, encode_workbook
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["export_agreement"]

if TYPE_CHECKING:
    from lobula.agreement.reporting.plot_registry import Plot

# The names of some files, and a function that returns the content of each.
_Encoder = tuple[list[str], Callable[[], list[bytes]]]

WORKBOOK_FILE, REPORT_FILE = "agreement.xlsx", "report.pdf"
SUMMARY_FILE, METHODS_FILE, NOTES_FILE = "findings.txt", "methods.txt", "notes.txt"
# Not "figures": an export deletes stale files here, and users may have a directory of that name.
PLOTS_DIRECTORY, FIGURES_DIRECTORY = "agreement-plots", "agreement-figures"
CAPTIONS_FILE = "captions.txt"
_PLOT_FORMATS = ("png", "svg")
_MAX_EXCEL_ROWS = 1_048_575


def find_previous_results(output_directory: Path) -> list[Path]:
    """Return the files in `output_directory` that an export would replace or make stale."""
    names = [
        WORKBOOK_FILE,
        REPORT_FILE,
        METHODS_FILE,
        NOTES_FILE,
        SUMMARY_FILE,
        f"{FIGURES_DIRECTORY}/{CAPTIONS_FILE}",
        *(f"{name}.csv" for name in TABLE_NAMES),
    ]
    paths = [output_directory / name for name in names if (output_directory / name).exists()]
    return paths + [
        path
        for name, formats in ((PLOTS_DIRECTORY, _PLOT_FORMATS), (FIGURES_DIRECTORY, FIGURE_FORMATS))
        for image_format in formats
        for path in (output_directory / name).glob(f"*.{image_format}")
    ]


def export_agreement(
    agreement: Agreement,
    output_directory: str | PathLike[str],
    replace: bool = False,
    progress: Progress = ignore_progress,
    outlines_only: bool = False,
    figures: FigureOptions | None = None,
) -> list[Path]:
    """Write the tables, plots, methods text and PDF report of an agreement analysis.

    All files are encoded before the first is written, so a cancellation leaves none.

    Parameters
    ----------
    agreement : Agreement
        The result of `lobula.agreement.results.compare`.
    output_directory : str or path-like
        The destination, which is created if necessary.
    replace : bool
        Overwrite a previous export and delete its other files, so that none can be mistaken
        for part of this one.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.
    outlines_only : bool
        Write only the outline tables, the methods text and the notes.
    figures : FigureOptions, optional
        The formats and size of the figures for a paper. The default is PDF, one column wide.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If `output_directory` cannot be written to, or holds previous results and `replace` is
        False.
    """
    output_directory = Path(output_directory)
    check_output_directory(output_directory, find_previous_results(output_directory), replace)
    encoders = _get_text_encoders(agreement, list(OUTLINE_TABLES if outlines_only else TABLE_NAMES))
    if not outlines_only:
        encoders += _get_report_encoders(agreement, figures or FigureOptions(), progress)
    files = dict(_encode_files(encoders, progress))
    outdated = {path for path in find_previous_results(output_directory) if replace}
    for name, content in files.items():
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output_directory / name, content, replace, sync=False)
    written_paths = [output_directory / name for name in files]
    for path in outdated.difference(written_paths):
        path.unlink()
    return written_paths


def _encode_files(encoders: list[_Encoder], progress: Progress) -> Iterable[tuple[str, bytes]]:
    for completed, (names, encode) in enumerate(encoders):
        progress(completed, len(encoders))
        yield from (file for file in zip(names, encode(), strict=True) if file[1])
    progress(len(encoders), len(encoders))


def _create_encoder(name: str, encode: Callable[..., bytes], *arguments: object) -> _Encoder:
    return [name], lambda: [encode(*arguments)]


def _encode_table_csv(agreement: Agreement, name: str) -> bytes:
    table = agreement[name]
    if table.rows:
        return encode_csv(table.to_records())
    # Scripts rely on pairs.csv, so it is written even without rows.
    return encode_csv([], list(table.headings)) if name == "pairs" else b""


def _encode_paragraphs(paragraphs: Iterable[str]) -> bytes:
    return "\n".join(f"{paragraph}\n" for paragraph in paragraphs if paragraph).encode()


def _get_text_encoders(agreement: Agreement, names: Sequence[str]) -> list[_Encoder]:
    def encode_notes() -> bytes:
        rows = _build_note_rows(agreement, names)
        return "".join(f"{row['about']}: {row['note']}\n" for row in rows).encode()

    return [
        *(_create_encoder(f"{name}.csv", _encode_table_csv, agreement, name) for name in names),
        _create_encoder(METHODS_FILE, lambda: f"{agreement.format_methods(names)}\n".encode()),
        _create_encoder(NOTES_FILE, encode_notes),
    ]


def _get_report_encoders(
    agreement: Agreement, options: FigureOptions, progress: Progress
) -> list[_Encoder]:
    plots = reporting.plot_registry.get_plots(agreement).values()
    summary = [agreement.panel.notice, agreement.summary, *agreement.findings]
    style = FigureStyle(images=options.images)
    encode_report = reporting.report.encode_agreement_report
    return [
        _create_encoder(SUMMARY_FILE, _encode_paragraphs, summary),
        _create_encoder(WORKBOOK_FILE, _encode_results_workbook, agreement),
        *(_create_plot_encoder(PLOTS_DIRECTORY, plot, style, _PLOT_FORMATS, 200) for plot in plots),
        *_get_figure_encoders([plot for plot in plots if plot.is_main], options, FIGURES_DIRECTORY),
        _create_encoder(REPORT_FILE, encode_report, agreement, progress, options.images),
    ]


def _get_figure_encoders(
    plots: Sequence["Plot"], options: FigureOptions, directory: str
) -> list[_Encoder]:
    style = FigureStyle.for_paper(options)
    captions = [f"{plot.name}: {plot.caption}" for plot in plots]
    return [
        *(_create_plot_encoder(directory, p, style, options.formats, options.dpi) for p in plots),
        _create_encoder(f"{directory}/{CAPTIONS_FILE}", _encode_paragraphs, captions),
    ]


def _create_plot_encoder(
    directory: str, plot: "Plot", style: FigureStyle, formats: Sequence[str], dpi: int
) -> _Encoder:
    names = [f"{directory}/{plot.name}.{file_format}" for file_format in formats]
    return names, partial(plot.encode, style, formats, dpi)


def _encode_results_workbook(agreement: Agreement) -> bytes:
    tables = [agreement[name] for name in TABLE_NAMES]
    tables.sort(key=lambda table: table.name.startswith("pairs"))
    sheets = {
        table.name: table.to_records() for table in tables if 0 < len(table) <= _MAX_EXCEL_ROWS
    }
    notes = [
        {"about": "methods", "note": agreement.methods},
        *_build_note_rows(agreement, TABLE_NAMES),
    ]
    return encode_workbook({**sheets, "notes": notes})


def _build_note_rows(agreement: Agreement, names: Sequence[str]) -> list[Row]:
    """Return a row for each data problem, table description and undefined value."""
    panel = agreement.panel
    notes = [("notice", panel.notice), *(("problem", error) for error in panel.problems)]
    notes += [("outline file", note) for note in panel.notes]
    for name in names:
        table = agreement[name]
        notes += [
            (name, note) for note in (table.explanation if table.rows else "", *table.remarks)
        ]
    return [{"about": subject, "note": note} for subject, note in notes if note]
