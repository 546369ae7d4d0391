"""Writing CSV and xlsx tables in which text is never interpreted as a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from lobula.errors import InputError
from lobula.io import tables
from lobula.io.atomic import write_atomically

Record = Mapping[str, object]
Cell = str | int | float | bool | None

TABLE_SUFFIXES = (".csv", ".xlsx")

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d*[.,]?\d+([eE][+-]?\d+)?)?")
# Neither XML nor a spreadsheet can hold these.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_table(
    path: str | PathLike[str],
    rows: Iterable[Record],
    columns: Sequence[str] | None = None,
    replace: bool = True,
) -> None:
    """Write CSV or xlsx, by suffix. `columns` defaults to every key, in the order first seen."""
    if get_table_suffix(path) == ".xlsx":
        data = encode_workbook({"Table": rows}, columns)
    else:
        data = encode_csv(rows, columns)
    write_atomically(path, data, replace)


def get_table_suffix(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise InputError.for_file(path, "a table's name must end in .csv or .xlsx.")
    return suffix


def encode_csv(rows: Iterable[Record], columns: Sequence[str] | None = None) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        map(_escape_csv_formula, line) for line in _iter_cell_rows(rows, columns)
    )
    content = text.getvalue()
    # Excel needs a byte-order mark to read accents; plain ASCII reads everywhere without one.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def encode_workbook(
    sheets: Mapping[str, Iterable[Record]], columns: Sequence[str] | None = None
) -> bytes:
    """Encode `sheets` as xlsx. `columns` applies to the first sheet only."""
    return tables.workbooks.encode_sheets(
        (title, _iter_cell_rows(rows, None if index else columns))
        for index, (title, rows) in enumerate(sheets.items())
    )


def _iter_cell_rows(rows: Iterable[Record], columns: Sequence[str] | None) -> Iterable[list[Cell]]:
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
    yield [_convert_cell(name) for name in columns]
    for row in rows:
        yield [_convert_cell(row.get(name)) for name in columns]


def _convert_cell(value: object) -> Cell:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, tuple):
        value = " | ".join(map(str, value))
    return _UNWRITABLE.sub("\ufffd", str(value)) or None


def _escape_csv_formula(cell: Cell) -> Cell:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
