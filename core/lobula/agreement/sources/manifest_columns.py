"""A manifest's columns that describe cases, readers and readings, beyond outlines and ratings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from lobula.io.manifests.findings import find_cell, is_descriptor_heading
from lobula.io.manifests.rows import Row
from lobula.io.tables.dates import DateColumn
from lobula.io.tables.table_reader import is_missing_value, normalize_heading
from lobula.lexicon import DEFAULT_EDITION, DESCRIPTORS, Edition

_DATE_HEADINGS = ("read date", "reading date", "date read", "read on")
_READING_HEADINGS = {
    *("round", "probability", "answer", "aided"),
    *map(normalize_heading, _DATE_HEADINGS),
}


@dataclass(frozen=True)
class ManifestColumns:
    """What only the whole manifest determines."""

    case_columns: tuple[str, ...]  # those with one value for each image
    read_dates: Mapping[str, date | str]  # by cell text: the date, or why there is none

    @classmethod
    def from_images(cls, rows_by_image: Sequence[Sequence[Row]]) -> "ManifestColumns":
        names: dict[str, None] = {}
        varying_names = set()
        for rows in rows_by_image:
            for name, values in _collect_values(rows).items():
                names[name] = None
                if len({value.casefold() for value in values}) > 1:
                    varying_names.add(name)
        texts = {_get_date_text(row) for rows in rows_by_image for row in rows} - {""}
        column, dates = DateColumn(texts), dict[str, date | str]()
        for text in sorted(texts):
            try:
                dates[text] = column.parse_date(text)
            except ValueError as cause:
                dates[text] = f"'read_date' is {text!r}, {cause}."
        return cls(tuple(name for name in names if name not in varying_names), dates)

    def get_case_attributes(self, rows: Sequence[Row]) -> dict[str, str]:
        values = _collect_values(rows)
        return {name: values[name][0] for name in self.case_columns if name in values}

    def get_reading_attributes(self, rows: Sequence[Row]) -> dict[str, str]:
        return {
            name: "; ".join(dict.fromkeys(values))
            for name, values in _collect_values(rows).items()
            if name not in self.case_columns
        }

    def get_read_date(self, rows: Sequence[Row], notes: list[str]) -> date | None:
        """Return the date of the reading in `rows`, adding to `notes` if it cannot be read."""
        value = self.read_dates.get(next(filter(None, map(_get_date_text, rows)), ""))
        if isinstance(value, str):
            notes.append(f"{rows[0].name}: {value}")
            return None
        return value


def infer_edition(rows: Iterable[Row]) -> Edition:
    """Return "fifth" if the rows use a term of only that edition, and none of only the later."""
    editions = {
        descriptor.get_entry(term).edition
        for row in rows
        for findings in [row.findings]
        for descriptor in DESCRIPTORS.values()
        for term in descriptor.get_terms(findings)
    }
    return "fifth" if editions - {None} == {"fifth"} else DEFAULT_EDITION


def _get_date_text(row: Row) -> str:
    text = find_cell(row.extra, _DATE_HEADINGS)
    return "" if is_missing_value(text) else text


def _collect_values(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Return the non-empty cells of each column that is not a rating, a file or an identifier."""
    values: dict[str, list[str]] = {}
    for row in rows:
        cells = {
            "modality": row.modality or "",
            "scanner": row.scanner,
            "split": row.split,
            "fold": "" if row.fold is None else str(row.fold),
            "age": f"{row.age:g}" if row.age else "",
        } | {
            name: cell
            for name, cell in row.extra.items()
            if not (normalize_heading(name) in _READING_HEADINGS or is_descriptor_heading(name))
        }
        for name, cell in cells.items():
            # "None" is a level of a column such as experience, although it marks a missing number.
            if cell.casefold() == "none" or not is_missing_value(cell):
                values.setdefault(name, []).append(" ".join(cell.split()))
    return values
