"""The tables of bundled and selectable models, and loading of a selected one."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from lobula.errors import InputError
from lobula.lexicon import Modality
from lobula.models.archive import MODEL_SUFFIX, load_model
from lobula.models.malignancy.model import (
    TASK,
    MalignancyModel,
    load_malignancy_model,
    load_mammogram_malignancy_model,
    read_malignancy_model,
)
from lobula.models.sampat import METHOD, NeighbourModel, read_neighbour_model
from lobula_resources import MODELS

__all__ = ["open_model"]

# The default malignancy model's loader for each modality.
BUNDLED_MALIGNANCY_MODELS: dict[Modality, Callable[[], MalignancyModel]] = {
    "ultrasound": load_malignancy_model,
    "mammography": load_mammogram_malignancy_model,
}
# The bundled models that can be selected by name.
PUBLISHED_FILES = {
    "chen": MODELS / f"chen-2003{MODEL_SUFFIX}",
    "sampat": MODELS / f"sampat-2005{MODEL_SUFFIX}",
}
# The reader for each kind of selectable file, by its card's "method" setting or else its task.
_MODEL_READERS: dict[str, Callable[[str | PathLike[str]], MalignancyModel | NeighbourModel]] = {
    TASK: read_malignancy_model,
    METHOD: read_neighbour_model,
}


def open_model(path: str | PathLike[str]) -> MalignancyModel | NeighbourModel:
    """Load a model for the `model` argument of `lobula.analyze`.

    Parameters
    ----------
    path : str or path-like
        A model file, or "chen" or "sampat" (in any letter case) for a published classifier. An
        existing file takes precedence.

    Returns
    -------
    MalignancyModel or NeighbourModel
        A malignancy model, or Sampat's shape classifier.

    Raises
    ------
    InputError
        If the file is missing, damaged or not a selectable model, or uses features that this
        version does not compute.
    """
    if not Path(path).is_file():
        if str(path).casefold() not in PUBLISHED_FILES:
            names = " and ".join(map(repr, PUBLISHED_FILES))
            reason = f"there is no such model file. The published models are named {names}."
            raise InputError.for_file(path, reason)
        path = PUBLISHED_FILES[str(path).casefold()]
    card = load_model(path).card
    read_model = _MODEL_READERS.get(str(card.settings.get("method"))) or _MODEL_READERS.get(
        card.task
    )
    if read_model is None:
        reason = (
            f"This model, for {card.task}, is a part of Lobula and cannot be chosen on its own."
        )
        raise InputError.for_file(path, reason)
    return read_model(path)
