"""Saving of one table, one plot, the report, or all agreement results."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMainWindow, QWidget

import lobula
from lobula.agreement import reporting
from lobula.agreement.consensus import ConsensusMethod
from lobula.agreement.consensus_dataset import build_consensus_dataset
from lobula.agreement.export import export_agreement
from lobula.agreement.figure_options import FigureOptions, FigureStyle
from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.io.names import sanitize_file_name
from lobula.io.tables.table_writer import encode_csv, encode_workbook
from lobula.utils.progress import Progress
from lobula_app.dialogs.agreement.figure_dialog import FigureDialog
from lobula_app.dialogs.agreement.loader import AgreementLoader
from lobula_app.dialogs.common import get_documents_directory
from lobula_app.dialogs.export_settings import get_export_setting, set_export_setting
from lobula_app.widgets.tasks import run_with_progress

if TYPE_CHECKING:
    from lobula.agreement.reporting.plot_registry import Plot
    from lobula.agreement.tables.table import Table

Encode = Callable[[str, Progress], bytes]  # takes the file's suffix, without its dot

_DIRECTORY_SETTING_KEY = "agreement"
_MESSAGE_DURATION_MS = 8000


def save_table(parent: QWidget, table: "Table") -> None:
    def encode(suffix: str, _: Progress) -> bytes:
        records = table.to_records()
        return encode_csv(records) if suffix == "csv" else encode_workbook({table.name: records})

    _prompt_and_save(parent, table.name, {"xlsx": "Excel workbook", "csv": "CSV"}, encode)


def save_plot(parent: QWidget, plot: "Plot") -> None:
    def prompt_for_path(options: FigureOptions) -> None:
        def encode(suffix: str, _: Progress) -> bytes:
            return plot.encode(FigureStyle.for_paper(options), [suffix], options.dpi)[0]

        (suffix,) = options.formats
        _prompt_and_save(window, plot.name, {suffix: suffix.upper()}, encode)

    window = parent.window()
    FigureDialog(window, prompt_for_path, plot.caption).open()


def save_report(parent: QWidget, loader: AgreementLoader, images: bool) -> None:
    def encode(_: str, progress: Progress) -> bytes:
        return reporting.report.encode_agreement_report(
            loader.wait_for_completion(progress), progress, images
        )

    _prompt_and_save(parent, _get_default_name(loader), {"pdf": "PDF"}, encode)


def export_all_results(parent: QWidget, loader: AgreementLoader) -> None:
    """Export all results into a new directory, so that no file is replaced."""

    FigureDialog(parent, partial(_prompt_and_export, parent, loader)).open()


def export_consensus_masks(
    parent: QWidget, loader: AgreementLoader, method: ConsensusMethod
) -> None:
    def export_masks(output_directory: Path, progress: Progress) -> None:
        assert agreement
        dataset = build_consensus_dataset(agreement, method, progress)
        summary = lobula.export.writing.export_dataset(
            dataset, output_directory, ["masks", "csv"], table_name=method, progress=progress
        )
        if problems := [p for p in summary.problems if p not in agreement.panel.problems]:
            raise InputError(f"{summary}, in {output_directory}. {problems[0]}")

    agreement = loader.agreement
    _prompt_for_directory(parent, f"{_get_default_name(loader)} {method}", export_masks)


def _prompt_and_export(parent: QWidget, loader: AgreementLoader, options: FigureOptions) -> None:
    def export_results(output_directory: Path, progress: Progress) -> None:
        agreement = loader.wait_for_completion(progress)
        export_agreement(agreement, output_directory, progress=progress, figures=options)

    _prompt_for_directory(parent, _get_default_name(loader), export_results)


def _prompt_for_directory(
    parent: QWidget, name: str, write: Callable[[Path, Progress], None]
) -> None:
    """Ask for a parent directory, and `write` into a new directory in it."""

    def write_new_directory(parent_directory: str, progress: Progress) -> Path:
        names = (f"{name} {number}".removesuffix(" 1") for number in count(1))
        output_directory = next(
            path for text in names if not (path := Path(parent_directory, text)).exists()
        )
        write(output_directory, progress)
        return output_directory

    title = "Where shall the folder of results go?"
    file_dialog = _create_file_dialog(parent, title, "", write_new_directory)
    file_dialog.setFileMode(QFileDialog.FileMode.Directory)
    file_dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    file_dialog.open()


def _get_default_name(loader: AgreementLoader) -> str:
    return f"{sanitize_file_name(loader.study.settings.title or 'Study')} agreement"


def _prompt_and_save(
    parent: QWidget, name: str, format_titles: Mapping[str, str], encode: Encode
) -> None:
    def write_file(selection: str, progress: Progress) -> Path:
        path = Path(selection)
        if (suffix := path.suffix[1:].lower()) not in format_titles:
            raise InputError.for_file(path, f"the name must end in .{' or .'.join(format_titles)}.")
        write_atomically(path, encode(suffix, progress))
        return path

    suffixes = {f"{title} (*.{suffix})": suffix for suffix, title in format_titles.items()}
    file_dialog = _create_file_dialog(
        parent, "Save as", f"{name}.{next(iter(format_titles))}", write_file
    )
    file_dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    file_dialog.setNameFilters(list(suffixes))
    file_dialog.setDefaultSuffix(next(iter(format_titles)))
    file_dialog.filterSelected.connect(
        lambda selection: file_dialog.setDefaultSuffix(suffixes[selection])
    )
    file_dialog.open()


def _create_file_dialog(
    parent: QWidget, title: str, name: str, save_function: Callable[[str, Progress], Path]
) -> QFileDialog:
    window = parent.window()  # The table or plot itself may be replaced in the meantime.

    def start_saving(selection: str) -> None:
        run_with_progress(
            window,
            "Finishing the results and saving them",
            partial(save_function, selection),
            on_saved,
        )

    def on_saved(path: Path) -> None:
        set_export_setting(_DIRECTORY_SETTING_KEY, str(path.parent))
        if isinstance(window, QMainWindow):
            window.statusBar().showMessage(f"Saved {path}", _MESSAGE_DURATION_MS)

    file_dialog = QFileDialog(
        window,
        title,
        str(Path(get_export_setting(_DIRECTORY_SETTING_KEY, str(get_documents_directory())), name)),
    )
    file_dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    file_dialog.fileSelected.connect(start_saving)
    return file_dialog
