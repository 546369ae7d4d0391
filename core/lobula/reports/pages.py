"""A4 report pages. Positions are in millimetres from the top-left corner; text is literal."""

import io
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

import lobula
from lobula.lexicon import RESEARCH_NOTICE

WIDTH, HEIGHT, MARGIN = 210.0, 297.0, 16.0
RIGHT = WIDTH - MARGIN
BOTTOM = HEIGHT - 22  # The footer lies below.
TEXT_COLOUR, MUTED_COLOUR, RULE_COLOUR = "#15181c", "#5b636e", "#c9ced6"

_MM_PER_INCH = 25.4
_MM_PER_POINT = _MM_PER_INCH / 72
_LINE_SPACING = 1.35
# DejaVu Sans comes with matplotlib. These add the scripts that it lacks, where they are installed.
_FALLBACK_FONTS = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Noto Sans CJK JP", "Droid Sans Fallback"),
)
_rc_params_lock = threading.Lock()

# Suppress the warning that matplotlib logs for each fallback font without a bold weight.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


class Page:
    """An A4 page with the research-use notice and `footnote` in its footer."""

    def __init__(self, footnote: str = f"Lobula {lobula.__version__}") -> None:
        self.figure = Figure(figsize=(WIDTH / _MM_PER_INCH, HEIGHT / _MM_PER_INCH))
        self.draw_rule(BOTTOM + 4)
        self.draw_text(MARGIN, BOTTOM + 6, f"{RESEARCH_NOTICE}.", 8.5, bold=True)
        self.draw_text(RIGHT, BOTTOM + 6, footnote, 8.5, colour=MUTED_COLOUR, align="right")

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 9.5,
        bold: bool = False,
        colour: str = TEXT_COLOUR,
        width: float = WIDTH - 2 * MARGIN,
        max_lines: int = 60,
        align: Literal["left", "center", "right"] = "left",
    ) -> float:
        """Draw wrapped `text` with its top at `y` and return the `y` below it.

        `size` is in points.
        """
        font = _get_font(size, bold)
        for line in wrap_text(text, width, size, bold, max_lines):
            position = (x / WIDTH, 1 - (y + size * _MM_PER_POINT) / HEIGHT)
            self.figure.text(
                *position, line, fontproperties=font, color=colour, ha=align, parse_math=False
            )
            y += get_line_height(size)
        return y

    def draw_rule(self, y: float, left: float = MARGIN, right: float = RIGHT) -> None:
        ends = [left / WIDTH, right / WIDTH], [1 - y / HEIGHT] * 2
        self.figure.add_artist(Line2D(*ends, color=RULE_COLOUR, linewidth=0.6))

    def add_axes(self, x: float, y: float, width: float, height: float) -> Axes:
        box = (x / WIDTH, 1 - (y + height) / HEIGHT, width / WIDTH, height / HEIGHT)
        return self.figure.add_axes(box)

    def render(self, dpi: float) -> NDArray[np.uint8]:
        """Render the page at `dpi` and return its RGBA pixels, for a preview."""
        self.figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(self.figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())


@contextmanager
def use_editable_text() -> Iterator[None]:
    """Save text as TrueType in PDF and as text in SVG. The settings are global, hence the lock."""
    with (
        _rc_params_lock,
        matplotlib.rc_context(
            {"pdf.fonttype": 42, "svg.fonttype": "none", "savefig.bbox": "standard"}
        ),
    ):
        yield


def encode_pdf(pages: Iterable[Page], title: str) -> bytes:
    content = io.BytesIO()
    metadata = {"Title": title, "Creator": f"Lobula {lobula.__version__}"}
    with use_editable_text(), PdfPages(content, metadata=metadata) as document:
        for page in pages:
            document.savefig(page.figure, dpi=200)
    return content.getvalue()


def get_line_height(size: float) -> float:
    return size * _LINE_SPACING * _MM_PER_POINT


def measure_text_width(text: str, size: float = 9.5, bold: bool = False) -> float:
    points = text_to_path.get_text_width_height_descent(text, _get_font(size, bold), ismath=False)[
        0
    ]
    return float(points) * _MM_PER_POINT


def wrap_text(
    text: str, width: float, size: float = 9.5, bold: bool = False, max_lines: int = 60
) -> list[str]:
    """Split `text` into lines that fit `width` mm, with an ellipsis if `max_lines` truncates it."""
    lines: list[str] = []
    for paragraph in text.strip().splitlines():
        remainder = "".join(
            character if character.isprintable() else " " for character in paragraph
        )
        while remainder := remainder.strip():
            if len(lines) == max_lines:
                return [*lines[:-1], f"{lines[-1][:-2]}…"]
            length = _count_fitting_characters(remainder, width, size, bold)
            lines.append(remainder[:length].rstrip())
            remainder = remainder[length:]
    return lines


def _count_fitting_characters(text: str, width: float, size: float, bold: bool) -> int:
    """Return how many characters of `text` fit on one line: whole words, unless one is too long."""
    length = min(len(text), 250)
    while length > 1 and (used_width := measure_text_width(text[:length], size, bold)) > width:
        length = max(1, min(length - 1, int(length * width / used_width) + 2))
    whole_words = re.match(r".*\S(?=\s)", text[: length + 1])
    return whole_words.end() if whole_words and length < len(text) else length


@cache
def get_font_families() -> tuple[str, ...]:
    installed = set(fontManager.get_font_names())
    return ("DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed))


@cache
def _get_font(size: float, bold: bool) -> FontProperties:
    weight = "bold" if bold else "normal"
    return FontProperties(family=list(get_font_families()), size=size, weight=weight)
