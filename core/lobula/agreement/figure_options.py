"""The size, format and colours of agreement figures. This module does not load matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass

from lobula.errors import InputError

__all__ = ["FigureOptions", "FigureStyle"]

FIGURE_FORMATS = ("pdf", "svg", "tiff", "png")
COLUMN_WIDTHS_MM = {"single": 85.0, "one-and-a-half": 130.0, "double": 175.0}
RESOLUTIONS = (300, 600)
_MIN_WIDTH_MM, _MAX_WIDTH_MM = 70, 300


@dataclass(frozen=True)
class FigureOptions:
    """How the figures for a paper are written.

    Parameters
    ----------
    formats : sequence of {"pdf", "svg", "tiff", "png"}
        PDF and SVG have editable text.
    width_mm : float
        The printed width, from 70 to 300. One journal column is about 85, and two are 175.
    dpi : {300, 600}
        The resolution of TIFF and PNG, and of a scan inside PDF and SVG.
    images : bool
        Whether outlines are drawn on a crop of the scan, in the figures and in the report.

    Raises
    ------
    InputError
        If a value is not one of those above.
    """

    formats: Sequence[str] = ("pdf",)
    width_mm: float = COLUMN_WIDTHS_MM["single"]
    dpi: int = RESOLUTIONS[0]
    images: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.formats, str) or not set(self.formats) <= set(FIGURE_FORMATS):
            raise InputError(f"formats must be a list from {FIGURE_FORMATS}; got {self.formats!r}.")
        if not _MIN_WIDTH_MM <= self.width_mm <= _MAX_WIDTH_MM:
            raise InputError(
                f"width_mm must be from {_MIN_WIDTH_MM} to {_MAX_WIDTH_MM}; got {self.width_mm:g}."
            )
        if self.dpi not in RESOLUTIONS:
            raise InputError(f"dpi must be 300 or 600; got {self.dpi}.")


@dataclass(frozen=True)
class FigureStyle:
    """The appearance of one rendering. The defaults suit a file that is viewed on its own."""

    width_mm: float = 140.0
    font_size: float = 9.0  # points
    has_title: bool = True
    images: bool = True
    background: str = "white"
    foreground: str = "black"

    @classmethod
    def for_paper(cls, options: FigureOptions) -> "FigureStyle":
        return cls(options.width_mm, 8.0, has_title=False, images=options.images)
