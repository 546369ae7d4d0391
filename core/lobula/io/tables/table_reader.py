"""Reading CSV and xlsx tables, tolerating any separator, title rows and empty rows."""

import csv
import datetime
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lobula.errors import InputError
from lobula.io import tables
from lobula.io.input_files import check_unpacked_size, read_first_bytes, translate_read_errors

_SEPARATORS = ",;\t|"
_MAX_HEADER_ROW = 100
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MISSING_VALUES = {"", "na", "n_a", "nan", "none", "null", "unknown", "not_available"}

Grid = Iterator[list[str]]


@dataclass(frozen=True)
class TableRow:
    """One row, numbered as in a spreadsheet. `cells` are keyed by heading."""

    number: int
    cells: dict[str, str]
    error: str = ""


def normalize_heading(heading: str) -> str:
    """Return `heading` in the form used for comparison: "MM per pixel" is "mm_per_pixel"."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def is_missing_value(cell: str) -> bool:
    """Return whether `cell` is empty or a missing-value marker, such as "NA" or "-"."""
    return normalize_heading(cell) in _MISSING_VALUES


def parse_number(cell: str) -> float | None:
    """Parse a quantity from 0 to below 1,000, where a comma can only be the decimal mark."""
    is_number = re.fullmatch(r"\+?\d*[.,]?\d+(e[+-]?\d+)?", cell, re.I)
    return float(cell.replace(",", ".")) if is_number else None


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, Sequence[str]] | None = None,
) -> list[TableRow]:
    """The rows below the first one that holds all `required` headings.

    Required and `optional` headings are returned in the spelling given here; others as written.
    Where a heading is absent, the first of its `synonyms` that is present is renamed to it.
    """
    spelling = {normalize_heading(name): name for name in (*required, *optional)}
    best_match: list[str] = []
    tables: list[tuple[str, set[str], list[TableRow]]] = []
    with translate_read_errors(path, "table"):
        for sheet, separator, grid in _iter_candidate_grids(path):
            rows = enumerate(grid, 1)
            for _, cells in islice(rows, _MAX_HEADER_ROW):
                headings = [spelling.get(normalize_heading(cell), cell) for cell in cells]
                if set(required) <= set(headings):
                    headings = _rename_synonyms(headings, synonyms or {})
                    if separator:
                        body = _check_closed_quotes(path, rows, separator, cells)
                        return list(_iter_table_rows(path, headings, cells, body))
                    matched_headings = set(spelling.values()).intersection(headings)
                    tables.append(
                        (
                            sheet,
                            matched_headings,
                            list(_iter_table_rows(path, headings, cells, rows)),
                        )
                    )
                    break
                present = [name for name in required if name in headings]
                best_match = max(best_match, present, key=len)
    if tables:
        return _select_table(path, tables)
    missing = " and ".join(f"'{name}'" for name in required if name not in best_match)
    raise InputError.for_file(path, f"the header row has no column named {missing}.")


def _rename_synonyms(headings: list[str], synonyms: Mapping[str, Sequence[str]]) -> list[str]:
    """Compare without separators, so that "PatientID" equals "Patient ID"."""
    keys = [normalize_heading(heading).replace("_", "") for heading in headings]
    for name, alternatives in synonyms.items():
        candidates = (normalize_heading(text).replace("_", "") for text in (name, *alternatives))
        if name not in headings and (match := next((c for c in candidates if c in keys), None)):
            headings = [name if k == match else old for k, old in zip(keys, headings, strict=True)]
    return headings


def _select_table(path: Path, tables: list[tuple[str, set[str], list[TableRow]]]) -> list[TableRow]:
    """Return the rows of the only data sheet. A legend sheet may match one heading, not two."""
    filled = [table for table in tables if table[2]] or tables[:1]
    best = [table for table in filled if len(table[1]) > 1] or filled[:1]
    if len(best) > 1:
        reason = f"the sheets '{best[0][0]}' and '{best[1][0]}' both hold such a table."
        raise InputError.for_file(path, f"{reason} Put all rows on one sheet, or hide the others.")
    return best[0][2]


def _check_closed_quotes(
    path: Path, rows: Iterable[tuple[int, list[str]]], separator: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield `rows`, raising if an unclosed quotation mark has absorbed later rows."""
    for number, cells in rows:
        later_lines = (line for cell in cells for line in cell.splitlines()[1:])
        if any(_is_table_row(line, separator, len(header)) for line in later_lines):
            reason = f"a quotation mark in row {number} is not closed, and takes in the next row."
            raise InputError.for_file(path, reason)
        yield number, cells


def _is_table_row(line: str, separator: str, width: int) -> bool:
    """Return whether `line` is a row, not prose with spaces after commas and no file name."""
    is_prose = f"{separator} " in line and not re.search(r"\w\.[a-z]{3}", line, re.I)
    return line.count(separator) >= width - 1 and not is_prose


def _iter_table_rows(
    path: Path, headings: list[str], header_cells: list[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[TableRow]:
    for heading in filter(None, headings):
        if headings.count(heading) > 1:
            raise InputError.for_file(path, f"two columns are named '{heading}'. Rename one.")
    header = [normalize_heading(cell) for cell in header_cells]
    for number, cells in rows:
        if not any(cells) or [normalize_heading(cell) for cell in cells] == header:
            continue
        padded = cells + [""] * (len(headings) - len(cells))
        cells_by_heading = {
            name: cell for name, cell in zip(headings, padded, strict=False) if name
        }
        overflows = any(cells[len(headings) :])
        error = "it has more cells than the header. Put quotes around values with a separator."
        yield TableRow(number, cells_by_heading, error if overflows else "")


def _iter_candidate_grids(path: Path) -> Iterator[tuple[str, str, Grid]]:
    """Yield (title, separator, grid) for each sheet, or for each candidate CSV separator."""
    header_bytes = read_first_bytes(path)
    check_unpacked_size(path, path.stat().st_size)
    if header_bytes.startswith(_OLE_SIGNATURE):
        raise InputError.for_file(path, "this is an old or encrypted workbook. Save it as .xlsx.")
    if header_bytes.startswith(b"PK\3\4"):
        yield from ((title, "", grid) for title, grid in tables.workbooks.iter_sheets(path))
        return
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        reason = 'this is not UTF-8 text. In Excel, save it as "CSV UTF-8" or as .xlsx.'
        raise InputError.for_file(path, reason) from error
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        yield "", separator, ([format_cell(cell) for cell in row] for row in rows)


def format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value).strip().strip("\u200b\ufeff")
