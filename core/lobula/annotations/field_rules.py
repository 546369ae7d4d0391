"""The fields of a lesion's findings, and a reader study's rules on requiring or hiding them."""

from collections.abc import Mapping
from dataclasses import dataclass

from lobula.annotations.readings import Findings
from lobula.errors import InputError
from lobula.lexicon import DESCRIPTORS, Edition, Modality

# The title of each field, by name: an attribute of `Findings` or a key of `DESCRIPTORS`.
FIELD_TITLES: Mapping[str, str] = {
    "kind": "Kind of finding",
    "side": "Side",
    "clock": "Clock position",
    "nipple_distance_mm": "Distance from the nipple",
    **{name: descriptor.title for name, descriptor in DESCRIPTORS.items()},
    "category": "Category",
    "probability": "Your probability",
    "note": "Note",
}


@dataclass(frozen=True)
class FieldRules:
    """The keys of `FIELD_TITLES` that a reader must fill in, and those that are not shown."""

    required: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in (*self.required, *self.hidden):
            if name not in FIELD_TITLES:
                raise InputError(f"field must be one of {', '.join(FIELD_TITLES)}; got {name!r}.")
            if name in self.required and name in self.hidden:
                raise InputError(f"The field {name!r} cannot be both required and hidden.")

    def find_missing_fields(
        self, findings: Findings, modality: Modality | None, edition: Edition
    ) -> list[str]:
        """Return the required fields that apply to this finding and are empty, in form order."""

        def is_missing(name: str) -> bool:
            if descriptor := DESCRIPTORS.get(name):
                offered_terms = descriptor.get_offered_terms(modality, edition, findings.kind)
                return bool(offered_terms) and not descriptor.get_terms(findings)
            value = getattr(findings, name)
            return value is None or not str(value).strip()

        return [name for name in FIELD_TITLES if name in self.required and is_missing(name)]
