"""The commands of the Model menu: selecting a model, showing its card, and training one."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

import lobula
from lobula_app import dialogs
from lobula_app.commands import studies
from lobula_app.commands.context import CommandContext
from lobula_app.dialogs.text_dialog import Section, TextDialog
from lobula_app.widgets.tasks import run_with_progress
from lobula_resources import MODELS

if TYPE_CHECKING:
    from lobula.analysis import SelectedModel


def select_bundled_model(context: CommandContext) -> None:
    context.session.select_model(None, "")


def select_model(context: CommandContext, name: str | Path) -> None:
    """Load a published model by its short name, or a model file, and use it until exit."""

    def load_requested_model(_: object) -> "SelectedModel":
        return lobula.models.published.open_model(name)

    def on_loaded(model: "SelectedModel") -> None:
        context.session.select_model(model, name if isinstance(name, str) else "file")
        card = model.card
        context.session.notifications.show_message(
            f"{card.task.capitalize()} on {card.modality} now comes from {card.title}."
        )

    run_with_progress(
        context.dialog_parent,
        "Loading the model",
        load_requested_model,
        on_loaded,
        context.session.notifications.show_error,
    )


def prompt_for_model_file(context: CommandContext) -> None:
    name_filters = "Lobula models (*.lobula-model);;All files (*)"
    if name := QFileDialog.getOpenFileName(context.dialog_parent, "Load a model", "", name_filters)[
        0
    ]:
        select_model(context, Path(name))


def show_model_card(context: CommandContext) -> None:
    """Show the selected model's card, or else that of the main model for the image's modality."""
    image, model = context.document.image, context.session.live_analysis.model
    is_mammogram = image is not None and image.modality == "mammography"
    if model and (image is None or model.card.modality == image.modality):
        card = model.card
    else:
        load_model = lobula.models.published.BUNDLED_MALIGNANCY_MODELS[
            "mammography" if is_mammogram else "ultrasound"
        ]
        card = load_model().card
    TextDialog(
        context.dialog_parent, card.title, lobula.models.card.format_card_sections(card)
    ).open()


def show_other_model_cards(context: CommandContext) -> None:
    def read_sections(_: object) -> list[Section]:
        files = sorted(set(MODELS.iterdir()) - {lobula.models.malignancy.model.MALIGNANCY_FILE})
        cards = [lobula.models.archive.load_model(file).card for file in files]
        return [
            (f"{card.title}: {title}", text)
            for card in cards
            for title, text in lobula.models.card.format_card_sections(card)
        ]

    def show_sections(sections: list[Section]) -> None:
        TextDialog(context.dialog_parent, "The other bundled models", sections).open()

    run_with_progress(
        context.dialog_parent, "Reading the models’ cards", read_sections, show_sections
    )


def show_training_dialog(context: CommandContext) -> None:
    dialog = dialogs.training.training_dialog.TrainingDialog(context.dialog_parent)
    if source := context.navigator.source:
        study_directory = studies.get_unblinded_study(context).directory
        title = "" if source.is_study else source.title
        dialog.set_source(study_directory, source.get_case_ids(), title)
    dialog.model_saved.connect(lambda path: select_model(context, Path(path)))
    dialog.open()
