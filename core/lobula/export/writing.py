"""Exporting a data set's lesions to a directory."""

from collections import defaultdict
from collections.abc import Sequence, Sized
from functools import partial
from itertools import accumulate, chain
from os import PathLike
from pathlib import Path

from lobula.analysis import resolve_model
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.export.columns import CONTOUR_COLUMNS, FILE_COLUMNS, build_table_columns, encode_table
from lobula.export.formats import FORMATS
from lobula.export.lesion_table import build_lesion_records, get_lesion_columns, partition_dataset
from lobula.export.naming import RowGroup, group_rows
from lobula.export.stale_files import ExportIndex, get_stem
from lobula.export.summary import ExportSummary
from lobula.export.tasks import ExportOptions, export_image, export_reports, partition_report_rows
from lobula.io.manifests.rows import Dataset
from lobula.io.staging import (
    check_targets,
    create_staging_directory,
    publish_staged_files,
    remove_abandoned_stages,
    remove_files,
)
from lobula.reports.assessment import ModelName
from lobula.utils.formatting import format_count
from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["export_dataset"]


def export_dataset(
    data: Dataset | str | PathLike[str],
    output_directory: str | PathLike[str],
    formats: Sequence[str] = ("csv",),
    replace: bool = False,
    file_names: bool = False,
    table_name: str = "lesions",
    model: ModelName | None = None,
    progress: Progress = ignore_progress,
    jobs: int | None = None,
    by_lesion: bool = False,
    include_identity: bool = False,
    include_model: bool = True,
) -> ExportSummary:
    """Export the lesions of a data set. A failure or a cancellation while encoding writes nothing.

    Parameters
    ----------
    data : Dataset, str or path-like
        A data set, or a path that `lobula.datasets.loading.load_dataset` accepts.
    output_directory : str or path-like
        The destination, which is created if necessary.
    formats : sequence of str
        Any of "csv", "xlsx", "masks", "geojson", "labelme", "imagej", "nifti", "nrrd", "coco",
        "sr", "seg" and "pdf".
    replace : bool
        Overwrite existing files. Input files are never overwritten.
    file_names : bool
        Name a study's cases by their image files instead of their codes.
    table_name : str
        The stem of the file names of the tables and the COCO files.
    model : str or path-like, optional
        The model file or published model for reports. The default is the bundled one.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.
    jobs : int, optional
        The number of processes. By default it is chosen automatically.
    by_lesion : bool
        Give the tables one row for each lesion and examination instead of one for each outline.
    include_identity : bool
        Put the header's patient and dates into PDF reports. DICOM files always have them.
    include_model : bool
        Put the models' results into PDF and structured reports, after the reader's findings.

    Returns
    -------
    ExportSummary
        The files written, and the rows that failed.

    Raises
    ------
    InputError
        If `data` has no lesion, a format is unknown, or an output file cannot be written or
        exists while `replace` is False.
    """
    dataset = data if isinstance(data, Dataset) else load_dataset(data, masses_only=False)
    output_directory, formats = Path(output_directory), _validate_formats(formats)
    remove_abandoned_stages(output_directory)
    if not dataset.rows:
        raise InputError("There is no outlined lesion to export.")
    resolve_model(model)
    groups = group_rows(dataset.rows, file_names, table_name)
    tables = [table_name + FORMATS[key].suffix for key in formats if not FORMATS[key].encode]
    lesion_rows = partition_dataset(dataset) if by_lesion and tables else []
    expected_names = list(
        dict.fromkeys(_get_output_name(key, group) for key in formats for group in groups)
    )
    check_targets(
        (output_directory / name for name in tables + expected_names),
        replace,
        dataset.iter_input_files(),
    )

    report_formats = [key for key in formats if FORMATS[key].is_report]
    image_formats = [key for key in formats if FORMATS[key].encode and key not in report_formats]
    is_tabulated = bool(tables) and not by_lesion
    image_groups = groups if image_formats or is_tabulated else []
    patients = partition_report_rows(dataset, groups) if report_formats else []
    image_progress, report_progress, table_progress = _split_progress(
        progress, image_groups, patients, lesion_rows
    )

    summary, records = ExportSummary(problems=list(dataset.problems)), []
    with create_staging_directory(output_directory) as staging_directory:
        options = ExportOptions(staging_directory, image_formats, file_names, is_tabulated)
        for part, cells in map_parallel(
            partial(export_image, options), image_groups, image_progress, jobs
        ):
            summary.add_part(part)
            summary.lesions += part.lesions
            records += cells
        options = ExportOptions(
            staging_directory,
            report_formats,
            file_names,
            False,
            model,
            include_model,
            include_identity,
        )
        for part in map_parallel(partial(export_reports, options), patients, report_progress, jobs):
            summary.add_part(part)
            summary.lesions += 0 if image_groups else part.lesions
        for key in formats:
            _merge_staged_files(staging_directory, key, groups, summary)
        columns = build_table_columns(dataset.rows, FILE_COLUMNS, CONTOUR_COLUMNS)
        if lesion_rows:
            columns = get_lesion_columns(with_model=False)
            task = partial(build_lesion_records, with_model=False, file_names=file_names)
            records = list(
                chain.from_iterable(map_parallel(task, lesion_rows, table_progress, jobs))
            )
            errors = [cells["error"] for cells in records if cells.get("error")]
            summary.lesions = len(records) - len(errors)
            summary.problems += [] if image_groups or patients else errors
        # Each pass loads the rows, and so repeats their messages.
        summary.problems = list(dict.fromkeys(summary.problems))
        summary.notes = list(dict.fromkeys(summary.notes))
        for name in tables:
            (staging_directory / name).write_bytes(
                encode_table(records, columns, Path(name).suffix)
            )
        summary.files[:0] = tables
        check_targets(
            (output_directory / name for name in summary.files), replace, dataset.iter_input_files()
        )
        progress(len(groups), len(groups))
        publish_staged_files(staging_directory, output_directory, summary.files, replace)
    index = ExportIndex(output_directory, (dataset.name, table_name), formats)
    stale = index.find_stale_files(summary.files, {g.stem for g in groups}) if replace else []
    index.record_files(
        [*summary.files, *_remove_stale_files(output_directory, stale, dataset, summary)]
    )
    _report_non_dicom_images(summary, len(groups))
    return summary


def _split_progress(progress: Progress, *passes: Sized) -> list[Progress]:
    """Return a callback for each of `passes`, which together count through all their tasks."""
    *offsets, total = accumulate(map(len, passes), initial=0)

    def report_progress(offset: int, completed: int, _: int) -> None:
        progress(offset + completed, total)

    return [partial(report_progress, offset) for offset in offsets]


def _get_output_name(key: str, group: RowGroup) -> str:
    stem = group.collection_stem if FORMATS[key].merge else group.stem
    return f"{key}/{stem}{FORMATS[key].suffix}"


def _merge_staged_files(
    staging_directory: Path, key: str, groups: Sequence[RowGroup], summary: ExportSummary
) -> None:
    """Replace the staged file of each image with the merged files, if the format `key` merges."""
    if (merge := FORMATS[key].merge) is None:
        return
    staged_names, parts = set(summary.files), defaultdict(list)
    for group in groups:
        if (name := f"{key}/{group.stem}{FORMATS[key].suffix}") in staged_names:
            parts[_get_output_name(key, group)].append((staging_directory / name).read_bytes())
    for name, contents in parts.items():
        (staging_directory / name).write_bytes(merge(contents))
    summary.files = [*(name for name in summary.files if not name.startswith(f"{key}/")), *parts]


def _remove_stale_files(
    directory: Path, stale: Sequence[str], dataset: Dataset, summary: ExportSummary
) -> list[str]:
    """Delete `stale` and return the exceptions: possibly the last copies of unreadable work."""
    retained = [n for n in stale if dataset.problems or get_stem(n) in summary.failed_stems]
    paths = [directory / name for name in set(stale).difference(retained)]
    if removed_count := remove_files(paths, dataset.iter_input_files()):
        summary.notes.append(
            f"Removed {format_count(removed_count, 'outdated file')} of the earlier export."
        )
    summary.problems += [
        f"{name} is from the earlier export and may be outdated. It stays until the problems "
        "above are resolved."
        for name in retained
    ]
    return retained


def _validate_formats(formats: Sequence[str]) -> list[str]:
    unknown = [key for key in formats if key not in FORMATS]
    if unknown or not formats:
        message_prefix = f"There is no format {unknown[0]!r}. " if unknown else ""
        raise InputError(f"{message_prefix}Choose from: {', '.join(FORMATS)}.")
    return list(dict.fromkeys(formats))


def _report_non_dicom_images(summary: ExportSummary, group_count: int) -> None:
    if summary.non_dicom_count == group_count:
        summary.problems.append("No DICOM export was made: none of the images is DICOM.")
    elif summary.non_dicom_count:
        summary.notes.append(
            f"No DICOM export for {format_count(summary.non_dicom_count, 'plain picture')}."
        )
