"""The colours of reader studies, for the window and for figures. Each has one meaning."""

# On the scan. None is the colour of a geometric overlay or of the reader's own outline.
REFERENCE = "#8cff5a"
CONSENSUS = "#ffffff"
DISAGREEMENT = "#ff2d55"
MAX_DISAGREEMENT_OPACITY = 0.75
READERS = ("#2f80ff", "#ff9d00", "#00dce6", "#ff8fc0", "#a06bff", "#c08552", "#b8b800", "#00a383")
# Dash patterns, in line widths, tell apart the readers who share a colour.
_READER_DASHES: tuple[tuple[float, ...], ...] = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5))

# In plots, on a dark or a white background.
ESTIMATE = "#6f8fae"  # pooled values and unaided reading
AIDED = "#b5499b"
GUIDE = "#8c8c8c"


def get_reader_colour(index: int) -> str:
    """Return the colour of the reader at `index` in a panel's sorted readers."""
    return READERS[index % len(READERS)]


def get_reader_dashes(index: int) -> tuple[float, ...]:
    """Return the dash pattern of the reader at `index`; empty for a solid line."""
    return _READER_DASHES[index // len(READERS) % len(_READER_DASHES)]
