"""The readers' consensus as a data set, which `lobula.export` writes in any format."""

from pathlib import Path

from lobula.agreement.consensus import ConsensusMethod, Votes
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.results import Agreement
from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Delineation, Reader, Reading
from lobula.errors import USER_ERRORS, InputError
from lobula.io.cases import Case
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.views import create_views
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["build_consensus_dataset"]


def build_consensus_dataset(
    agreement: Agreement, method: ConsensusMethod = "majority", progress: Progress = ignore_progress
) -> Dataset:
    """Return the consensus outline of each lesion, as the readings of one reader named `method`.

    A lesion has one if two or more readers, and at least half of its assessors, outlined it in the
    first round. It is computed on the image's pixels; holes are filled and the largest part kept.

    Parameters
    ----------
    agreement : Agreement
        The result of `lobula.agreement.results.compare_outlines`.
    method : {"majority", "staple"}
        How the outlines are combined.
    progress : callable
        Called with the completed and total case counts; it may raise to cancel.

    Returns
    -------
    Dataset
        For `lobula.export.writing.export_dataset`, where `file_names=True` keeps the cases' names.

    Raises
    ------
    InputError
        If no lesion has a consensus.
    """
    panel, rows = agreement.panel, []
    problems = list(panel.problems)
    for completed, (case, lesions) in enumerate(agreement.comparison.lesions_by_case.items()):
        progress(completed, len(panel.cases))
        if case.open_image and (shared := [lesion for lesion in lesions if lesion.has_consensus]):
            try:
                rows += _build_rows(shared, panel.codes[case], method)
            except USER_ERRORS as error:
                problems.append(f"{case.name}: {error}")
    if not rows:
        reason = "No lesion has been outlined by two readers and half of those who assessed it."
        raise InputError(next(iter(problems), reason))
    return Dataset(f"{panel.name}, {method} consensus", rows, tuple(problems))


def _build_rows(lesions: list[MatchedLesion], code: str, method: ConsensusMethod) -> list[Row]:
    panel_case, delineations = lesions[0].case, []
    assert panel_case.open_image
    image = panel_case.open_image(lesions[0].frame)
    case = Case.from_image(derive_id(code), image)
    for lesion in lesions:
        votes = Votes([member.mark.outline for member in lesion.first_round_members], cell_size=1)
        if parts := votes.trace_outlines(votes.get_consensus_mask(method)):
            delineations.append(
                Delineation(parts[0], "imported", id=derive_id(code, lesion.number))
            )
    reading = Reading(case.id, Reader(derive_id(method), method), lesions=tuple(delineations))
    return [
        Row(
            panel_case.name,
            image.path or Path(code),
            None,
            frame=view.delineation.frame,
            patient=panel_case.patient,
            reader=method,
            # The case's pathology says nothing of which of several lesions it concerns.
            malignant=panel_case.malignant if len(delineations) == 1 else None,
            stored=view,
        )
        for view in create_views(
            case, delineations, reading, code=code, open_image=panel_case.open_image
        )
    ]
