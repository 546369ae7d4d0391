"""Laying out text that continues from one page to the next."""

from lobula.reports.pages import (
    BOTTOM,
    MARGIN,
    MUTED_COLOUR,
    RIGHT,
    TEXT_COLOUR,
    Page,
    get_line_height,
    wrap_text,
)

_TOP = 13.0
_MAX_PARAGRAPH_LINES = 120


class PageFlow:
    """Content that flows down a sequence of pages. `y` is the position on the last one."""

    def __init__(self, running_header: str) -> None:
        self.pages, self.y = [Page()], _TOP
        self._running_header = running_header

    @property
    def page(self) -> Page:
        return self.pages[-1]

    def reserve_height(self, height: float) -> None:
        """Start a new page unless `height` mm remain on this one."""
        if self.y + height > BOTTOM + 2:
            self.pages.append(Page())
            self.y = (
                self.page.draw_text(
                    MARGIN, _TOP, self._running_header, 8.5, colour=MUTED_COLOUR, max_lines=2
                )
                + 3
            )

    def draw_paragraph(
        self,
        text: str,
        size: float = 9,
        x: float = MARGIN,
        right: float = RIGHT,
        bold: bool = False,
        colour: str = TEXT_COLOUR,
    ) -> None:
        """Draw wrapped `text` between `x` and `right`, continuing on new pages."""
        for line in wrap_text(text, right - x, size, bold, _MAX_PARAGRAPH_LINES):
            self.reserve_height(get_line_height(size))
            self.y = self.page.draw_text(x, self.y, line, size, bold, colour)

    def draw_heading(self, title: str, size: float = 10, following_height: float = 10) -> None:
        """Draw a ruled heading, on one page with the next `following_height` mm."""
        self.y += 3.5
        self.reserve_height(get_line_height(size) + 1.5 + following_height)
        self.y = self.page.draw_text(MARGIN, self.y, title, size, bold=True, max_lines=1)
        self.page.draw_rule(self.y + 0.2)
        self.y += 1.5

    def draw_row(
        self, title: str, text: str, x: float = MARGIN, title_width: float = 36, size: float = 9
    ) -> None:
        """Draw a muted `title` with `text` beside it."""
        self.reserve_height(get_line_height(size))
        self.page.draw_text(x, self.y, title, size, colour=MUTED_COLOUR, max_lines=1)
        self.draw_paragraph(text, size, x + title_width)

    def number_pages(self) -> list[Page]:
        """Add the page numbers, and return the finished pages."""
        for number, page in enumerate(self.pages, 1):
            text = f"Page {number} of {len(self.pages)}"
            page.draw_text(RIGHT - 28, BOTTOM + 6, text, 8.5, colour=MUTED_COLOUR, align="right")
        return self.pages
