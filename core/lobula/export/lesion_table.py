"""The table with one row for each lesion and examination."""

from collections.abc import Sequence
from datetime import date

from lobula.analysis import resolve_model
from lobula.datasets.views import (
    LoadedLesions,
    get_round,
    load_dataset_lesions,
    partition_by_lesion,
)
from lobula.errors import InputError
from lobula.export.columns import (
    IDENTITY_COLUMNS,
    LABEL_COLUMNS,
    MODEL_COLUMNS,
    OUTCOME_COLUMNS,
    READING_COLUMNS,
    Column,
    Columns,
)
from lobula.export.records import Cells, build_findings_cells, build_result_cells
from lobula.io.manifests.reading_rows import normalize_reading_rows
from lobula.io.manifests.rows import Dataset, Row
from lobula.lesions.calipers import list_lesion_calipers, measure_depth
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from lobula.lesions.grouping import Lesion
from lobula.models.results import Result
from lobula.reports.assessment import ModelName, assess_lesion

# Paths start at the lesion, its dimensions or its change since the prior.
_LESION_COLUMNS: Columns = {
    "exam_date": Column(
        "The date of the examination.", path="lesion.exam_date", convert=date.isoformat
    ),
    "modality": Column(IDENTITY_COLUMNS["modality"].description, path="lesion.modality"),
    "view_count": Column(
        "The number of images that it is outlined on.", path="lesion.key_views", convert=len
    ),
    "length_mm": Column("The longest diameter in any view.", "mm", "dimensions.length_mm"),
    "width_mm": Column("The longest diameter in the orthogonal view.", "mm", "dimensions.width_mm"),
    "height_mm": Column("The diameter perpendicular to the length.", "mm", "dimensions.height_mm"),
    "volume_mm3": Column("π/6 × length × width × height.", "mm³", "dimensions.volume_mm3"),
    "prior_exam_date": Column(
        "The date of the prior.", path="lesion.prior.exam_date", convert=date.isoformat
    ),
    "interval_days": Column("The time since the prior.", "days", "change.interval_days"),
    "length_change_mm": Column(
        "The change in length since the prior.", "mm", "change.length_change_mm"
    ),
    "length_change_percent": Column(
        "That change, relative to the prior's length.", "%", "change.length_change_percent"
    ),
    "volume_change_percent": Column(
        "The relative change in volume.", "%", "change.volume_change_percent"
    ),
    "depth_from_skin_mm": Column(
        "The reader's shortest depth caliper.", "mm", "lesion", measure_depth
    ),
    "calipers": Column(
        "The reader's calipers on its views.",
        path="lesion",
        convert=lambda lesion: tuple(
            f"{label}: {length}" for label, length in list_lesion_calipers(lesion)
        ),
    ),
}
_PROBABILITY_HEADINGS = (
    "malignancy_probability",
    "malignancy_wording",
    "malignancy_model",
    "cautions",
    "prevalence_note",
    "declined",
)


def get_lesion_columns(with_model: bool) -> dict[str, Column]:
    """Return the columns of the records of `build_lesion_records`, by key."""
    return {
        **{name: LABEL_COLUMNS[name] for name in ("patient", "lesion")},
        **{name: IDENTITY_COLUMNS[name] for name in ("reader", "round")},
        "images": Column("The images that it is outlined on."),
        **_LESION_COLUMNS,
        **{name: MODEL_COLUMNS[name] for name in _PROBABILITY_HEADINGS if with_model},
        **OUTCOME_COLUMNS,
        **{name: LABEL_COLUMNS[name] for name in ("pathology", "shape", "category")},
        **{name: column for name, column in READING_COLUMNS.items() if column.source == "findings"},
    }


def partition_dataset(dataset: Dataset) -> list[list[Row]]:
    """Return the rows for each call of `build_lesion_records`.

    Raise InputError if a date is invalid or ambiguous, since dates decide which views are pooled.
    """
    if date_error := next((row.date_error for row in dataset.rows if row.date_error), None):
        raise InputError(date_error)
    is_study = any(row.stored for row in dataset.rows)
    rows = dataset.get_all_rows() if is_study else normalize_reading_rows(dataset.rows)
    return partition_by_lesion(rows)


def build_lesion_records(
    rows: Sequence[Row], with_model: bool, model: ModelName | None = None, file_names: bool = True
) -> list[Cells]:
    """Return a record for each lesion of `rows`, and for each row that cannot be loaded."""
    loaded = load_dataset_lesions(rows)
    records = []
    for lesion in loaded.lesions:
        lesion_rows = [loaded.rows[view] for view in lesion.views]
        if all(row.is_related for row in lesion_rows):
            continue
        cells = _build_identity_cells(lesion_rows, file_names) | _build_lesion_cells(lesion, loaded)
        if with_model:
            assessment = assess_lesion(lesion, resolve_model(model))
            result = next(iter(assessment.results.values()))
            cells |= build_result_cells(Result(malignancy=assessment.malignancy))
            cells |= {
                "declined": assessment.declined,
                "skip_reason": None if assessment.malignancy else result.skip_reason,
            }
        records.append(cells)
    for row, message in loaded.failures:
        cells = _build_identity_cells([row], file_names)
        exam_date = row.exam_date and row.exam_date.isoformat()
        error = message.replace(row.name, cells["images"][0]) if row.name else message
        records.append(cells | {"exam_date": exam_date, "error": error})
    return records


def _build_identity_cells(rows: Sequence[Row], file_names: bool) -> Cells:
    names = (row.stored.code if row.stored and not file_names else row.name for row in rows)
    diagnoses = {LABEL_COLUMNS["pathology"].get_cell(row) for row in rows} - {None}
    return {
        "patient": rows[0].patient,
        "lesion": rows[0].lesion,
        "reader": rows[0].reader,
        "round": get_round(rows[0]),
        "images": tuple(dict.fromkeys(names)),
        "pathology": diagnoses.pop() if len(diagnoses) == 1 else None,
    }


def _build_lesion_cells(lesion: Lesion, loaded: LoadedLesions) -> Cells:
    sources = {
        "lesion": lesion,
        "dimensions": measure_lesion(lesion),
        "change": compare_with_prior(lesion),
    }
    cells: Cells = {
        name: column.get_cell(sources[column.source])
        for name, column in _LESION_COLUMNS.items()
        if sources[column.source]
    }
    findings = lesion.findings
    cells |= build_findings_cells(findings) | {
        "shape": findings.shape,
        "category": findings.category,
    }
    return cells | {"warnings": _collect_warnings(lesion, loaded)}


def _collect_warnings(lesion: Lesion, loaded: LoadedLesions) -> tuple[str, ...]:
    warnings = [warning for view in lesion.views for warning in loaded.warnings[view]]
    if lesion.conflicts:
        warnings.append(f"Its views were given different values of: {', '.join(lesion.conflicts)}.")
    if not all(view.size and view.size.mm_per_pixel for view in lesion.views):
        warnings.append("An outline has no size in millimetres, so the dimensions leave it out.")
    first_row = loaded.rows[lesion.views[0]]
    if any(row.lesion == first_row.lesion for row, _ in loaded.failures):
        warnings.append("A view or a prior of this lesion could not be loaded, and is left out.")
    if len({loaded.rows[view].malignant for view in lesion.views} - {None}) > 1:
        warnings.append("Its rows say both benign and malignant, so it has no pathology.")
    return tuple(dict.fromkeys(warnings))
