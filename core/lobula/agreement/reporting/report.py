"""The PDF agreement report. It names cases by code and shows only crops of the scans."""

import io
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
from PIL import Image

import lobula
from lobula.agreement.figure_options import FigureStyle
from lobula.agreement.reporting.plot_registry import Plot, get_plots
from lobula.agreement.results import Agreement
from lobula.agreement.tables.mrmc_tables import ALL_READERS
from lobula.agreement.tables.reliability_tables import LIMIT_MEASURES
from lobula.agreement.tables.table import DisplayColumn, Row, Table
from lobula.reports.pages import (
    BOTTOM,
    MARGIN,
    MUTED_COLOUR,
    RIGHT,
    TEXT_COLOUR,
    Page,
    encode_pdf,
    get_line_height,
    measure_text_width,
    wrap_text,
)
from lobula.utils.progress import Progress, ignore_progress

_CONTENT_WIDTH = RIGHT - MARGIN
_CELL_FONT_SIZE, _NOTE_FONT_SIZE = 7.0, 7.5  # points
_COLUMN_GAP = 2.5
_MAX_COLUMN_WIDTH = 46.0
_PLOTS_PER_ROW, _PLOT_DPI = 3, 300
_MINOR_COLUMNS = ("meaning", "accuracy", "ppv", "npv", "icc_area", "auc_probability")
_MAIN_TABLES = (
    *("mrmc", "mrmc_readers", "mrmc_decisions"),
    *("outlines", "outlines_reference", "outlines_within", "readers"),
    *("kappa", "features", "repeatability", "limits"),
    *("diagnosis_category", "diagnosis_probability", "diagnosis_model", "subgroups", "exclusions"),
)


def encode_agreement_report(
    agreement: Agreement, progress: Progress = ignore_progress, images: bool = True
) -> bytes:
    """Return the report as PDF: findings, figures, main tables and methods.

    Without `images`, outlines are drawn without the scan.
    """
    panel = agreement.panel
    layout = _FlowLayout()
    layout.add_paragraph(panel.name, 17, bold=True)
    subtitle = ", ".join(filter(None, ["Reader study", panel.subgroup, date.today().isoformat()]))
    layout.add_paragraph(subtitle, 10, MUTED_COLOUR)
    layout.add_paragraph(panel.notice, 10, bold=True)
    layout.add_heading("Findings")
    for paragraph in agreement.findings:
        layout.add_paragraph(paragraph, 9.5)
    layout.add_paragraph(agreement.summary, 8.5, MUTED_COLOUR)
    if panel.problems:  # Only the count: the messages may contain file names.
        layout.add_paragraph(
            f"Problems with the data: {len(panel.problems)}. The export lists them."
        )
    plots = {name: plot for name, plot in get_plots(agreement).items() if plot.is_main}
    plots.pop("disagreement_map", None)
    if scans := plots.pop("disputed_outlines", None):
        layout.add_heading("The lesions with most disagreement", 60)
        layout.add_plots([scans], FigureStyle(_CONTENT_WIDTH, 8, False, images))
    ordered_plots = sorted(plots.values(), key=lambda plot: not plot.name.startswith("roc"))
    for start in range(0, len(ordered_plots), _PLOTS_PER_ROW):
        progress(start, len(ordered_plots) + 1)
        row_style = FigureStyle((_CONTENT_WIDTH - 4 * (_PLOTS_PER_ROW - 1)) / _PLOTS_PER_ROW, 6)
        layout.add_plots(ordered_plots[start : start + _PLOTS_PER_ROW], row_style)
    for name in _MAIN_TABLES:
        progress(len(ordered_plots), len(ordered_plots) + 1)
        if rows := [row for row in agreement[name] if _is_main_row(name, row)]:
            headings = {
                k: v for k, v in agreement[name].headings.items() if k not in _MINOR_COLUMNS
            }
            layout.add_table(replace(agreement[name], rows=rows, headings=headings))
    layout.add_paragraph(
        "The exported tables have every comparison, feature, pair of readers and case.",
        _NOTE_FONT_SIZE,
        MUTED_COLOUR,
    )
    layout.add_heading("Methods")
    for paragraph in agreement.methods.split("\n\n"):
        layout.add_paragraph(paragraph, 8.5)
    return encode_pdf(layout.pages, "Agreement between readers")


def _is_main_row(table_name: str, row: Row) -> bool:
    if table_name in ("features", "repeatability"):
        return row["measure"] in LIMIT_MEASURES
    if table_name == "limits":
        return row["statistic"].endswith("_percent")
    if table_name == "kappa":
        return row["comparison"].endswith("_between") or row["call"] in (
            "shape",
            "category_weighted",
        )
    if table_name.startswith("outlines"):
        return not row["statistic"].startswith(("jaccard", "hausdorff"))
    return table_name != "mrmc_decisions" or row["reader"] == ALL_READERS


class _FlowLayout:
    """A top-to-bottom layout with automatic page breaks."""

    def __init__(self) -> None:
        self.pages: list[Page] = []
        self._start_page()

    def _start_page(self) -> None:
        self.page = Page(f"Lobula {lobula.__version__}, page {len(self.pages) + 1}")
        self.pages.append(self.page)
        self.y = MARGIN

    def _break_page_if_needed(self, height: float) -> bool:
        if is_full := self.y + height > BOTTOM and self.y > MARGIN:
            self._start_page()
        return is_full

    def add_heading(self, text: str, min_height: float = 45) -> None:
        self.y += 4
        self._break_page_if_needed(min_height)
        self.add_paragraph(text, 11, bold=True)

    def add_paragraph(
        self, text: str, size: float = 9, colour: str = TEXT_COLOUR, bold: bool = False
    ) -> None:
        for line in wrap_text(text, _CONTENT_WIDTH, size, bold):
            self._break_page_if_needed(get_line_height(size))
            self.y = self.page.draw_text(MARGIN, self.y, line, size, bold, colour)
        self.y += 1.2 * bool(text)

    def add_table(self, table: Table) -> None:
        # A short table stays on one page.
        self.add_heading(table.title, 24 + 5 * min(len(table), 8))
        self.add_paragraph(table.explanation, _NOTE_FONT_SIZE, MUTED_COLOUR)
        self._draw_grid(table.format_columns())
        for remark in table.remarks:
            self.add_paragraph(remark, _NOTE_FONT_SIZE, MUTED_COLOUR)

    def _draw_grid(self, columns: list[DisplayColumn]) -> None:
        texts, widths = _fit_columns(columns)
        headings = [column.heading for column in columns]
        self._draw_row(headings, widths, bold=True)
        for cells in zip(*texts, strict=True):
            if self._break_page_if_needed(3 * get_line_height(_CELL_FONT_SIZE)):
                self._draw_row(headings, widths, bold=True)
            self._draw_row(cells, widths)
        self.y += 1

    def _draw_row(self, cells: Sequence[str], widths: Sequence[float], bold: bool = False) -> None:
        x, bottom = MARGIN, self.y
        for cell, width in zip(cells, widths, strict=True):
            below = self.page.draw_text(
                x, self.y + 0.5, cell, _CELL_FONT_SIZE, bold, width=width, max_lines=3
            )
            x, bottom = x + width + _COLUMN_GAP, max(bottom, below)
        self.y = bottom + 0.4
        self.page.draw_rule(self.y)

    def add_plots(self, plots: Sequence[Plot], style: FigureStyle) -> None:
        """Add `plots` side by side. The page carries the notice, so they omit it."""
        files = (replace(plot, notice="").encode(style, ["png"], _PLOT_DPI)[0] for plot in plots)
        plot_images = [Image.open(io.BytesIO(content)).convert("RGB") for content in files]
        heights = [style.width_mm * image.height / image.width for image in plot_images]
        scale = min(1, (BOTTOM - MARGIN - 4) / max(heights))
        self.y += 2
        self._break_page_if_needed(scale * max(heights))
        for index, (image, height) in enumerate(zip(plot_images, heights, strict=True)):
            x = MARGIN + index * (style.width_mm + 4)
            axes = self.page.add_axes(x, self.y, style.width_mm * scale, height * scale)
            axes.imshow(np.asarray(image), interpolation="none")
            axes.set_axis_off()
        self.y += scale * max(heights)


def _fit_columns(columns: list[DisplayColumn]) -> tuple[list[list[str]], list[float]]:
    """Return cell texts and column widths. Intervals wrap to a new line if necessary."""
    available_width = _CONTENT_WIDTH - _COLUMN_GAP * (len(columns) - 1)
    for separator in (" (", "\n("):
        texts = [[text.replace(" (", separator) for text in column.texts] for column in columns]
        widths = np.array(
            [_measure_column_width(c.heading, t) for c, t in zip(columns, texts, strict=True)]
        )
        if widths.sum() <= available_width:
            break
    spare_width = available_width - widths.sum()
    if spare_width < 0:  # Shrink the widest columns, whose text can wrap.
        limit = max(
            w
            for w in np.arange(1, _MAX_COLUMN_WIDTH)
            if np.minimum(widths, w).sum() <= available_width
        )
        return texts, np.minimum(widths, limit).tolist()
    return texts, (widths + min(spare_width / len(widths), 12)).tolist()


def _measure_column_width(heading: str, texts: list[str]) -> float:
    lines = {line[:80] for text in texts for line in text.splitlines()}
    longest = sorted(lines, key=len)[-8:]
    widths = [
        *map(_measure_cell_text, longest),
        *(_measure_cell_text(word, bold=True) for word in heading.split()),
    ]
    return min(max(*widths, _measure_cell_text(heading, bold=True) / 2.2) + 0.3, _MAX_COLUMN_WIDTH)


@cache
def _measure_cell_text(text: str, bold: bool = False) -> float:
    return measure_text_width(text, _CELL_FONT_SIZE, bold)
