"""An experiment's report: a text summary, tables and plots."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lobula.io.atomic import write_atomically
from lobula.io.tables.table_writer import Record, write_table
from lobula.reports.plots import save_plot
from lobula.training.evaluation.cases import CaseSet

SUMMARY_FILE = "summary.txt"


@dataclass
class Report:
    """The results of an experiment.

    Attributes
    ----------
    paragraphs : list of str
        The summary's paragraphs; `summary` joins them.
    tables : dict of str to list of dict
        Each table's rows, keyed by the stem of its CSV file.
    plots : dict of str to matplotlib.figure.Figure
        Keyed by the stem of the PNG file.
    """

    paragraphs: list[str] = field(default_factory=list)
    tables: dict[str, list[Record]] = field(default_factory=dict)
    plots: dict[str, Figure] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return "\n\n".join(self.paragraphs) + "\n"

    def add_heading(self, text: str) -> None:
        self.paragraphs.append(f"{text}\n{'=' * len(text)}")

    def add_paragraphs(self, *texts: str) -> None:
        self.paragraphs += [textwrap.fill(text, 100, break_long_words=False) for text in texts]

    def add_summary_table(self, rows: Sequence[Record], columns: Mapping[str, str]) -> None:
        """Add `rows` to the summary as aligned text; `columns` maps each key to its heading."""
        lines = [[_format_cell(row.get(key)) for key in columns] for row in rows]
        self.paragraphs.append(format_aligned_columns([list(columns.values()), *lines]))

    def add_case_warnings(self, cases: CaseSet[Any]) -> None:
        self.add_paragraphs(*cases.exclusion_messages, *cases.warnings)
        for image, reason in cases.excluded:
            record = {"data": cases.name, "image": image, "reason": reason}
            self.tables.setdefault("left_out", []).append(record)

    def write(self, output_directory: Path) -> None:
        """Write the tables as CSV, the plots as PNG and the summary into `output_directory`."""
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, rows in self.tables.items():
            write_table(output_directory / f"{name}.csv", rows)
        for name, figure in self.plots.items():
            save_plot(figure, output_directory / f"{name}.png")
        # List this run's files, because the directory may also hold an earlier run's.
        names = [f"{name}.csv" for name in self.tables] + [f"{name}.png" for name in self.plots]
        listing = textwrap.fill(f"Files of this run: {', '.join(names)}", 100)
        write_atomically(output_directory / SUMMARY_FILE, f"{self.summary}\n{listing}\n".encode())


def find_existing_results(output_directory: Path) -> list[Path]:
    """Return the files in `output_directory` whose names match those that a report writes."""
    stems = ("chen_*", "sampat_*", "model_*", "left_out")
    patterns = (SUMMARY_FILE, *(f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "png")))
    return [path for pattern in patterns for path in sorted(output_directory.glob(pattern))]


def format_aligned_columns(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        if 0 < value < 0.0005:
            return "<0.001"
        return f"{value:.3f}" if math.isfinite(value) else "-"
    return "-" if value is None else str(value)
