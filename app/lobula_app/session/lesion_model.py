"""The lesions around the open image, each with all its views, and the edits that span views."""

from collections import defaultdict
from collections.abc import Hashable

from PySide6.QtCore import QObject, Signal

from lobula.annotations.readings import Findings, Link, Reading
from lobula.errors import USER_ERRORS, InputError
from lobula.io.cases import Case
from lobula.lesions import editing
from lobula.lesions.grouping import Lesion, get_prior_error
from lobula.study.lesions import load_lesions
from lobula_app.session.document import Document
from lobula_app.session.navigation.hanging import Hanging


class LesionModel(QObject):
    """`lesions` holds those of the active image's examination, in the order of their numbers.

    `join_candidate` is the lesion that the selected one would join. `prior_candidate` is the
    (lesion, prior) pair, one of them selected, that would be marked. Both are on screen.
    """

    changed = Signal()

    def __init__(self, document: Document, hanging: Hanging, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._hanging = document, hanging
        self.lesions: list[Lesion] = []
        self.selected: Lesion | None = None
        self.join_candidate: Lesion | None = None
        self.prior_candidate: tuple[Lesion, Lesion] | None = None
        self._grouped_readings: list[Reading] = []
        self._by_address: dict[Link, Lesion] = {}
        self._by_examination: dict[Hashable, list[Lesion]] = {}
        document.changed.connect(self._update)

    def get_number(self, lesion: Lesion) -> int:
        """Return the number of `lesion` within its examination, from 1."""
        current = self._by_address[lesion.views[0].address]
        return self._by_examination[_get_numbering_key(current.views[0].case)].index(current) + 1

    def get_label(self, address: Link) -> tuple[str, bool]:
        """Return the text beside the outline at `address`, and whether to draw it as selected."""
        if (lesion := self._by_address.get(address)) is None:
            return "", False
        if later := self._find_later_lesion(lesion):
            return f"{self.get_number(later)} prior", self.selected in (lesion, later)
        is_selected = self.selected is not None and (
            lesion is self.selected or lesion is self._find_later_lesion(self.selected)
        )
        return str(self.get_number(lesion)), is_selected

    def find_delineation_id(self, case_id: str) -> str:
        """Return the id of the selected lesion's outline, or its prior's, on case `case_id`."""
        lesion = self.selected
        related = (lesion, lesion.prior, self._find_later_lesion(lesion)) if lesion else ()
        views = (view for item in related if item for view in item.key_views)
        return next((view.delineation.id for view in views if view.case.id == case_id), "")

    def set_findings(
        self, findings: Findings, description: str, merge_key: Hashable = None
    ) -> None:
        """Record `findings` on every view of the selected lesion, as one undo step."""
        if self.selected:
            try:
                self._apply(description, editing.set_findings(self.selected, findings), merge_key)
            except USER_ERRORS as error:
                self._document.failed.emit(str(error))

    def join(self, other: Lesion | None = None) -> None:
        """Join the selected lesion to `other`, by default the candidate; else raise InputError."""
        assert self.selected
        other = other or self.join_candidate or next(iter(self._get_displayed_lesions()), None)
        if other is None:
            raise InputError("Show the other view beside this one, and outline the lesion there.")
        self._apply("Join views", editing.join_lesions(other, self.selected))

    def split(self) -> None:
        """Make the active outline a lesion of its own."""
        document = self._document
        assert self.selected and document.reading and document.lesion
        address = Link(document.reading.case, document.lesion.id)
        self._apply("Separate view", editing.split_view(self.selected, address))

    def toggle_prior(self) -> bool:
        """Mark the candidate prior, or remove the existing mark. Return whether one is marked."""
        assert self.selected
        later = self.selected if self.selected.prior else self._find_later_lesion(self.selected)
        if later:
            self._apply("Remove prior", editing.set_prior(later, None))
            return False
        others = self._get_displayed_lesions()
        if not others:
            raise InputError("Show the prior beside this image, and outline the lesion on both.")
        pair = self.prior_candidate or self._find_prior_pair(others) or (self.selected, others[0])
        self._apply("Mark prior", editing.set_prior(*pair))
        return True

    def _apply(self, description: str, edits: editing.Edits, merge_key: Hashable = None) -> None:
        readings = editing.apply_edits(edits, self._document.readings.readings.values())
        self._document.edit_readings(description, readings, merge_key=merge_key)

    def _find_later_lesion(self, prior: Lesion) -> Lesion | None:
        address = prior.views[0].address
        matches = (
            lesion
            for lesion in self._by_address.values()
            if lesion.prior and lesion.prior.views[0].address == address
        )
        return next(matches, None)

    def _update(self) -> None:
        document = self._document
        self._group_readings()
        self.lesions, self.selected = [], None
        self.join_candidate = self.prior_candidate = None
        if opened_case := document.opened_case:
            case = opened_case.study.resolve_examination(opened_case.case)
            self.lesions = self._by_examination.get(_get_numbering_key(case), [])
            if document.lesion:
                self.selected = self._by_address.get(Link(case.id, document.lesion.id))
        if self.selected and document.permissions.edit:
            self._find_candidates(self.selected)
        self.changed.emit()

    def _group_readings(self) -> None:
        cache, opened_case = self._document.readings, self._document.opened_case
        readings = list(cache.readings.values()) if opened_case else []
        if list(map(id, readings)) == list(map(id, self._grouped_readings)):
            return
        lesions: list[Lesion] = []
        if opened_case:
            try:
                lesions = load_lesions(opened_case.study, readings, cache.load)[0]
            except USER_ERRORS as error:
                self._document.failed.emit(f"The lesion’s other views cannot be read. {error}")
        self._grouped_readings = readings
        self._by_address = {view.address: lesion for lesion in lesions for view in lesion.views}
        self._by_examination = defaultdict(list)
        for lesion in lesions:
            self._by_examination[_get_numbering_key(lesion.views[0].case)].append(lesion)

    def _find_candidates(self, selected: Lesion) -> None:
        others = self._get_displayed_lesions()
        joinable = (other for other in others if editing.get_join_error(other, selected) is None)
        self.join_candidate = next(joinable, None)
        is_compared = selected.prior or self._find_later_lesion(selected)
        if not (is_compared or self.join_candidate):
            self.prior_candidate = self._find_prior_pair(others)

    def _find_prior_pair(self, others: list[Lesion]) -> tuple[Lesion, Lesion] | None:
        """Without dates to order a pair, the selected lesion is taken to be the prior."""
        assert self.selected
        pairs = (
            pair for other in others for pair in ((other, self.selected), (self.selected, other))
        )
        return next((pair for pair in pairs if not (pair[0].prior or get_prior_error(*pair))), None)

    def _get_displayed_lesions(self) -> list[Lesion]:
        """Return the lesions in the other viewports, last selected first, then on other frames."""
        addresses: list[tuple[bool, Link]] = []
        for hung in sorted(
            self._hanging.hung_images, key=lambda hung: hung is self._hanging.active
        ):
            reading = self._hanging.get_reading(hung)
            is_active = hung is self._hanging.active
            for item in reading.lesions:
                if not (is_active and item in self._document.lesions):
                    is_preferred = item.id == hung.selected_id and not is_active
                    addresses.append((not is_preferred, Link(reading.case, item.id)))
        addresses.sort(key=lambda item: item[0])
        lesions = (self._by_address.get(address) for _, address in addresses)
        return [item for item in dict.fromkeys(lesions) if item and item is not self.selected]


def _get_numbering_key(case: Case) -> Hashable:
    return case.patient, case.examination, case.exam_date
