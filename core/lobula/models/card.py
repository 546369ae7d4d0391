"""The model card: a model's task, inputs, training data and measured performance."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, get_origin

from lobula.io.image import Image
from lobula.io.perceptual_hash import PackedBits, build_hash_table
from lobula.lexicon import RESEARCH_NOTICE

__all__ = ["ModelCard"]

_JSON_TYPES = {str: str, dict: dict, tuple: list, frozenset: list}


@dataclass(frozen=True)
class ModelCard:
    """The metadata of a model file. docs/reference/model-format.md describes the stored form.

    Attributes
    ----------
    name, version : str
        Identify the model in every result.
    task, modality : str
        What it predicts, and for which images.
    summary : str
        What it is and how well it performs, for a reader.
    features : dict of str to int
        Each input feature's version, in input order.
    classes : tuple of str
        The output classes, in order.
    data : str
        A description of the training data.
    credit : tuple of str
        Citations and licences.
    figures : dict
        Measured performance.
    settings : dict
        Other values that inference needs.
    training_images : frozenset of str
        Pixel fingerprints of the training images.
    training_hashes : frozenset of str
        Their perceptual hashes, which also match resized, recompressed and redacted copies.
    """

    name: str
    version: str
    task: str  # what it predicts, such as "malignancy", "shape" or "assist"
    modality: str
    summary: str = ""  # for the reader, in plain words
    features: dict[str, int] = field(default_factory=dict)  # name -> version, in input order
    classes: tuple[str, ...] = ()  # in output order
    data: str = ""  # what it learned from
    credit: tuple[str, ...] = ()  # citations and licences
    figures: dict[str, Any] = field(default_factory=dict)  # measured performance
    settings: dict[str, Any] = field(default_factory=dict)  # whatever else inference needs
    training_images: frozenset[str] = field(default=frozenset(), repr=False)  # fingerprints
    training_hashes: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def title(self) -> str:
        """The name and version that every result carries."""
        return f"{self.name} {self.version}"

    def was_trained_on(self, image: Image) -> bool:
        """Return whether `image` is a training image, or an altered copy of one."""
        return image.has_fingerprint_in(self.training_images) or (
            bool(self.training_hashes) and image.perceptual_hash.has_match_in(self._hash_table)
        )

    @cached_property
    def _hash_table(self) -> PackedBits:
        return build_hash_table(self.training_hashes)

    def to_json(self) -> dict[str, Any]:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return values | {name: sorted(v) for name, v in values.items() if isinstance(v, frozenset)}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "ModelCard":
        """Parse `record`, ignoring unknown keys; raise TypeError on a missing or mistyped one."""
        values: dict[str, Any] = {}
        for entry in fields(cls):
            if entry.name not in record:
                continue
            field_type: Any = get_origin(entry.type) or entry.type
            value = record[entry.name]
            if not isinstance(value, _JSON_TYPES[field_type]) or not all(
                isinstance(item, str) for item in value
            ):
                raise TypeError(f"the card's {entry.name!r} has the wrong type")
            values[entry.name] = field_type(value)
        build_hash_table(values.get("training_hashes", ()))  # Reject a malformed hash now.
        return cls(**values)


def format_card_sections(card: ModelCard) -> list[tuple[str, str]]:
    """Return `card` as non-empty (title, text) sections, which must be displayed as plain text.

    Entries of `card.figures` that are strings are listed one per line; numeric ones are omitted.
    """
    metrics = [f"{title}: {text}" for title, text in card.figures.items() if isinstance(text, str)]
    limits = card.settings.get("limits", "")
    sections = {
        "What it is": card.summary,
        "How well it does": "\n".join(metrics),
        "What it learned from": card.data,
        "Limits": f"{limits if isinstance(limits, str) else ''} {RESEARCH_NOTICE}.".strip(),
        "Credit": "\n".join(card.credit),
    }
    return [(title, text) for title, text in sections.items() if text]
