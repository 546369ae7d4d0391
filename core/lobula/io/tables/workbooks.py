"""Encoding and decoding xlsx workbooks. Loaded on first use, because openpyxl imports slowly."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter, range_boundaries

from lobula.io.input_files import check_unpacked_size
from lobula.io.tables.table_reader import format_cell

_MERGED_RANGE = re.compile(rb"""mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
SparseRows = dict[int, dict[int, str]]  # non-empty cells by row and column number, from 1


def encode_sheets(sheets: Iterable[tuple[str, Iterable[Sequence[object]]]]) -> bytes:
    """Encode (title, rows) pairs as xlsx. Each sheet's first row holds its headings."""

    def make_text_cell(text: str, heading: bool = False) -> object:
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # Otherwise "=1+1" would be stored as a formula.
        if heading:
            cell.font = Font(bold=True)
        return cell

    workbook = Workbook(write_only=True)
    for title, rows in sheets:
        sheet = workbook.create_sheet(re.sub(r"[\\/*?:\[\]]", "_", title)[:31])
        sheet.freeze_panes = "A2"
        lines = iter(rows)
        headings = [str(heading) for heading in next(lines)]
        for number, heading in enumerate(headings, 1):
            sheet.column_dimensions[get_column_letter(number)].width = max(12, len(heading) + 3)
        sheet.append([make_text_cell(heading, heading=True) for heading in headings])
        for line in lines:
            sheet.append([make_text_cell(cell) if isinstance(cell, str) else cell for cell in line])
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def iter_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the title and the rows of each visible sheet, with every cell as text."""
    content = io.BytesIO(path.read_bytes())
    archive = zipfile.ZipFile(content)
    check_unpacked_size(path, sum(entry.file_size for entry in archive.infolist()))
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions it drops.
        workbook = load_workbook(content, read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs record the wrong size.
            rows: SparseRows = {}
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                texts = (
                    (n, format_cell(value)) for n, value in enumerate(row, 1) if value is not None
                )
                if row and (cells := {column: text for column, text in texts if text}):
                    rows[number] = cells
            # openpyxl reports merged ranges only in a mode that allocates each of their cells.
            for reference in _MERGED_RANGE.findall(archive.read(sheet._worksheet_path)):
                _fill_down(rows, reference.decode())
            yield sheet.title, _expand_rows(rows)


def _fill_down(rows: SparseRows, merged_range: str) -> None:
    """Copy a vertically merged cell into each non-empty row that it spans."""
    column, first_row, _, last_row = range_boundaries(merged_range)
    if column and first_row and last_row and (text := rows.get(first_row, {}).get(column)):
        numbers = range(first_row + 1, last_row + 1)
        for number in min(numbers, rows, key=len):
            if number in numbers and number in rows:
                rows[number][column] = text


def _expand_rows(rows: SparseRows) -> Iterator[list[str]]:
    """Yield rows of equal width, without the columns that are empty throughout.

    Cells cannot shift in a sheet, so one without a heading is only a remark.
    """
    columns = sorted({column for cells in rows.values() for column in cells})
    for number in range(1, max(rows, default=0) + 1):
        yield [rows[number].get(column, "") for column in columns] if number in rows else []
