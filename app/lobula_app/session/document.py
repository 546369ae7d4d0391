"""The open case's reading, and every change to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from lobula.annotations.readings import (
    Caliper,
    Delineation,
    Findings,
    Origin,
    Reading,
    SecondDecision,
    Suggestions,
)
from lobula.errors import USER_ERRORS, InputError
from lobula.geometry.editing import compute_iou
from lobula.geometry.outline import Outline, OutlineError
from lobula.geometry.validation import validate_outline
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.reading_overrides import can_declare_modality
from lobula.lexicon import Modality
from lobula.study.blinding import (
    Permissions,
    check_required_fields,
    commit_case,
    get_group_cases,
    get_permissions,
)
from lobula.study.cases import Reference
from lobula.study.storage.save_queue import SaveQueue
from lobula.study.unblinding import is_round_unblinded
from lobula_app.session.opened_case import OpenedCase, apply_overrides
from lobula_app.session.reading_cache import ReadingCache
from lobula_app.session.reading_edits import (
    EditCommand,
    EditState,
    apply_difference,
    get_undoable_content,
    strip_suggestions,
)
from lobula_app.session.stopwatch import Stopwatch
from lobula_app.session.undo_stacks import UndoStacks
from lobula_app.tools.base import Draft
from lobula_app.widgets.tasks import LatestWorker

_NO_PERMISSIONS = Permissions(False, False, False, False, False, False, False)
# A new outline with more than this overlap with an existing lesion replaces that lesion's outline.
_SAME_LESION_OVERLAP = 0.5


class Document(QObject):
    """The open case and its undoable edits.

    `changing` is emitted for each preview, and `changed` once an edit is on the undo stack
    and queued for saving.
    """

    about_to_leave = Signal()  # slots must finish any edit on this case or frame
    opened = Signal()
    image_changed = Signal()
    changing = Signal()
    changed = Signal()
    failed = Signal(str)

    def __init__(self, save_queue: SaveQueue, parent: QObject) -> None:
        super().__init__(parent)
        self.save_queue = save_queue
        self.readings = ReadingCache(save_queue)
        self.undo_group = UndoStacks(self)
        self.stopwatch = Stopwatch()
        self.opened_case: OpenedCase | None = None
        self.reading: Reading | None = None
        self.image: Image | None = None
        self.draft: Draft | None = None
        self.permissions = _NO_PERMISSIONS
        self.source_frame: Image | None = None  # `image` without the reading's overrides
        self._directory_modality: Modality | None = None
        self._age: float | None = None
        self._selected_id = ""
        self._selected_caliper_id = ""
        self._caliper_draft: Caliper | None = None
        self._is_edited = False
        self._frame_worker = LatestWorker(self)

    # The case and its frame

    def open_case(
        self,
        opened_case: OpenedCase,
        directory_modality: Modality | None,
        frame: Image,
        lesion_id: str = "",
    ) -> None:
        """Show `frame` of a case whose reading is in `readings`. Finish pending edits first."""
        self._leave_case()
        reading = self.readings.load(opened_case.case)
        self.opened_case, self.reading, self.source_frame = opened_case, reading, frame
        self._directory_modality, self._is_edited = directory_modality, False
        self._selected_id = lesion_id
        self.permissions = self._get_permissions()
        self.undo_group.activate_stack(opened_case.key, reading, self.permissions.edit)
        self._age = opened_case.get_age()
        self.image = self._apply_overrides()
        if (
            reading.lesions
            and self.can_declare_modality
            and self._declared_modality != reading.modality
        ):
            self.amend_reading(lambda reading: reading)  # Store the newly declared modality.
        self.opened.emit()
        self.changed.emit()

    def close_case(self) -> None:
        self._leave_case()
        self.opened_case = self.reading = self.image = self.source_frame = None
        self.permissions = _NO_PERMISSIONS
        self.opened.emit()
        self.changed.emit()

    def stop(self) -> None:
        self._frame_worker.close()

    def finish_pending_edit(self) -> None:
        """Finish any edit in progress, and record the time spent on a blinded case."""
        self.about_to_leave.emit()
        if self.opened_case and self.reading and self.opened_case.study.settings.blinded:
            self.amend_reading(lambda reading: reading)

    def _leave_case(self) -> None:
        self._frame_worker.cancel_pending_requests()
        self.stopwatch.take_lap()
        self._selected_caliper_id, self._caliper_draft = "", None
        if self.opened_case and self.reading:
            self.undo_group.deactivate_stack(self.opened_case.key, self.reading)

    def update_reference(self, case: Case, reference: Reference) -> None:
        if self.opened_case and self.opened_case.case.id == case.id:
            self.opened_case = replace(self.opened_case, reference=reference)
            self.changed.emit()

    def show_frame(self, frame: int) -> None:
        if self.source_frame is None:
            return
        if frame == self.source_frame.frame:
            self.cancel_frame_request()
        else:
            self._frame_worker.submit(
                partial(self.source_frame.at_frame, frame), self._on_frame_loaded, self.failed.emit
            )

    def cancel_frame_request(self) -> None:
        self._frame_worker.cancel_pending_requests()

    def _on_frame_loaded(self, frame: Image) -> None:
        self.about_to_leave.emit()
        self.source_frame = frame
        self._refresh_image()
        self.changed.emit()

    def _refresh_image(self) -> None:
        self.image = self._apply_overrides()
        self.image_changed.emit()

    def _apply_overrides(self) -> Image:
        assert self.source_frame and self.reading
        return apply_overrides(self.source_frame, self.reading, self._directory_modality, self._age)

    # Age and rotation

    @property
    def can_set_age(self) -> bool:
        return self.opened_case is not None and not self.opened_case.study.settings.blinded

    def set_age(self, age: float | None) -> None:
        """Store the patient's `age` in years for the examination. None restores the header's."""
        if not (self.opened_case and self.can_set_age):
            return
        study, case = self.opened_case.study, self.opened_case.case
        try:
            study.set_age(case, age)
            self._age = age or study.open_case_image(case).age
        except (InputError, OSError) as error:
            self.failed.emit(f"The age was not changed: {error}")
            return
        self._refresh_model_inputs()

    def set_rotation(self, rotation: int) -> None:
        """Store the anticlockwise `rotation` in degrees that puts the skin at the top."""
        self._is_edited = True
        self.amend_reading(lambda reading: replace(reading, rotation=rotation))
        self._refresh_model_inputs()

    def _refresh_model_inputs(self) -> None:
        """Apply a changed input of the models, and discard the suggestions that preceded it."""
        assert self.reading
        self._refresh_image()
        if self.reading.status != "unread":
            self.amend_reading(
                lambda reading: replace(reading, lesions=strip_suggestions(reading.lesions))
            )
        self.changed.emit()

    # Modality

    @property
    def can_declare_modality(self) -> bool:
        return self.source_frame is not None and can_declare_modality(self.source_frame)

    @property
    def needs_modality(self) -> bool:
        return self.image is not None and self.can_declare_modality and not self._declared_modality

    @property
    def _declared_modality(self) -> Modality | None:
        return (self.reading and self.reading.modality) or self._directory_modality

    def declare_modality(self, modality: Modality) -> None:
        assert self.reading
        self._directory_modality, self._is_edited = modality, True
        self.reading = replace(self.reading, modality=None)
        self.readings.put(self.reading)
        self._refresh_model_inputs()

    # Lesions

    @property
    def lesions(self) -> tuple[Delineation, ...]:
        """The lesions on the displayed frame."""
        return (
            self.reading.get_frame_lesions(self.image.frame) if self.reading and self.image else ()
        )

    @property
    def lesion(self) -> Delineation | None:
        matches = (lesion for lesion in self.lesions if lesion.id == self._selected_id)
        return next(matches, None) or next(iter(self.lesions), None)

    @property
    def outlines(self) -> Sequence[Outline]:
        return [lesion.outline for lesion in self.lesions]

    @property
    def outline(self) -> Outline | None:
        return lesion.outline if (lesion := self.lesion) else None

    def select_lesion(self, lesion_id: str) -> None:
        self._selected_id = lesion_id
        if self.reading and (lesion := self.reading.get_lesion(lesion_id)):
            self.show_frame(lesion.frame)
        self.changed.emit()

    def select_outline(self, outline: Outline) -> None:
        if outline is not self.outline:
            self.select_lesion(
                next(lesion.id for lesion in self.lesions if lesion.outline is outline)
            )

    def create_lesion(self, outline: Outline, origin: Origin) -> Delineation:
        """Create a lesion on the displayed frame, unless `outline` specifies another frame."""
        assert self.image and self.opened_case
        if outline.frame is None and self.image.frames > 1:
            outline = Outline(outline.points, outline.label, self.image.frame)
        return Delineation(outline, origin, Findings(side=self.opened_case.case.side))

    # Calipers

    @property
    def calipers(self) -> tuple[Caliper, ...]:
        """The saved calipers on the displayed frame."""
        return (
            self.reading.get_frame_calipers(self.image.frame) if self.reading and self.image else ()
        )

    @property
    def caliper(self) -> Caliper | None:
        """The caliper that is being drawn, or else the selected one."""
        matches = (item for item in self.calipers if item.id == self._selected_caliper_id)
        return self._caliper_draft or next(matches, None)

    def select_caliper(self, caliper_id: str) -> None:
        if caliper_id != self._selected_caliper_id:
            self._selected_caliper_id = caliper_id
            self.changed.emit()

    def preview_caliper(self, caliper: Caliper | None) -> None:
        if caliper is not self._caliper_draft:
            self._caliper_draft = caliper
            self.changing.emit()

    def apply_caliper(self, caliper: Caliper, description: str) -> None:
        """Save and select `caliper`. In a locked reading it stays on screen, unsaved."""
        self._selected_caliper_id = caliper.id
        self.preview_caliper(None if self.permissions.edit else caliper)
        self.edit_reading(description, lambda reading: reading.with_caliper(caliper))

    def delete_caliper(self, caliper: Caliper) -> None:
        self.edit_reading("Delete caliper", lambda reading: reading.without_caliper(caliper.id))

    # Edits

    def preview_draft(self, draft: Draft | None) -> None:
        if draft is not self.draft:
            self.draft = draft
            self.changing.emit()

    def apply_draft(self, draft: Draft, description: str) -> None:
        assert self.image
        if draft.is_new:
            validate_outline(draft.outline, self.image.pixel_aspect)
        lesion = self._find_redrawn_lesion(draft.outline) if draft.is_new else self.lesion
        if lesion is None:
            lesion = self.create_lesion(draft.outline, draft.origin)
        elif draft.outline != lesion.outline:
            origin = draft.origin if draft.is_new or draft.origin == "assisted" else lesion.origin
            outline = lesion.outline.with_points(draft.outline.points)
            lesion = replace(lesion.with_outline(outline), origin=origin)
        self.draft = None
        self.edit_lesion(description, lesion)
        self.changing.emit()

    def edit_lesion(
        self, description: str, lesion: Delineation, merge_key: Hashable = None
    ) -> None:
        self.edit_reading(
            description, lambda reading: reading.with_lesion(lesion), lesion.id, merge_key
        )

    def edit_reading(
        self,
        description: str,
        change: Callable[[Reading], Reading],
        select_id: str = "",
        merge_key: Hashable = None,
    ) -> None:
        """Apply `change` as one undo step. Consecutive steps with one `merge_key` are merged."""
        if self.permissions.edit and self.reading:
            self.edit_readings(description, [change(self.reading)], select_id, merge_key)

    def edit_readings(
        self,
        description: str,
        readings: Sequence[Reading],
        select_id: str = "",
        merge_key: Hashable = None,
    ) -> None:
        """Replace `readings`, of this case and of related ones, as one undo step of this case."""
        selected_id = self.lesion.id if self.lesion else ""
        current = self.readings.readings
        after = {
            reading.case: reading
            for reading in readings
            if get_undoable_content(reading) != get_undoable_content(current[reading.case])
        }
        if after and self.permissions.edit:
            states = (
                EditState({case_id: current[case_id] for case_id in after}, selected_id),
                EditState(after, select_id or selected_id),
            )
            command = EditCommand(description, *states, self._apply_edit, merge_key)
            self.undo_group.activeStack().push(command)

    def amend_reading(self, change: Callable[[Reading], Reading]) -> None:
        """Apply and save `change` without adding an undo step."""
        if not self.permissions.edit or self.opened_case is None or self.reading is None:
            return
        seconds = self.reading.seconds + self.stopwatch.take_lap()
        modality = self._declared_modality if self.can_declare_modality else self.reading.modality
        self.reading = replace(self.reading, seconds=seconds, modality=modality)
        self.reading = change(self.reading)
        self.opened_case.study.note_edited_file(self.opened_case.case, self.opened_case.image)
        self.readings.save(self.reading)

    def save_other_reading(self, reading: Reading) -> None:
        """Save `reading` of a case that is not active, and keep that case's undo stack valid."""
        assert self.opened_case
        self.undo_group.accept_change((self.opened_case.study.directory, reading.key), reading)
        self.readings.save(reading)

    def mark_done(self, done: bool, other_cases: Sequence[Case] = ()) -> None:
        self.about_to_leave.emit()
        for case in other_cases:
            self.save_other_reading(replace(self.readings.load(case), done=done))
        self.amend_reading(lambda reading: replace(reading, done=done))
        self.changed.emit()

    def commit_reading(self) -> None:
        """Commit this reading and those of the case's other views, or raise and commit none."""
        self.finish_pending_edit()
        assert self.opened_case and self.reading
        study, case = self.opened_case.study, self.opened_case.case
        readings = [self.readings.load(member) for member in get_group_cases(study, case)]
        for reading in readings:
            check_required_fields(study, reading)
        self._save_case_readings(commit_case(study, readings, is_round_unblinded(study.settings)))

    def commit_second_decision(self, decision: SecondDecision) -> None:
        """Commit the locked readings of this case's views with the aided `decision`."""
        assert self.opened_case and self.permissions.decide
        study, case = self.opened_case.study, self.opened_case.case
        decision = replace(decision, seconds=self.stopwatch.take_lap())
        readings = [self.readings.load(member) for member in get_group_cases(study, case)]
        unblinded = is_round_unblinded(study.settings)
        self._save_case_readings(
            [r.decide_again(decision, unblinded) for r in readings if r.locked and not r.committed]
        )

    def _save_case_readings(self, readings: Sequence[Reading]) -> None:
        assert self.reading
        for reading in readings:
            if reading.case == self.reading.case:
                self.reading = reading
                self.readings.save(reading)
            else:
                self.save_other_reading(reading)
        self.refresh_permissions()

    def _get_permissions(self) -> Permissions:
        assert self.opened_case and self.reading
        statuses = {case_id: reading.status for case_id, reading in self.readings.readings.items()}
        return get_permissions(self.opened_case.study, self.reading, statuses)

    def refresh_permissions(self) -> None:
        if self.opened_case and self.reading:
            self.permissions = self._get_permissions()
            if not self.permissions.edit:
                self.undo_group.activeStack().clear()
            self.changed.emit()

    def record_suggestions(self, suggestions: Suggestions) -> None:
        """Store the suggestions displayed to the reader, unless the case was only viewed."""
        if self._is_edited and (lesion := self.lesion) and lesion.suggestions != suggestions:
            updated_lesion = replace(lesion, suggestions=suggestions)
            self.amend_reading(lambda reading: reading.with_lesion(updated_lesion))

    def _apply_edit(self, source: EditState, target: EditState) -> None:
        assert self.opened_case and self.reading
        previous, self._is_edited = self.reading, True
        for case_id in target.readings:
            change = partial(
                apply_difference, source=source.readings[case_id], target=target.readings[case_id]
            )
            if case_id == previous.case:
                self.amend_reading(change)
                continue
            try:
                other = self.readings.load(self.opened_case.study.get_case(case_id))
                if not (other.committed or other.locked):
                    self.save_other_reading(change(other))
            except USER_ERRORS as error:
                self.failed.emit(f"The lesion’s other view was not changed. {error}")
        if self.reading.mm_per_pixel != previous.mm_per_pixel:
            self._refresh_image()
        # If the edit is of another cine frame, display that frame.
        lesions, calipers = (
            set(strip_suggestions(previous.lesions)) ^ set(strip_suggestions(self.reading.lesions)),
            set(previous.calipers) ^ set(self.reading.calipers),
        )
        frames = {item.frame for item in lesions} | {item.frame for item in calipers}
        self._selected_id = target.selected_id
        if (selected := self.reading.get_lesion(target.selected_id)) and selected.frame in frames:
            self.show_frame(selected.frame)
        elif frames and self.image and self.image.frame not in frames:
            self.show_frame(min(frames))
        self.changed.emit()

    def _find_redrawn_lesion(self, outline: Outline) -> Delineation | None:
        for lesion in self.lesions:
            try:
                if compute_iou(lesion.outline, outline) > _SAME_LESION_OVERLAP:
                    return lesion
            except OutlineError:
                continue  # An imported outline may enclose nothing.
        return None
