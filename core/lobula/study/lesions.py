"""Loading a reader's lesions, with all their views and priors, from a study."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lobula.annotations.readings import Delineation, Reading
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.reading_overrides import apply_reading_overrides
from lobula.io.views import View, create_views
from lobula.lesions.examinations import get_examination_key
from lobula.lesions.grouping import Lesion, group_lesions
from lobula.study.cases import Settings
from lobula.study.images.case_images import get_known_paths, open_case_image
from lobula.study.study import Study

# An examination with more images than this is a data set that was given one patient.
_MAX_RELATED_CASES = 200


@dataclass(frozen=True)
class CaseImageOpener:
    """A picklable callable that opens a case's image with one reading's overrides."""

    case: Case
    paths: tuple[str, ...]
    settings: Settings
    reading: Reading | None

    def __call__(self, frame: int) -> Image:
        image = open_case_image(self.case, list(self.paths), frame, self.settings)
        return apply_reading_overrides(image, self.reading) if self.reading else image


def create_study_views(
    study: Study,
    case: Case,
    delineations: Iterable[Delineation],
    reading: Reading | None,
    **fields: Any,
) -> list[View]:
    """Return the views of one reading or reference. Each can open its image, in any process."""
    if not (delineations := tuple(delineations)):
        return []
    pending_path = study.get_case_with_pending_path(case.id)[1]
    paths = (
        *([str(pending_path)] if pending_path else []),
        *get_known_paths(case, study.directory),
    )
    fields["open_image"] = CaseImageOpener(case, paths, study.settings, reading)
    fields["edition"] = reading.edition if reading else study.settings.edition
    return create_views(study.resolve_examination(case), delineations, reading, **fields)


def load_lesions(
    study: Study,
    readings: Iterable[Reading],
    load_reading: Callable[[Case], Reading],
    codes: Mapping[str, str] | None = None,
) -> tuple[list[Lesion], dict[str, Reading]]:
    """Return the lesions on and around one reader's `readings`, and all readings by case id.

    `load_reading` fetches that reader's readings of the other images of each examination, and of
    the cases that hold joined views and priors. `readings` take precedence over stored ones.
    """
    by_case = {reading.case: reading for reading in readings}
    pending_ids = [id for case_id in by_case for id in _find_related_case_ids(study, case_id)]
    pending_ids += [id for reading in by_case.values() for id in _iter_linked_case_ids(reading)]
    while pending_ids:
        if (case_id := pending_ids.pop()) not in by_case:
            with suppress(KeyError):  # A link may name a case that this copy of the study lacks.
                by_case[case_id] = load_reading(study.get_case(case_id))
                pending_ids += _iter_linked_case_ids(by_case[case_id])
    # Keep the study's order, so that the result does not depend on which images are open.
    positions = {id: n for n, id in enumerate(study.file.contents.cases) if id in by_case}
    views = []
    for case_id in sorted(by_case, key=lambda id: (positions.get(id, math.inf), id)):
        case, reading = study.get_case(case_id), by_case[case_id]
        if study.settings.blinded and not (study.settings.closed or case.group):
            case = replace(case, lesion="")  # These views are read independently.
        views += create_study_views(
            study, case, reading.lesions, reading, code=(codes or {}).get(case_id, "")
        )
    return group_lesions(views), by_case


def _find_related_case_ids(study: Study, case_id: str) -> list[str]:
    """Return the cases of the same examination or declared lesion, as far as blinding allows."""
    case = study.get_case(case_id)
    if study.settings.blinded and not study.settings.closed:
        return [other.id for other in study.cases if case.group and other.group == case.group]
    key = get_examination_key(case)
    related_ids = [
        other.id
        for other in study.cases
        if other.patient == case.patient
        and (get_examination_key(other) == key or (case.lesion and other.lesion == case.lesion))
    ]
    return related_ids if len(related_ids) <= _MAX_RELATED_CASES else []


def _iter_linked_case_ids(reading: Reading) -> Iterator[str]:
    for delineation in reading.lesions:
        yield from delineation.joined_cases
        yield from (link.case for link in (delineation.link, delineation.prior) if link)
