"""Copying of the view and the findings. Each function returns a message for the status line."""

from PySide6.QtGui import QGuiApplication, QPixmap

from lobula.lesions.grouping import Lesion
from lobula.reports.findings_text import format_lesion_findings


def copy_view(view: QPixmap) -> str:
    QGuiApplication.clipboard().setImage(view.toImage())
    return "Copied the view, with any name that is burned into it."


def copy_findings(lesion: Lesion) -> str:
    sentence = format_lesion_findings(lesion)
    QGuiApplication.clipboard().setText(sentence)
    return f"Copied: {sentence}"
