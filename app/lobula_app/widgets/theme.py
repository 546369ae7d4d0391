"""The dark theme, with colour-blind-safe line colours from the Okabe-Ito palette."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from lobula_resources import FONTS, ICONS

# Surfaces, from darkest to lightest.
CANVAS = "#000000"
FIELD = "#12151a"
PANEL = "#1b1f25"
CARD = "#232831"
BUTTON = "#2b313b"
BORDER = "#39414d"
# Text. All but DISABLED have a contrast of at least 4.5:1 on every surface up to BUTTON.
TEXT = "#e2e6eb"
MUTED = "#9ea7b3"
DISABLED = "#667080"
ACCENT = "#62b6ee"
WARNING = "#f0b44c"
# Fills under white text.
PRIMARY = "#2877b3"
SELECTED = "#245273"

# The type scale, in pixels.
FONT_SMALL, FONT_BODY, FONT_TITLE, FONT_FIGURE = 11, 13, 16, 30

YELLOW = "#f0e442"
SKY_BLUE = "#56b4e9"
ORANGE = "#e69f00"
GREEN = "#12c795"
PURPLE = "#e25cb4"
VIOLET = "#9484ff"
VERMILION = "#f4703a"
BLUE = "#3d8fe0"
WHITE = "#ffffff"
GREY = "#8d939b"
OUTLINE = "#ffd84d"

_HOVER = "#363e4a"
_INPUTS = "QLineEdit, QAbstractSpinBox, QComboBox"
# Style sheets need bitmap files, because the SVG image plugin is not shipped.
_CHECK, _DOWN, _UP = (
    f'url("{(ICONS / name).as_posix()}.png")' for name in ("check", "chevron-down", "chevron-up")
)

# A widget selects a role with `set_role`.
_STYLE_SHEET = f"""
QLabel[role="muted"] {{ color: {MUTED}; }}
QLabel[role="small"] {{ color: {MUTED}; font-size: {FONT_SMALL}px; }}
QLabel[role="small warning"] {{ color: {WARNING}; font-size: {FONT_SMALL}px; }}
QLabel[role="section"] {{ color: {MUTED}; font-size: {FONT_SMALL}px; font-weight: 600; }}
QLabel[role="accent"] {{ color: {ACCENT}; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="warning"] {{ color: {WARNING}; }}
QLabel[role="title"] {{ font-size: {FONT_TITLE}px; font-weight: 600; }}
QLabel[role="figure"] {{ font-size: {FONT_FIGURE}px; font-weight: 600; }}
QLabel[role="title"]:disabled, QLabel[role="figure"]:disabled {{ color: {GREY}; }}
QFrame[role="canvas"] {{ background: {CANVAS}; }}
QFrame[role="card"] {{ background: {CARD}; border-radius: 8px; }}
QFrame[role="notice"] {{ background: #1d3445; }}
QFrame[role="alert"] {{ background: #5a3413; }}

QPushButton, QToolButton[role="button"], QToolButton[role="primary"] {{
    background: {BUTTON}; border: 1px solid {BORDER}; border-radius: 6px; padding: 5px 12px;
}}
QPushButton:hover, QToolButton[role="button"]:hover {{ background: {_HOVER}; }}
QPushButton:checked, QToolButton[role="button"]:checked {{ background: {SELECTED}; }}
QPushButton:default, QAbstractButton[role="primary"], QToolButton[role="primary"] {{
    background: {PRIMARY}; border-color: {PRIMARY}; color: {WHITE};
}}
QAbstractButton[role="primary"] {{ font-weight: 600; padding: 7px 16px; }}
QPushButton:default:hover, QAbstractButton[role="primary"]:hover {{ border-color: {ACCENT}; }}
QPushButton:focus, QToolButton:focus {{ border: 1px solid {ACCENT}; }}
QPushButton:disabled, QToolButton[role="primary"]:disabled, QPushButton[role="primary"]:disabled {{
    background: {CARD}; border-color: {CARD}; color: {DISABLED};
}}
QToolButton {{ border: 1px solid transparent; border-radius: 6px; padding: 4px 7px; }}
QToolButton:hover {{ background: {BUTTON}; }}
QToolButton:checked {{ background: {SELECTED}; }}
QToolButton:checked:disabled {{ background: transparent; }}
QToolButton::menu-indicator {{ image: none; }}
QAbstractButton[role~="small"] {{ font-size: {FONT_SMALL}px; }}
QAbstractButton[role~="link"] {{
    background: transparent; border: 1px solid transparent; color: {ACCENT}; padding: 1px 3px;
}}
QAbstractButton[role~="link"]:hover, QAbstractButton[role~="link"]:focus {{ color: {WHITE}; }}
QAbstractButton[role~="link"]:disabled {{ color: {DISABLED}; }}

QToolBar {{ border: none; border-bottom: 1px solid {BUTTON}; padding: 3px 6px; spacing: 1px; }}
QToolBar::separator {{ background: {BORDER}; width: 1px; margin: 9px 6px; }}
QToolButton[role="tool"] {{ font-size: {FONT_SMALL}px; padding: 3px 4px 1px 4px; min-width: 36px; }}
QMenuBar {{ background: {PANEL}; color: {MUTED}; }}
QMenuBar::item {{ padding: 3px 9px; border-radius: 4px; }}
QMenuBar::item:selected {{ background: {BUTTON}; color: {TEXT}; }}
QMenu {{ background: {CARD}; border: 1px solid {BORDER}; padding: 4px; }}
QMenu::item {{ padding: 4px 22px 4px 8px; border-radius: 4px; }}
QMenu::item:selected {{ background: {SELECTED}; }}
QMenu::item:disabled {{ color: {DISABLED}; }}
QMenu::separator {{ background: {BORDER}; height: 1px; margin: 4px 6px; }}
QMenu::indicator {{ width: 13px; height: 13px; left: 4px; }}
QMenu::indicator:checked {{ image: {_CHECK}; }}

{_INPUTS}, QPlainTextEdit, QTextEdit, QAbstractItemView {{
    background: {FIELD}; border: 1px solid {BORDER}; border-radius: 5px;
}}
{_INPUTS} {{ padding: 4px 6px; }}
QAbstractItemView[role="plain"] {{ background: transparent; border: none; }}
QLineEdit:focus, QAbstractSpinBox:focus, QComboBox:focus, QPlainTextEdit:focus {{
    border-color: {ACCENT};
}}
QLineEdit[role="compact"] {{ padding: 1px 3px; font-size: {FONT_SMALL}px; }}
QPlainTextEdit[role="note"] {{ margin-top: 4px; }}
QFrame[role="popup"] {{ background: {CARD}; border: 1px solid {BORDER}; }}
QLineEdit:disabled, QAbstractSpinBox:disabled, QComboBox:disabled {{ background: {PANEL}; }}
QComboBox::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{
    border: none; width: 18px;
}}
QComboBox::down-arrow, QAbstractSpinBox::down-arrow {{ image: {_DOWN}; width: 12px; height: 12px; }}
QAbstractSpinBox::up-arrow {{ image: {_UP}; width: 12px; height: 12px; }}
QCheckBox, QRadioButton {{ spacing: 7px; }}
QCheckBox:focus, QRadioButton:focus {{ color: {ACCENT}; }}
QCheckBox::indicator, QRadioButton::indicator, QAbstractItemView::indicator {{
    background: {FIELD}; border: 1px solid {GREY}; width: 14px; height: 14px; border-radius: 4px;
}}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
    background: {PRIMARY}; border-color: {PRIMARY}; image: {_CHECK};
}}
QRadioButton::indicator {{ border-radius: 8px; }}
QRadioButton::indicator:checked {{
    background: {WHITE}; border: 5px solid {PRIMARY}; width: 6px; height: 6px;
}}
QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {{
    background: {BORDER}; border-color: {BORDER};
}}
QSlider::groove:horizontal {{ background: {BORDER}; height: 4px; border-radius: 2px; }}
QSlider::handle:horizontal {{
    background: {TEXT}; width: 12px; margin: -4px 0; border-radius: 6px;
}}
QSlider::handle:horizontal:disabled {{ background: {DISABLED}; }}
QProgressBar {{ background: {FIELD}; border: none; border-radius: 3px; text-align: center; }}
QProgressBar::chunk {{ background: {PRIMARY}; border-radius: 3px; }}

QHeaderView {{ border: none; border-radius: 0; }}
QHeaderView::section, QTableCornerButton::section {{
    background: {CARD}; color: {MUTED}; border: none; padding: 4px 6px;
}}
QTableView {{ gridline-color: {BUTTON}; }}
QTabWidget::pane {{ border: none; border-top: 1px solid {BUTTON}; }}
QTabBar {{ qproperty-drawBase: 0; }}
QTabBar::tab {{ color: {MUTED}; padding: 6px 12px; border-bottom: 2px solid transparent; }}
QTabBar::tab:hover, QTabBar::tab:selected {{ color: {TEXT}; }}
QTabBar::tab:selected {{ border-bottom-color: {ACCENT}; }}
QTabBar[role="section"] {{ font-size: {FONT_SMALL}px; font-weight: 600; }}
QTabBar[role="section"]::tab {{ padding: 2px 0; margin-right: 11px; }}
QTabBar::tab:disabled {{ color: {DISABLED}; }}
QGroupBox {{ border: 1px solid {BUTTON}; border-radius: 8px; margin-top: 20px; }}
QGroupBox::title {{ subcontrol-origin: margin; color: {MUTED}; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {BORDER}; border-radius: 3px; margin: 2px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:hover {{ background: {DISABLED}; }}
QScrollBar::handle:disabled {{ background: transparent; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QSplitter::handle {{ background: {PANEL}; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QDialogButtonBox QPushButton {{ min-width: 56px; }}
QStatusBar {{ border-top: 1px solid {BUTTON}; }}
QStatusBar::item {{ border: none; }}
QToolTip {{ background: {BUTTON}; color: {TEXT}; border: 1px solid {BORDER}; padding: 4px; }}
"""


def create_font(size_px: int = FONT_BODY, bold: bool = False) -> QFont:
    font = QFont("Inter")
    font.setPixelSize(size_px)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    # Horizontal hinting makes the letter spacing uneven at these sizes.
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return font


def set_role(widget: QWidget, role: str | None) -> None:
    """Set the style role of `widget` and restyle it, even if it is already visible."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().polish(widget)


def apply_theme(application: QApplication) -> None:
    for path in FONTS.glob("*.otf"):
        QFontDatabase.addApplicationFont(str(path))
    application.setFont(create_font())
    role = QPalette.ColorRole
    palette = QPalette(QColor(BUTTON), QColor(PANEL))
    for colour_role, colour in {
        role.Base: FIELD,
        role.AlternateBase: PANEL,
        role.Highlight: SELECTED,
        role.HighlightedText: WHITE,
        role.Link: ACCENT,
        role.PlaceholderText: MUTED,
    }.items():
        palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(colour_role, QColor(TEXT))
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(DISABLED))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE_SHEET)
