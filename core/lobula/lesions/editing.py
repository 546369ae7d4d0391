"""Pure edits of lesions. Each returns the changed delineations, for `apply_edits`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import Delineation, Findings, Link, Origin, Reading
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.outline_formats.slices import group_slices
from lobula.io.views import View
from lobula.lesions.findings import update_findings
from lobula.lesions.grouping import Lesion, get_prior_error, get_reader_key, get_views_error

Edits = Mapping[Link, Delineation]


def get_join_error(first: Lesion, second: Lesion) -> str | None:
    """Return the reason that `first` and `second` cannot be one lesion, or None if they can."""
    if get_reader_key(first.views[0]) != get_reader_key(second.views[0]):
        return "These outlines are of different readers or rounds."
    if error := get_views_error(first.views, second.views):
        return error
    if first.modality and second.modality and first.modality != second.modality:
        return "These images are of different modalities."
    if _is_prior_of(first, second) or _is_prior_of(second, first):
        return "One of these is marked as the prior of the other. A prior is only compared."
    return None


def find_join_candidate(lesion: Lesion, lesions: Iterable[Lesion]) -> Lesion | None:
    """Return the one of `lesions` that `lesion` can join; None if there are none or several."""
    candidates = [other for other in lesions if get_join_error(other, lesion) is None]
    return candidates[0] if len(candidates) == 1 else None


def join_lesions(first: Lesion, second: Lesion) -> Edits:
    """Make one lesion of two. Each fills the findings and the prior that the other lacks."""
    if error := get_join_error(first, second):
        raise InputError(error)
    joined = Lesion(first.id, first.views + second.views, first.prior or second.prior)
    return set_findings(joined, joined.findings)


def split_view(lesion: Lesion, address: Link) -> Edits:
    """Make the view at `address` a lesion of its own, with a copy of the findings and no prior.

    If `lesion` is on several images, all frames of that image are split off together.
    """
    if len(lesion.views) < 2 or address not in {view.address for view in lesion.views}:
        raise InputError("This outline is not joined to another.")
    has_one_image = len(lesion.key_views) == 1
    separated = tuple(
        view
        for view in lesion.views
        if view.address == address or (view.case.id == address.case and not has_one_image)
    )
    remaining = replace(lesion, views=tuple(v for v in lesion.views if v not in separated))
    new_lesion = Lesion(derive_id(lesion.id, "split", *address), separated)
    return _store_structure(remaining) | _store_structure(new_lesion, clear_prior=True)


def set_findings(lesion: Lesion, findings: Findings) -> Edits:
    """Record `findings` on every view of `lesion`."""
    if len(lesion.views) == 1:
        return {lesion.views[0].address: replace(lesion.views[0].delineation, findings=findings)}
    return {
        address: replace(item, findings=update_findings(item.findings, lesion.findings, findings))
        for address, item in _store_structure(lesion).items()
    }


def set_prior(lesion: Lesion, prior: Lesion | None) -> Edits:
    """Mark `prior` as the earlier state of `lesion`. None removes the mark."""
    if prior and (error := get_prior_error(lesion, prior)):
        raise InputError(error)
    if prior and _is_prior_of(lesion, prior):
        raise InputError("This lesion is itself marked as the prior of that one.")
    if prior is None and lesion.prior and lesion.prior.id == lesion.id:
        # A data set gave both one id, which implies the prior.
        lesion = replace(lesion, id=derive_id(lesion.id, "no prior", *lesion.views[0].address))
    return _store_structure(replace(lesion, prior=prior), clear_prior=prior is None)


def apply_edits(edits: Edits, readings: Iterable[Reading]) -> list[Reading]:
    """Return those of `readings` that `edits` change. Raise CommittedError if one is committed."""
    changed_readings = []
    for reading in readings:
        updated = reading
        for delineation in reading.lesions:
            if (
                edited := edits.get(Link(reading.case, delineation.id), delineation)
            ) != delineation:
                updated = updated.with_lesion(edited)
        if updated is not reading:
            changed_readings.append(updated)
    return changed_readings


def create_delineations(
    outlines: Sequence[Outline], origin: Origin, findings: Findings | None = None
) -> tuple[Delineation, ...]:
    """Return a delineation for each outline, joined where they follow a lesion through frames.

    `group_slices` decides which outlines are one lesion. The result is in the order of `outlines`.
    """
    lesion_ids: dict[int, str] = {}
    for slices in group_slices(outlines, []):
        if len(slices) > 1:
            lesion_ids |= dict.fromkeys(map(id, slices), generate_id())
    return tuple(
        Delineation(outline, origin, findings or Findings(), lesion_id=lesion_ids.get(id(outline)))
        for outline in outlines
    )


def _store_structure(lesion: Lesion, clear_prior: bool = False) -> dict[Link, Delineation]:
    """Return the delineations with the lesion's id, cases and prior, in place of a `link`."""
    case_ids = [view.case.id for view in lesion.key_views]

    def get_prior_link(view: View) -> Link | None:
        if lesion.prior:
            return lesion.prior.views[0].address
        return None if clear_prior else view.delineation.prior  # Its case may not be loaded.

    return {
        view.address: replace(
            view.delineation,
            link=None,
            lesion_id=lesion.id,
            joined_cases=tuple(case_id for case_id in case_ids if case_id != view.case.id),
            prior=get_prior_link(view),
        )
        for view in lesion.views
    }


def _is_prior_of(earlier: Lesion, later: Lesion) -> bool:
    addresses = {view.address for view in earlier.views}
    return any(view.delineation.prior in addresses for view in later.views)
