"""The decision that a reader makes after seeing the model, in a sequential aided study."""

from collections.abc import Hashable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from lobula.annotations.readings import SecondDecision
from lobula.errors import InputError
from lobula.study.blinding import get_group_cases
from lobula_app.session.analysis.lesion_analysis import LesionAnalysis
from lobula_app.session.analysis.live_analysis import LiveAnalysis, extract_suggestions
from lobula_app.session.document import Document


class SecondDecisionEditor(QObject):
    """`draft` starts as the unaided decision, `first`. Both are None unless a decision is due."""

    changed = Signal()

    def __init__(
        self, document: Document, live_analysis: LiveAnalysis, lesion_analysis: LesionAnalysis
    ) -> None:
        super().__init__(document)
        self._document = document
        self._live_analysis, self._lesion_analysis = live_analysis, lesion_analysis
        self.first: SecondDecision | None = None
        self.draft: SecondDecision | None = None
        self._case_key: Hashable = None
        document.changed.connect(self._update)

    def set_draft(self, draft: SecondDecision) -> None:
        if self.draft:
            self.draft = draft
            self.changed.emit()

    def commit(self) -> None:
        """Raise InputError while the model's result is still pending, since it is the aid."""
        assert self.draft
        live, combined = self._live_analysis, self._lesion_analysis
        if not self._document.lesion:
            raise InputError("Select a view with your outline, to see the model’s result first.")
        is_expected = live.is_scored and not live.geometry_error
        if combined.is_pending or (is_expected and not live.is_current):
            raise InputError("Wait for the model’s result before you decide again.")
        suggestions = extract_suggestions(live.result) if live.result else None
        if suggestions and combined.assessment and (malignancy := combined.assessment.malignancy):
            suggestions = replace(suggestions, probability=malignancy.probability)
        self._document.commit_second_decision(replace(self.draft, suggestions=suggestions))

    def _update(self) -> None:
        document, key = self._document, None
        if document.permissions.decide and (opened := document.opened_case) and document.reading:
            case = opened.case
            key = opened.study.directory, document.reading.key._replace(case=case.group or case.id)
        if key == self._case_key:
            return
        self._case_key, self.first = key, None
        if key and opened:
            readings = map(document.readings.load, get_group_cases(opened.study, opened.case))
            findings = [lesion.findings for reading in readings for lesion in reading.lesions]
            self.first = SecondDecision.from_findings(findings)
        self.draft = self.first
        self.changed.emit()
