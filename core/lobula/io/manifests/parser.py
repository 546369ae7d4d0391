"""Parsing a manifest: a user's table of images and outlines."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lobula.errors import InputError
from lobula.geometry.spacing import MAX_MM_PER_PIXEL, MIN_MM_PER_PIXEL, is_plausible_spacing
from lobula.io.age import MAX_AGE, MIN_AGE, is_plausible_age
from lobula.io.image import ROTATIONS
from lobula.io.manifests.findings import find_cell
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.tables.dates import DateColumn
from lobula.io.tables.table_reader import (
    TableRow,
    is_missing_value,
    normalize_heading,
    parse_number,
    read_table,
)
from lobula.lexicon import CATEGORIES, MODALITIES, SHAPES, Modality

T = TypeVar("T")

_FILE_COLUMNS = ("image", "outline")
_OPTIONAL_COLUMNS = (
    *("modality", "mm_per_pixel", "frame", "patient", "lesion", "reader"),
    *("pathology", "shape", "split", "fold", "scanner", "category", "age", "rotation"),
)
# These pass through like any other column, but with a normalized heading.
_READING_COLUMNS = ("round", "probability", "answer")
_DATE_HEADINGS = ("exam date", "examination date", "date of examination", "study date", "scan date")
_VIEW_HEADINGS = ("view", "view position", "plane")
_MODALITIES: dict[str, Modality] = {name: name for name in MODALITIES}
_MODALITIES |= dict.fromkeys(("us", "sonography"), MODALITIES[0])
_MODALITIES |= dict.fromkeys(("mg", "mammogram", "mammo"), MODALITIES[1])
_PATHOLOGY_LABELS = {
    **{"benign": False, "malignant": True},
    **{"b": False, "m": True, "benign_without_callback": False},
}
_SHAPES = {name: name for name in SHAPES} | {"lobular": "lobulated"}
_ROMAN_NUMERALS = {"I": "1", "II": "2", "III": "3", "IV": "4", "V": "5", "VI": "6"}
_ID_SUFFIXES = ("id", "identifier", "number", "no", "nr", "num", "code")
# In order of preference. An unrecognised patient column would split one patient across folds.
_SYNONYMS = {
    "patient": (
        *(f"{noun} {suffix}" for noun in ("patient", "pat", "pt") for suffix in _ID_SUFFIXES),
        *("patients", "pid", "id patient", "mrn", "medical record number"),
        *(
            f"{noun} {suffix}"
            for noun in ("subject", "participant")
            for suffix in ("", *_ID_SUFFIXES)
        ),
        *("patient name", "patient's name", "case id"),
    ),
    "reader": tuple(f"reader {suffix}" for suffix in (*_ID_SUFFIXES, "name", "initials")),
    "lesion": ("lesion id",),
    "age": (
        *("age years", "age in years", "age yrs", "age y", "patient age", "patient's age"),
        *("age at exam", "age at examination", "age at study"),
    ),
    "mm_per_pixel": ("mm/pixel", "mm/px", "mm per px"),
}


def load_manifest(path: Path, every_image: bool = False) -> Dataset:
    required = _FILE_COLUMNS[:1] if every_image else _FILE_COLUMNS
    lines = read_table(
        path, required, (*_FILE_COLUMNS, *_OPTIONAL_COLUMNS, *_READING_COLUMNS), _SYNONYMS
    )
    if not lines:
        raise InputError.for_file(path, "there are no rows below the header.")
    spellings: dict[tuple[str, str], str] = {}
    dates = DateColumn(find_cell(line.cells, _DATE_HEADINGS) for line in lines)
    rows = [
        _add_examination(_parse_row(path, line, required, spellings), path, line, dates)
        for line in lines
    ]
    return Dataset(path.stem, rows, table=path)


def _add_examination(row: Row, path: Path, line: TableRow, dates: DateColumn) -> Row:
    """Set the view and the date. Their columns also pass through as they were typed."""
    view, text = (find_cell(line.cells, names) for names in (_VIEW_HEADINGS, _DATE_HEADINGS))
    row = row if is_missing_value(view) else replace(row, view=" ".join(view.split()))
    try:
        return row if is_missing_value(text) else replace(row, exam_date=dates.parse_date(text))
    except ValueError as cause:
        message = f"{path}, row {line.number}: 'exam_date' is {text!r}, {cause}."
        return replace(row, date_error=message)


def _parse_row(
    path: Path, line: TableRow, required: Sequence[str], spellings: dict[tuple[str, str], str]
) -> Row:
    cells = dict.fromkeys(_FILE_COLUMNS + _OPTIONAL_COLUMNS, "") | line.cells
    # Windows' "Copy as path" adds quotation marks. "NA" may be a reader's initials.
    cells |= {name: cells[name].strip('"') for name in _FILE_COLUMNS}
    cells |= {
        name: ""
        for name in ("outline", *_OPTIONAL_COLUMNS)
        if name != "reader" and is_missing_value(cells[name])
    }
    file_errors = [line.error] if line.error else []
    file_errors += [f"'{name}' is empty." for name in required if not cells[name]]
    label_errors: list[str] = []

    def parse_cell(name: str, parse: Callable[[str], T], errors: list[str]) -> T | None:
        if not cells[name]:
            return None
        try:
            return parse(cells[name])
        except ValueError as expected:
            errors.append(f"'{name}' is {cells[name]!r}, but must be {expected}.")
            return None

    def get_group_key(name: str) -> str:
        """Return the cell as a grouping key that ignores spacing and letter case."""
        raw_text = " ".join(unicodedata.normalize("NFC", cells[name]).split())
        return spellings.setdefault((name, raw_text.casefold()), raw_text)

    def format_row_errors(errors: list[str]) -> str:
        return f"{path}, row {line.number}: {' '.join(errors)}" if errors else ""

    return Row(
        name=cells["image"].replace("\\", "/"),
        image=_resolve_manifest_path(path, cells["image"]),
        outline=_resolve_manifest_path(path, cells["outline"]) if cells["outline"] else None,
        modality=parse_cell(
            "modality", _make_choice_parser(_MODALITIES, "ultrasound or mammography"), file_errors
        ),
        mm_per_pixel=parse_cell("mm_per_pixel", _parse_millimetres, file_errors),
        frame=parse_cell("frame", _parse_whole_number, file_errors),
        patient=get_group_key("patient"),
        lesion=get_group_key("lesion"),
        reader=get_group_key("reader"),
        malignant=parse_cell(
            "pathology", _make_choice_parser(_PATHOLOGY_LABELS, "benign or malignant"), label_errors
        ),
        shape=parse_cell(
            "shape", _make_choice_parser(_SHAPES, f"one of {', '.join(SHAPES)}"), label_errors
        )
        or "",
        split=cells["split"].casefold(),
        fold=parse_cell("fold", _parse_whole_number, label_errors),
        scanner=cells["scanner"],
        age=parse_cell("age", parse_age, label_errors),
        rotation=parse_cell("rotation", _parse_rotation, file_errors) or 0,
        category=_normalize_category(cells["category"]),
        extra={
            name: cell
            for name, cell in cells.items()
            if name not in _FILE_COLUMNS + _OPTIONAL_COLUMNS
        },
        outline_name=cells["outline"].replace("\\", "/"),
        file_error=format_row_errors(file_errors),
        label_error=format_row_errors(label_errors),
    )


def _normalize_category(raw_text: str) -> str:
    """Normalize "BI-RADS 4 a" and "IVa" to "4A", and "3.0" to "3". Uppercase other text."""
    stripped = re.sub(r"^BI.?RADS:?|[.,]0+$", "", "".join(raw_text.upper().split()))
    category = re.sub(
        "^[IV]+", lambda numeral: _ROMAN_NUMERALS.get(numeral[0], numeral[0]), stripped
    )
    return category if category in CATEGORIES else raw_text.upper()


def _resolve_manifest_path(manifest: Path, raw_text: str) -> Path:
    return manifest.parent / raw_text.replace("\\", "/")


def _make_choice_parser(terms: Mapping[str, T], expected: str) -> Callable[[str], T]:
    def parse(text: str) -> T:
        if normalize_heading(text) not in terms:
            raise ValueError(expected)
        return terms[normalize_heading(text)]

    return parse


def _parse_millimetres(text: str) -> float:
    size = parse_number(text.casefold().removesuffix("mm").strip()) or 0
    if not is_plausible_spacing((size, size)):
        limits = f"from {MIN_MM_PER_PIXEL:g} to {MAX_MM_PER_PIXEL:g}"
        raise ValueError(f"a pixel's width in millimetres, such as 0.08 ({limits})")
    return size


def parse_age(text: str) -> float | None:
    """Parse "58", "58 years" or DICOM's "058Y". Return None for 0 or a missing-value marker."""
    age = parse_number(re.sub(r"\s*(y|yo|y/o|yrs?\.?|years?( old)?)$", "", text.casefold()))
    if age == 0 or is_missing_value(text):
        return None
    if not is_plausible_age(age):
        raise ValueError(f"a number of years from {MIN_AGE} to {MAX_AGE}")
    return age


def _parse_rotation(text: str) -> int:
    rotation = parse_number(text.removesuffix("°"))
    if rotation is None or rotation not in ROTATIONS:
        raise ValueError("0, 90, 180 or 270 degrees")
    return int(rotation)


def _parse_whole_number(text: str) -> int:
    number = re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", text)
    if not number:
        raise ValueError("a whole number")
    return int(number[1])
