"""The selected lesion's findings, the terms on offer for it, and the edits that record them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

import lobula
from lobula.annotations import recording
from lobula.annotations.field_rules import FIELD_TITLES, FieldRules
from lobula.annotations.readings import Findings
from lobula.errors import InputError
from lobula.lexicon import DEFAULT_EDITION, DESCRIPTORS, FINDING_KINDS, Edition, Modality
from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.document import Document
from lobula_app.session.lesion_model import LesionModel

if TYPE_CHECKING:
    from lobula.models.results import Suggestion


class FindingsEditor(QObject):
    """Serves the findings form and its commands. Each edit is one undo step, and is saved."""

    changed = Signal()

    def __init__(
        self, document: Document, lesions: LesionModel, live_analysis: LiveAnalysis, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._document, self._live_analysis = document, live_analysis
        self._lesions = lesions
        self.rules = FieldRules()
        # By descriptor and then by term. Empty unless the result is for the outline on screen.
        self.suggestions: dict[str, dict[str, Suggestion]] = {}
        lesions.changed.connect(self._refresh)
        live_analysis.predicted.connect(self._on_predicted)

    @property
    def findings(self) -> Findings:
        return lesion.findings if (lesion := self._lesions.selected) else Findings()

    @property
    def is_editable(self) -> bool:
        return self._document.lesion is not None and self._document.permissions.edit

    @property
    def modality(self) -> Modality | None:
        return image.modality if (image := self._document.image) else None

    @property
    def edition(self) -> Edition:
        return reading.edition if (reading := self._document.reading) else DEFAULT_EDITION

    @property
    def missing_fields(self) -> list[str]:
        """The required fields that the selected lesion lacks."""
        if self._document.lesion is None:
            return []
        return self.rules.find_missing_fields(self.findings, self.modality, self.edition)

    def set_rules(self, rules: FieldRules) -> None:
        """Mark fields as required or hidden, in the form and for its commands."""
        if rules != self.rules:
            self.rules = rules
            self._refresh()

    def is_hidden(self, field: str) -> bool:
        return field in self.rules.hidden

    def get_offered_terms(self, name: str) -> tuple[str, ...]:
        """Return the lexicon's terms of descriptor `name` for this lesion; none if it is hidden."""
        # Without a known modality the form would list two lexicons at once.
        modality = self.modality if self.modality == "mammography" else "ultrasound"
        terms = DESCRIPTORS[name].get_offered_terms(modality, self.edition, self.findings.kind)
        return () if self.is_hidden(name) else terms

    def get_visible_terms(self, name: str) -> tuple[str, ...]:
        """Return the offered terms, followed by any recorded ones that are not offered."""
        descriptor, findings = DESCRIPTORS[name], self.findings
        if self.is_hidden(name) or not descriptor.applies_to_kind(findings.kind):
            return ()
        return tuple(
            dict.fromkeys([*self.get_offered_terms(name), *descriptor.get_terms(findings)])
        )

    def get_visible_kinds(self) -> tuple[str, ...]:
        offered_kinds = (
            name
            for name, kind in FINDING_KINDS.items()
            if kind.is_offered(self.modality, self.edition)
        )
        return tuple(dict.fromkeys([*offered_kinds, self.findings.kind]))

    def set_fields(self, merge_key: str = "", **values: Any) -> None:
        """Record attributes of `Findings`. Consecutive edits with one `merge_key` undo together."""
        values = {name: value for name, value in values.items() if not self.is_hidden(name)}
        self._record_findings("Record findings", partial(replace, **values), merge_key)

    def toggle_term(self, name: str, term: str) -> None:
        change = partial(
            recording.toggle_term,
            descriptor=DESCRIPTORS[name],
            term=term,
            suggested_terms=tuple(self.suggestions.get(name, ())),
        )
        self._record_findings(f"Record {FIELD_TITLES[name].lower()}", change)

    def cycle_term(self, name: str) -> str:
        """Record and return the next term of descriptor `name`.

        Alternatives come in order of decreasing probability, and a suggested term comes last.
        """
        descriptor, suggestions = DESCRIPTORS[name], self.suggestions.get(name, {})
        if not (terms := list(self.get_offered_terms(name))):
            raise InputError(f"{descriptor.title} is not recorded for this finding.")
        probabilities = next(iter(suggestions.values())).class_probabilities if suggestions else {}
        terms.sort(key=lambda term: (term in suggestions, -probabilities.get(term, 0)))
        indices = [terms.index(t) for t in descriptor.get_terms(self.findings) if t in terms]
        term = terms[(max(indices, default=-1) + 1) % len(terms)]
        change = partial(descriptor.with_terms, terms=(term,), is_accepted=term in suggestions)
        self._record_findings(f"Record {descriptor.title.lower()}", change)
        return term

    def accept_suggestions(self) -> None:
        if not self.suggestions:
            raise InputError("There is no suggestion for this outline yet.")
        terms = {name: tuple(suggestions) for name, suggestions in self.suggestions.items()}
        self._record_findings(
            "Accept suggestions", partial(recording.accept_terms, suggested_terms=terms)
        )

    def set_category(self, category: str | None, merge_key: str = "") -> None:
        if self.is_hidden("category"):
            raise InputError("This reader study does not record a category.")
        # A required recommendation is the reader's own answer.
        recommend = "recommendation" not in (*self.rules.hidden, *self.rules.required)
        change = partial(recording.set_category, category=category, recommend=recommend)
        self._record_findings("Record category", change, merge_key)

    def _record_findings(
        self, description: str, change: Callable[[Findings], Findings], merge_key: str = ""
    ) -> None:
        if lesion := self._document.lesion:
            key = (lesion.id, merge_key) if merge_key else None
            self._lesions.set_findings(change(self.findings), description, key)

    def _on_predicted(self) -> None:
        if self._find_suggestions() != self.suggestions:
            self._refresh()

    def _refresh(self) -> None:
        self.suggestions = self._find_suggestions()
        self.changed.emit()

    def _find_suggestions(self) -> dict[str, dict[str, "Suggestion"]]:
        result = self._live_analysis.result
        if result is None or not self._live_analysis.is_current:
            return {}
        offered_suggestions = {
            name: {
                term: suggestion
                for term, suggestion in suggestions.items()
                if term in self.get_offered_terms(name)
            }
            for name, suggestions in lobula.models.descriptors.terms.get_suggested_terms(
                result
            ).items()
        }
        return {name: terms for name, terms in offered_suggestions.items() if terms}
