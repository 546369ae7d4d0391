"""Model predictions for every outlined case, and the case filters and sort orders that use them."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import lobula
from lobula.annotations.readings import Delineation, Findings, Reader, Reading, Suggestions
from lobula.annotations.recording import matches_suggestion
from lobula.errors import USER_ERRORS
from lobula.io.reading_overrides import apply_reading_overrides
from lobula.lexicon import DESCRIPTORS
from lobula.study.blinding import get_permissions
from lobula.study.storage.save_queue import SaveQueue
from lobula.utils.progress import Progress
from lobula_app.session.analysis.live_analysis import extract_suggestions
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.sources import CaseSource

if TYPE_CHECKING:
    from lobula.analysis import SelectedModel

_MIN_PROBABILITY_DISAGREEMENT = 0.3
_SUGGESTED_DESCRIPTORS = {
    name: DESCRIPTORS[name]
    for name in ("shape", "orientation", "margin", "echo_pattern", "posterior")
}


@dataclass(frozen=True)
class MassPrediction:
    suggestions: Suggestions
    findings: Findings

    @property
    def probability(self) -> float:
        """The predicted probability, or -1 if there is none, so that it sorts last."""
        return -1.0 if self.suggestions.probability is None else self.suggestions.probability

    @property
    def disagreement_count(self) -> int:
        count = sum(
            not matches_suggestion(name, recorded_terms, term)
            for name, term in self.suggestions.terms.items()
            if name in DESCRIPTORS
            and (recorded_terms := DESCRIPTORS[name].get_terms(self.findings))
        )
        reader_probability = self.findings.probability
        is_comparable = reader_probability is not None and self.probability >= 0
        return count + (
            is_comparable
            and abs((reader_probability or 0) - self.probability) >= _MIN_PROBABILITY_DISAGREEMENT
        )


def _has_suggested_term(name: str, term: str, mass: MassPrediction) -> bool:
    return mass.suggestions.terms.get(name) == term


def _get_term_rank(name: str, mass: MassPrediction) -> float:
    terms, term = DESCRIPTORS[name].terms, mass.suggestions.terms.get(name)
    return terms.index(term) if term in terms else -1


# A case passes a filter if any of its masses does, and is ranked by its highest.
FILTERS: dict[str, Callable[[MassPrediction], bool]] = {
    "Reader and model disagree": lambda mass: mass.disagreement_count > 0,
    "Probability 50% or more": lambda mass: mass.probability >= 0.5,
    "Probability 10% or more": lambda mass: mass.probability >= 0.1,
    "Probability under 10%": lambda mass: 0 <= mass.probability < 0.1,
    **{
        f"{descriptor.title}: {term}": partial(_has_suggested_term, name, term)
        for name, descriptor in _SUGGESTED_DESCRIPTORS.items()
        for term in descriptor.terms[: 2 if name == "margin" else None]
    },
}
SORT_ORDERS: dict[str, Callable[[MassPrediction], float]] = {
    "Highest probability first": lambda mass: mass.probability,
    "Most disagreement first": lambda mass: mass.disagreement_count,
    **{
        f"By suggested {descriptor.title.lower()}": partial(_get_term_rank, name)
        for name, descriptor in _SUGGESTED_DESCRIPTORS.items()
    },
}


class PredictionIndex:
    """Caches predictions by outline, so that only changed outlines are analysed again."""

    def __init__(self, source: CaseSource, queue: SaveQueue, reader: Reader) -> None:
        self._source, self._queue, self._reader = source, queue, reader
        self._cache: dict[Hashable, Suggestions] = {}

    def predict_masses(
        self, model: "SelectedModel | None", progress: Progress
    ) -> dict[CaseEntry, list[MassPrediction]]:
        """Return each entry's predictions for the reader's outlines, or else the reference's."""
        entries = [entry for entry in self._source.entries if entry.case]
        predictions = {}
        for index, entry in enumerate(entries):
            progress(index, len(entries))
            with suppress(*USER_ERRORS):  # The error is reported when that case opens.
                predictions[entry] = self._predict_entry(entry, model)
        return predictions

    def _predict_entry(
        self, entry: CaseEntry, model: "SelectedModel | None"
    ) -> list[MassPrediction]:
        assert entry.case
        study = self._source.study
        reading = self._queue.load_reading(study, entry.case, self._reader)
        reading_permissions = get_permissions(study, reading)
        if not reading_permissions.model:
            return []
        lesions: Sequence[Delineation] = reading.lesions
        if not (lesions or reading.answer) and reading_permissions.reference:
            lesions = study.load_reference(entry.case).lesions or ()
        return [
            MassPrediction(
                self._get_suggestions(entry, reading, lesion, model),
                lesion.findings if reading.lesions else Findings(),
            )
            for lesion in lesions
            if lesion.is_mass
        ]

    def _get_suggestions(
        self, entry: CaseEntry, reading: Reading, lesion: Delineation, model: "SelectedModel | None"
    ) -> Suggestions:
        assert entry.case
        stored_suggestions, age = lesion.suggestions, self._source.study.get_age(entry.case)
        if (
            stored_suggestions
            and age is None  # It may have been entered on another of the examination's images.
            and model is None
            and any(
                stored_suggestions.model == load_model().card.title
                for load_model in lobula.models.published.BUNDLED_MALIGNANCY_MODELS.values()
            )
        ):
            return stored_suggestions
        overrides = reading.modality, reading.mm_per_pixel, reading.rotation, age
        key = entry.key, lesion.outline, overrides, id(model)
        if key not in self._cache:
            image = apply_reading_overrides(self._source.open_image(entry)[1], reading).with_age(
                age
            )
            result = lobula.analysis.analyze_lesion(
                image, lesion.outline, lesion.is_mass, model=model, edition=reading.edition
            )
            self._cache[key] = extract_suggestions(result)
        return self._cache[key]
