"""Assembling the report of the examination that a reader has open in a study."""

from collections.abc import Callable
from dataclasses import replace

from lobula.annotations.readings import Reading
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.views import View
from lobula.lesions.calipers import describe_other_calipers
from lobula.lesions.examinations import get_examination_key
from lobula.lesions.grouping import Lesion, partition_by_examination
from lobula.reports.examination import ExaminationReport
from lobula.study.blinding import get_case_codes, get_permissions
from lobula.study.lesions import load_lesions
from lobula.study.study import Study


def load_examination_report(
    study: Study, reading: Reading, load_reading: Callable[[Case], Reading]
) -> ExaminationReport:
    """Return the report of the examination of `reading`, without the models' results.

    `load_reading` fetches the same reader's other readings. Raise InputError if the examination
    has no outline, or if an image cannot be opened.
    """
    codes = get_case_codes(study, reading.round)
    lesions, readings = load_lesions(study, [reading], load_reading, codes)
    cases = {id: study.resolve_examination(study.get_case(id)) for id in readings}
    for members in partition_by_examination(lesions):
        keys = {get_examination_key(view.case) for lesion in members for view in lesion.views}
        if get_examination_key(cases[reading.case]) in keys:
            break
    else:
        raise InputError("Outline a lesion in this examination first.")
    examination_readings = [
        item for id, item in readings.items() if get_examination_key(cases[id]) in keys
    ]
    return ExaminationReport(
        list(map(_open_images, members)),
        is_blinded=not get_permissions(study, reading).model,
        other_calipers=[
            text
            for item in examination_readings
            for text in describe_other_calipers(cases[item.case], item, codes.get(item.case, ""))
        ],
    )


def _open_images(lesion: Lesion) -> Lesion:
    """Return `lesion` with every image open, so that sizes come from each file's own scale."""
    first_views: dict[str, View] = {}
    views = tuple(
        view.with_image(first_views.setdefault(view.case.id, view).image) for view in lesion.views
    )
    return replace(lesion, views=views, prior=lesion.prior and _open_images(lesion.prior))
