"""Building the cells of a lesion's table row from the definitions in `columns`."""

from typing import Any

from lobula.annotations.readings import Findings
from lobula.export.columns import ALL_COLUMNS, Source, get_passthrough_heading
from lobula.io.manifests.rows import Row
from lobula.io.views import View
from lobula.models.results import Explanation, Result

Cells = dict[str, Any]


def build_row_cells(row: Row) -> Cells:
    """Return the cells that are known without opening a file."""
    cells = {get_passthrough_heading(heading): cell for heading, cell in row.extra.items()}
    cells |= _build_cells("row", row)
    return cells | build_findings_cells(row.stored.findings) if row.stored else cells


def build_findings_cells(findings: Findings) -> Cells:
    return _build_cells("findings", findings)


def build_view_cells(view: View) -> Cells:
    """Return the cells that need the image. Its code, number and modality override the row's."""
    return _build_cells("view", view) | {
        "case_code": view.code,
        "lesion_number": view.number,
        "modality": view.image.modality,
        "area_px": view.size and view.outline.area,
    }


def build_result_cells(result: Result) -> Cells:
    return {**result.features, **_build_cells("result", result)}


def build_explanation_cells(explanation: Explanation) -> Cells:
    return _build_cells("explanation", explanation)


def _build_cells(source: Source, value: object) -> Cells:
    """Return the non-empty cells of the columns that are read from `source`, which is `value`."""
    return {
        name: cell
        for name, column in ALL_COLUMNS.items()
        if column.source == source and (cell := column.get_cell(value)) is not None
    }
