"""The result table shared by the window, the report and the exports, and its topics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple

from lobula.statistics.estimates import Estimate, format_number

Row = dict[str, Any]

RANDOM_READER_HEADING = "Readers in general"
RANDOM_READER_DESCRIPTION = (
    "The 95% CI speaks of these readers on other patients. The interval for readers in general "
    "allows for other readers too."
)

TOPICS = {
    "Outlines": ("outlines", "outlines_reference"),
    "Readers": ("readers", "coverage", "reader_pairs"),
    "Measurements": ("features", "limits"),
    "Descriptors": ("kappa", "class_counts", "kappa_readers", "kappa_pairs"),
    "Repeats": ("outlines_within", "repeatability", "washout"),
    "Diagnosis": (
        "diagnosis_category",
        "diagnosis_probability",
        "diagnosis_model",
        "diagnosis_rounds",
    ),
    "Aided reading": ("mrmc", "mrmc_readers", "mrmc_decisions"),
    "Subgroups": ("subgroups",),
    "Cases": ("cases", "exclusions"),
}


class DisplayColumn(NamedTuple):
    key: str
    heading: str
    texts: list[str]
    values: list[Any]
    description: str = ""


@dataclass(frozen=True)
class Table:
    """A result table. `table[key]` is the row whose first cell is `key`; a row is a dict.

    `headings` names the displayed columns; exports include all columns. A row's "meaning" is its
    one-line description. `empty_reason` explains a table without rows. `random_reader_column` is
    the column whose random-reader interval is also displayed.
    """

    name: str
    title: str
    explanation: str
    headings: Mapping[str, str]
    rows: Sequence[Row] = field(default=(), repr=False)
    empty_reason: str = ""
    notes: Sequence[str] = ()
    random_reader_column: str = ""
    column_descriptions: Mapping[str, str] = field(default_factory=dict)
    row_unit_columns: Sequence[str] = ()  # unit varies by row; the first holds estimates

    def __getitem__(self, key: object) -> Row:
        for row in self.rows:
            if next(iter(row.values())) == key:
                return row
        raise KeyError(f"The table {self.name!r} has no row {key!r}. {self.empty_reason}".strip())

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        lines = self.format_rows()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([self.title, *body, *self.remarks])

    def format_columns(self, max_rows: int | None = None) -> list[DisplayColumn]:
        """Return the displayed columns, up to `max_rows` rows, omitting empty columns."""
        columns = []
        for key, heading in self.headings.items():
            cells: list[Any] = [row.get(key) for row in self.rows[:max_rows]]
            values = [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
            magnitudes = self._get_magnitudes(key, values)
            columns.append(
                DisplayColumn(
                    key,
                    heading,
                    list(map(_format_cell, cells, magnitudes)),
                    values,
                    self.column_descriptions.get(key, ""),
                )
            )
            if key == self.random_reader_column:
                intervals = [
                    c.format_interval(c.general_interval, s)
                    for c, s in zip(cells, magnitudes, strict=True)
                ]
                columns.append(
                    DisplayColumn(
                        "general",
                        RANDOM_READER_HEADING,
                        intervals,
                        values,
                        RANDOM_READER_DESCRIPTION,
                    )
                )
        return [column for column in columns if any(column.texts)]

    def _get_magnitudes(self, key: str, values: list[Any]) -> list[float]:
        """Return the magnitude that sets each cell's decimals, so that like numbers align."""
        if key in self.row_unit_columns:
            return [
                abs(row[self.row_unit_columns[0]].value or 0) for row in self.rows[: len(values)]
            ]
        numbers = [abs(x) for x in values if isinstance(x, float) and isfinite(x)]
        return [max(numbers, default=0)] * len(values)

    def format_rows(self) -> list[list[str]]:
        """Return the headings and then each row, as displayed."""
        columns = ([column.heading, *column.texts] for column in self.format_columns())
        return [list(line) for line in zip(*columns, strict=True)]

    @property
    def remarks(self) -> list[str]:
        """The notes, followed by the reasons for undefined values."""
        if not self.rows:
            return [self.empty_reason]
        labels: dict[str, dict[str, None]] = {}
        for row in self.rows:
            for key in self.headings:
                if isinstance(cell := row.get(key), Estimate) and cell.why:
                    names = [row.get("title") or row.get("reader") or row["reader_a"]]
                    label = " and ".join(filter(None, [*names, row.get("reader_b")]))
                    labels.setdefault(cell.why, {})[label] = None
        reasons = [
            f"{'; '.join(rows)}: {reason}" if len(rows) < min(4, len(self.rows)) else reason
            for reason, rows in labels.items()
        ]
        return [*self.notes, *reasons]

    def to_records(self) -> list[Row]:
        """Return the rows with estimates flattened to scalar cells, for a spreadsheet."""
        if not self.rows:
            return []
        estimate_columns = {
            k for row in self.rows for k, c in row.items() if isinstance(c, Estimate)
        }
        if not estimate_columns:
            return list(self.rows)
        return [
            _flatten_estimates(row, estimate_columns, self.random_reader_column)
            for row in self.rows
        ]


def _format_cell(cell: object, magnitude: float) -> str:
    if isinstance(cell, Estimate):
        return cell.format_value(magnitude)
    if isinstance(cell, float):
        return format_number(cell, magnitude)
    return "" if cell is None else str(cell)


def _flatten_estimates(row: Row, estimate_columns: set[str], random_reader_column: str) -> Row:
    record: Row = {}
    counts: Row = {}
    reasons: dict[str, None] = {}
    for key, cell in row.items():
        if key not in estimate_columns:
            record[key] = cell
            continue
        cell = cell or Estimate()
        record[key] = cell.value
        record[f"{key}_low"], record[f"{key}_high"] = cell.interval or (None, None)
        if key == random_reader_column or cell.general_interval:
            bounds = cell.general_interval or (None, None)
            record[f"{key}_general_low"], record[f"{key}_general_high"] = bounds
        if cell.counts:
            counts[f"{key}_k"], counts[f"{key}_n"] = cell.counts
        if cell.why:
            reasons[cell.why] = None
    return record | counts | {"note": " ".join(reasons)}
