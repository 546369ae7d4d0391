import itertools

import numpy as np
import pytest
from PySide6.QtGui import QColor, QFontInfo

from lobula_app.widgets import theme


def compute_contrast_ratio(*colours):
    """Return the contrast ratio of two colours as WCAG 2 defines it."""
    rgb = np.array([QColor(colour).getRgbF()[:3] for colour in colours])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ (0.2126, 0.7152, 0.0722))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize(
    ("text", "surface"),
    [
        *itertools.product(
            (theme.TEXT, theme.MUTED, theme.ACCENT, theme.WARNING),
            (theme.FIELD, theme.BUTTON),
        ),
        (theme.WHITE, theme.PRIMARY),
        (theme.TEXT, theme.SELECTED),
    ],
)
def test_text_contrast_meets_wcag_level_aa(text, surface):
    assert compute_contrast_ratio(text, surface) >= 4.5


def test_bundled_font_is_used(themed_application):
    assert QFontInfo(theme.create_font(bold=True)).family() == "Inter"
