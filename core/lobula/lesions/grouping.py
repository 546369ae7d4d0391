"""Lesions, derived from the views that readings store."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import product

from lobula.annotations.readings import Findings, Link
from lobula.io.cases import Case
from lobula.io.outline_formats.slices import group_slices
from lobula.io.views import View
from lobula.lesions.examinations import get_examination_key
from lobula.lesions.findings import find_conflicts, merge_findings
from lobula.lexicon import Modality
from lobula.utils.partition import DisjointSets


@dataclass(frozen=True, eq=False)
class Lesion:
    """One reader's finding in one examination, with a view for each outlined image and frame.

    `prior` is the same lesion in an earlier examination, without its own prior. It is compared,
    and contributes nothing to the findings, the dimensions or the probability.
    """

    id: str
    views: tuple[View, ...]
    prior: "Lesion | None" = None

    @cached_property
    def findings(self) -> Findings:
        merged = merge_findings([view.findings for view in self.views])
        return merged if merged.side or not self.side else replace(merged, side=self.side)

    @cached_property
    def conflicts(self) -> tuple[str, ...]:
        """The fields that were recorded differently on views before those were joined."""
        return find_conflicts([view.findings for view in self.views])

    @cached_property
    def key_views(self) -> tuple[View, ...]:
        """The largest outline on each image, so that a cine's frames count as one view."""
        views_by_case = defaultdict(list)
        for view in self.views:
            views_by_case[view.case.id].append(view)
        return tuple(
            max(views, key=lambda view: view.outline.area) for views in views_by_case.values()
        )

    @property
    def side(self) -> str | None:
        return next((view.side for view in self.views if view.side), None)

    @property
    def modality(self) -> Modality | None:
        return next((view.modality for view in self.views if view.modality), None)

    @property
    def exam_date(self) -> date | None:
        return next((view.case.exam_date for view in self.views if view.case.exam_date), None)

    @property
    def is_mass(self) -> bool:
        return self.views[0].is_mass

    def get_view(self, case_id: str, frame: int = 0) -> View | None:
        key = case_id, frame
        return next((view for view in self.views if _get_frame_key(view) == key), None)


def group_lesions(views: Iterable[View]) -> list[Lesion]:
    """Group `views` into lesions, in order of first appearance, and resolve their priors.

    Stored joins are checked again, since an undo or a change of side can invalidate one.
    """
    views_by_reader = defaultdict(list)
    positions = {}
    for position, view in enumerate(views):
        views_by_reader[get_reader_key(view)].append(view)
        positions[view] = position
    lesions = [
        lesion for members in views_by_reader.values() for lesion in _group_reader_views(members)
    ]
    return sorted(lesions, key=lambda lesion: positions[lesion.views[0]])


def group_frames(views: Sequence[View]) -> list[list[View]]:
    """Group the views of one image by lesion. Those without a lesion id are grouped by overlap."""
    by_outline = {id(view.outline): view for view in views if not view.delineation.lesion_id}
    slices = group_slices([view.outline for view in by_outline.values()], [])
    groups = [[by_outline[id(outline)] for outline in outlines] for outlines in slices]
    joined = [view for view in views if view.delineation.lesion_id]
    groups += [list(lesion.views) for lesion in group_lesions(joined)]
    return sorted(groups, key=lambda group: views.index(group[0]))


def partition_by_examination(lesions: Sequence[Lesion]) -> list[list[Lesion]]:
    """Group one reader's `lesions`. Pictures that a lesion joins are one examination."""
    examinations = DisjointSets[Hashable]()
    for lesion in lesions:
        examinations.merge_sets(get_examination_key(view.case) for view in lesion.views)
    groups = defaultdict(list)
    for lesion in lesions:
        groups[examinations.find_root(get_examination_key(lesion.views[0].case))].append(lesion)
    return list(groups.values())


def find_lesion(lesions: Iterable[Lesion], address: Link) -> Lesion | None:
    """Return the lesion that has the delineation at `address`."""
    matches = (item for item in lesions if any(view.address == address for view in item.views))
    return next(matches, None)


def get_reader_key(view: View) -> Hashable:
    return view.reading.key[:2] if view.reading else view.reader


def get_views_error(first: Sequence[View], second: Sequence[View]) -> str | None:
    """Return the reason that two groups of views cannot be one lesion, or None if they can."""
    if not set(map(_get_frame_key, first)).isdisjoint(map(_get_frame_key, second)):
        return "A lesion has one outline on each image. Choose the lesion on another view."
    for first_case, second_case in product(_get_cases(first), _get_cases(second)):
        if error := _get_patient_error(first_case, second_case):
            return error
        if _get_date_key(first_case) != _get_date_key(second_case):
            return "These images are not known to be of one patient on one date."
    if error := _get_side_error([*first, *second]):
        return error
    if first[0].findings.kind != second[0].findings.kind:
        return "These are different kinds of finding."
    return None


def get_prior_error(lesion: Lesion, prior: Lesion) -> str | None:
    """Return the reason that `prior` cannot be the earlier state of `lesion`, or None."""
    case, prior_case = lesion.views[0].case, prior.views[0].case
    if error := _get_patient_error(case, prior_case) or _get_side_error(lesion.views + prior.views):
        return error
    shares_image = {view.case.id for view in lesion.views} & {view.case.id for view in prior.views}
    if shares_image or (case.examination and case.examination == prior_case.examination):
        return "These images are of one examination. A prior is from an earlier one."
    if lesion.exam_date and prior.exam_date and prior.exam_date >= lesion.exam_date:
        return f"A prior must be earlier than {lesion.exam_date}; this one is of {prior.exam_date}."
    if lesion.modality and prior.modality and lesion.modality != prior.modality:
        return "Sizes are compared only between examinations of one modality."
    return None


def _group_reader_views(views: list[View]) -> list[Lesion]:
    by_address = {view.address: view for view in views}
    views_by_id = defaultdict(list)
    for view in views:
        views_by_id[_get_lesion_id(view, by_address)].append(view)
    lesions = [
        Lesion(lesion_id, tuple(group))
        for (lesion_id, _), members in views_by_id.items()
        for group in _split_incompatible_views(members)
    ]
    by_link, by_id = {}, defaultdict(list)
    for lesion in lesions:
        by_id[lesion.id].append(lesion)
        for view in lesion.views:
            by_link[view.address] = by_link[Link(view.case.id, lesion.id)] = lesion
    return [replace(item, prior=_find_prior(item, by_link, by_id[item.id])) for item in lesions]


def _get_lesion_id(view: View, by_address: dict[Link, View]) -> tuple[str, str]:
    """Return the lesion's id, and the case's id if no other case can share it."""
    delineation = view.delineation
    if delineation.lesion_id:
        return delineation.lesion_id, ""
    if delineation.link and (other := by_address.get(delineation.link)):
        is_mutual = other.delineation.link == view.address and not other.delineation.lesion_id
        if is_mutual and get_views_error([view], [other]) is None:
            return min(delineation.id, other.delineation.id), ""
    return (view.declared_lesion, "") if view.declared_lesion else (delineation.id, view.case.id)


def _split_incompatible_views(views: list[View]) -> list[list[View]]:
    groups: list[list[View]] = []
    for view in views:
        if group := next((item for item in groups if not get_views_error(item, [view])), None):
            group.append(view)
        else:
            groups.append([view])
    return groups


def _find_prior(
    lesion: Lesion, by_link: dict[Link, Lesion], same_id_lesions: list[Lesion]
) -> Lesion | None:
    """Return the marked prior, or else the latest earlier one of `same_id_lesions`."""
    links = (view.delineation.prior for view in lesion.views)
    marked = [by_link[link] for link in links if link and link in by_link]
    dated = [other for other in same_id_lesions if other.exam_date and lesion.exam_date]
    dated.sort(key=lambda other: other.exam_date or date.min, reverse=True)
    return next((other for other in marked + dated if not get_prior_error(lesion, other)), None)


def _get_patient_error(first: Case, second: Case) -> str | None:
    if first.patient == second.patient:
        return None
    if first.patient and second.patient:
        return "These images are of different patients."
    return "Only one of these images names its patient, so they may be of different patients."


def _get_side_error(views: Sequence[View]) -> str | None:
    if len({view.side for view in views} - {None}) > 1:
        return "These lesions are in different breasts."
    if len({view.case.side for view in views} - {None}) > 1:
        return "The images’ headers say that they are of different breasts."
    return None


def _get_cases(views: Sequence[View]) -> Iterable[Case]:
    return {view.case.id: view.case for view in views}.values()


def _get_date_key(case: Case) -> Hashable:
    return case.examination, case.exam_date


def _get_frame_key(view: View) -> tuple[str, int]:
    return view.case.id, view.delineation.frame
