"""The commands for calipers and the scale."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from lobula.errors import InputError
from lobula.io.calibration import NO_SCALE, check_spacing
from lobula.lesions.calipers import create_depth_caliper, measure_caliper
from lobula_app.commands.context import CommandContext
from lobula_app.dialogs.scale_dialog import ScaleDialog

_MIN_SCALE_LINE_PX = 10
_MAX_LABEL_LENGTH = 40


def add_depth_caliper(context: CommandContext) -> None:
    document = context.document
    assert document.image and document.outline
    context.image_area.select_tool("measure")
    caliper = create_depth_caliper(document.image, document.outline)
    document.apply_caliper(caliper, "Add depth from skin")
    context.session.show_status("If the line does not start on the skin, drag its end there.")


def prompt_for_caliper_label(context: CommandContext) -> None:
    document = context.document
    caliper, opened_case = document.caliper, document.opened_case
    assert caliper

    def apply_label(text: str) -> None:
        if document.opened_case is opened_case:
            label = " ".join(text.split())[:_MAX_LABEL_LENGTH]
            document.apply_caliper(replace(caliper, label=label), "Label caliper")

    dialog = QInputDialog(context.dialog_parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Label the caliper")
    dialog.setLabelText("What does it measure?")
    dialog.setTextValue(caliper.label)
    dialog.textValueSelected.connect(apply_label)
    dialog.open()


def prompt_for_scale(context: CommandContext) -> None:
    """Calibrate from the selected caliper, which is then removed, as it measures no finding."""
    document, defaults = context.document, context.session.directory_defaults
    caliper, image, opened_case = document.caliper, document.image, document.opened_case
    assert image and opened_case
    if caliper is None:
        context.image_area.select_tool("measure")
        raise InputError("Drag along a known length, such as the depth scale; then press K again.")
    length_px = measure_caliper(caliper, NO_SCALE, image.pixel_aspect)[0]
    if length_px < _MIN_SCALE_LINE_PX:
        raise InputError("That line is too short to give a scale. Use the longest known length.")
    can_share = defaults.can_share_scale(opened_case.image)
    dialog = ScaleDialog(context.dialog_parent, can_share)

    def apply_scale() -> None:
        if document.opened_case is not opened_case:
            return
        mm_per_pixel = dialog.length_box.value() / length_px
        spacing = mm_per_pixel, mm_per_pixel * image.pixel_aspect
        check_spacing(spacing)
        if dialog.directory_box.isChecked():
            defaults.set_scale(spacing)
        document.edit_reading(
            "Set scale",
            lambda reading: replace(reading.without_caliper(caliper.id), mm_per_pixel=spacing),
        )

    dialog.accepted.connect(partial(context.session.run_guarded, apply_scale))
    dialog.open()


def clear_scale(context: CommandContext) -> None:
    """Remove the reader's scale from the image and, if it is the directory's, from that too."""
    document, defaults = context.document, context.session.directory_defaults
    assert document.opened_case and document.reading
    if defaults.get_scale(document.opened_case.image) == document.reading.mm_per_pixel:
        defaults.set_scale(None)
        context.session.show_status("The scale was removed from the whole directory.")
    document.edit_reading("Remove scale", partial(replace, mm_per_pixel=None))
