"""The units of an export that run in parallel: one image's files, or one patient's reports."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lobula import reports
from lobula.analysis import resolve_model
from lobula.datasets.views import (
    get_image_key,
    load_dataset_lesions,
    load_row_views,
    partition_by_patient,
)
from lobula.errors import USER_ERRORS, InputError
from lobula.export.formats import FORMATS, LesionBundle
from lobula.export.naming import RowGroup
from lobula.export.records import Cells, build_row_cells, build_view_cells
from lobula.export.summary import ExportSummary
from lobula.geometry.measure import measure
from lobula.geometry.outline import OutlineError
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.views import View
from lobula.lesions.examinations import get_examination_key
from lobula.lesions.grouping import get_reader_key, group_frames, partition_by_examination
from lobula.reports.assessment import ModelName

_INCOMPLETE_WARNING = "This report may be incomplete: an image of this patient could not be loaded."


@dataclass(frozen=True)
class ExportOptions:
    staging_directory: Path
    formats: Sequence[str]
    file_names: bool
    is_tabulated: bool = False
    model: ModelName | None = None
    include_model: bool = True
    include_identity: bool = False


@dataclass(frozen=True)
class PatientRows:
    """One reader's rows of one patient, with the file stem and the code of each image."""

    rows: Sequence[Row]
    names: Mapping[Hashable, tuple[str, str]]  # by image key; related rows have none
    other_calipers: Mapping[Hashable, Sequence[str]]


def partition_report_rows(dataset: Dataset, groups: Sequence[RowGroup]) -> list[PatientRows]:
    names = {id(row): (group.stem, group.case) for group in groups for row in group.rows}
    parts = []
    for rows in partition_by_patient(dataset.get_all_rows()):
        keys = {_get_caliper_key(row.stored) for row in rows if row.stored}
        parts.append(
            PatientRows(
                rows,
                {get_image_key(row): names[id(row)] for row in rows if not row.is_related},
                {key: dataset.other_calipers[key] for key in keys if key in dataset.other_calipers},
            )
        )
    return [part for part in parts if part.names]


def export_reports(options: ExportOptions, patient: PatientRows) -> ExportSummary:
    """Write the report of each examination, named after its first selected image."""

    def get_names(row: Row) -> tuple[str, str]:
        return patient.names.get(get_image_key(row)) or (_get_display_name(row, options), "")

    summary = ExportSummary()
    loaded = load_dataset_lesions(patient.rows, lambda row: get_names(row)[1])
    for row, message in loaded.failures:
        summary.problems.append(f"{get_names(row)[0]}: {_format_row_error(row, message, options)}")
    for lesions in partition_by_examination(loaded.lesions):
        views = [view for lesion in lesions for view in lesion.views]
        stems = {
            view: get_names(loaded.rows[view])[0]
            for view in views
            if not loaded.rows[view].is_related
        }
        if not stems:
            continue
        summary.lesions += len(lesions)
        summary.notes += [
            f"{stem}: {note}" for view, stem in stems.items() for note in loaded.warnings[view]
        ]
        caliper_keys = dict.fromkeys(map(_get_caliper_key, views))
        report = reports.examination.ExaminationReport(
            lesions,
            include_identity=options.include_identity,
            other_calipers=[
                text for key in caliper_keys for text in patient.other_calipers.get(key, ())
            ],
            warnings=[_INCOMPLETE_WARNING] if loaded.failures else [],
        )
        if options.include_model:
            report = report.with_assessments(resolve_model(options.model))
        if any(FORMATS[key].needs_dicom for key in options.formats):
            summary.non_dicom_stems |= {
                stem for view, stem in stems.items() if not view.image.is_dicom
            }
        _write_files(
            options, LesionBundle(next(iter(stems.values())), views, report=report), summary
        )
    if summary.problems:
        summary.failed_stems |= {stem for stem, _ in patient.names.values()}
    return summary


def _get_caliper_key(view: View) -> Hashable:
    return get_examination_key(view.case), get_reader_key(view)


def export_image(options: ExportOptions, group: RowGroup) -> tuple[ExportSummary, list[Cells]]:
    summary = ExportSummary()
    lesions: list[View] = []
    records: list[Cells] = []
    for row in group.rows:
        cells = build_row_cells(row) | {
            "image": _get_display_name(row, options),
            "case_code": group.case,
        }
        try:
            row_lesions, notes = load_row_views(row, len(lesions) + 1, group.case)
        except USER_ERRORS as error:
            reason = _format_row_error(row, error, options)
            summary.problems.append(f"{group.stem}: {reason}")
            records.append(cells | {"error": reason})
            continue
        lesions += row_lesions
        summary.notes += [f"{group.stem}: {note}" for note in notes]
        records += [
            cells | _build_measurement_cells(lesion, group, notes)
            for lesion in row_lesions
            if options.is_tabulated
        ]
    if lesions:
        summary.lesions = len(group_frames(lesions))
        lesions.sort(key=lambda lesion: lesion.image.frame)
        image_name = _get_display_name(group.rows[0], options)
        _write_files(options, LesionBundle(group.stem, lesions, image_name), summary)
    if summary.problems:
        summary.failed_stems.add(group.stem)
    return summary, records if options.is_tabulated else []


def _get_display_name(row: Row, options: ExportOptions) -> str:
    return row.stored.code if row.stored and not options.file_names else row.name


def _format_row_error(row: Row, error: Exception | str, options: ExportOptions) -> str:
    """Return the message of `error`, with the file name replaced if names are withheld."""
    return str(error).replace(row.name, _get_display_name(row, options)) if row.name else str(error)


def _build_measurement_cells(lesion: View, group: RowGroup, notes: tuple[str, ...]) -> Cells:
    cells = build_view_cells(lesion) | {"file_stem": group.stem, "warnings": notes}
    try:
        return cells | dict(measure(lesion.outline, lesion.image.pixel_aspect).features)
    except OutlineError as error:
        return cells | {"warnings": (*notes, str(error))}


def _write_files(options: ExportOptions, bundle: LesionBundle, summary: ExportSummary) -> None:
    for key in options.formats:
        export_format = FORMATS[key]
        if export_format.needs_dicom and not any(view.image.is_dicom for view in bundle.lesions):
            summary.non_dicom_stems.add(bundle.stem)
        elif export_format.encode:
            (options.staging_directory / key).mkdir(exist_ok=True)
            try:
                for name, content in export_format.encode(bundle):
                    (options.staging_directory / key / name).write_bytes(content)
                    summary.files.append(f"{key}/{name}")
            except InputError as error:
                summary.problems.append(f"{bundle.stem}: {error}")
