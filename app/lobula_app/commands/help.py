"""The commands of the Help menu."""

import lobula
from lobula.lexicon import RESEARCH_NOTICE
from lobula.utils.user_directories import get_data_directory
from lobula_app.commands.context import CommandContext
from lobula_app.dialogs.text_dialog import Section, TextDialog
from lobula_app.widgets.messages import format_shortcuts

_MOUSE_HELP = [
    ("Drag", "Trace a lesion; on an outline, pull its border; inside one, move it"),
    ("Click", "Place the points of a smooth curve; on an outline, select it"),
    ("Shift-drag", "Trace a new outline over an old one"),
    ("Wheel or pinch", "Zoom at the pointer"),
    ("Space-drag or middle-drag", "Pan; on a Mac, two fingers too"),
    ("Right-drag", "Window and level"),
    ("Hold H", "Hide all outlines, calipers and overlays"),
    ("Drag a thumbnail", "Show that image in a viewport"),
    ("Drag a viewport’s top left text", "Swap two viewports"),
    ("Double-click a caliper", "Label it"),
]
_LEADING_MENUS = "&Tools", "&Lesion", "&Case"
_METHODS_CREDIT = (
    "Chen CM et al., Radiology 2003 (contour features). "
    "Sampat MP, Bovik AC and Markey MK, 2005 (beamlets)."
)
_DATA_CREDIT = (
    "The bundled models learned from the public data sets BUS-BRA, BrEaST, TOMPEI-CMMD and "
    "CBIS-DDSM. They build on the weights of DINOv2-small and ResNet-18. "
    "Each model's card credits their makers."
)


def show_shortcuts(context: CommandContext) -> None:
    sections: list[Section] = [("Mouse", _MOUSE_HELP)]
    for title in sorted(context.actions_by_menu, key=lambda title: title not in _LEADING_MENUS):
        actions = context.actions_by_menu[title]
        rows = [
            (keys, action.text().removesuffix("…"))
            for action in actions
            if (keys := format_shortcuts(action))
        ]
        sections.append((title.replace("&", ""), rows))
    TextDialog(context.dialog_parent, "Mouse and keys", sections).open()


def show_about(context: CommandContext) -> None:
    sections: list[Section] = [
        (f"Lobula {lobula.__version__}", f"{RESEARCH_NOTICE}. It opens no network connection."),
        (
            "Your work",
            f"Readings outside a study, the settings and the log are in {get_data_directory()}",
        ),
        ("Methods", _METHODS_CREDIT),
        ("Data", _DATA_CREDIT),
    ]
    TextDialog(context.dialog_parent, "About Lobula", sections).open()
