"""Storing the readers' consensus as a study's reference outlines."""

from collections.abc import Sequence
from dataclasses import replace

from lobula.agreement.consensus import CONSENSUS_TITLES, ConsensusMethod
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.panel import CONSENSUS_PREFIX
from lobula.annotations.readings import Delineation
from lobula.geometry.outline import Outline
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["adopt_consensus"]


def adopt_consensus(
    study: Study,
    lesions: Sequence[MatchedLesion],
    method: ConsensusMethod = "majority",
    progress: Progress = ignore_progress,
) -> int:
    """Store the readers' consensus as the reference of every case that has no reference outline.

    A lesion gets one if two or more readers, and at least half of its assessors, outlined it.

    Parameters
    ----------
    study : Study
        The organiser's study.
    lesions : sequence of MatchedLesion
        The `lesions` of its `Agreement`.
    method : {"majority", "staple"}
        How the outlines are combined.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.

    Returns
    -------
    int
        The number of reference outlines that were stored.
    """
    candidates = [
        lesion
        for lesion in lesions
        if lesion.has_consensus
        and study.read_reference(study.get_case(lesion.case.id)).lesions is None
    ]
    outlines = {}
    for completed, lesion in enumerate(candidates):
        progress(completed, len(candidates))
        votes = lesion.build_votes()
        if outline := votes.trace_smooth_outline(votes.get_consensus_mask(method)):
            outlines[lesion] = outline
    # Written last, so that a cancellation leaves no case with only some of its lesions.
    for lesion, outline in outlines.items():
        adopt_reference(study, lesion, outline, method, is_adjusted=False)
    return len(outlines)


def adopt_reference(
    study: Study,
    lesion: MatchedLesion,
    outline: Outline,
    method: ConsensusMethod,
    is_adjusted: bool = True,
) -> None:
    """Store the consensus `outline` as the reference of `lesion`, keeping other answers."""
    case = study.get_case(lesion.case.id)
    reference = study.load_reference(case)
    outline = Outline(outline.points, frame=lesion.frame)
    lesions = list(reference.lesions or ())
    previous_outline = lesion.reference.mark.outline if lesion.reference else None
    index = next(
        (n for n, candidate in enumerate(lesions) if candidate.outline == previous_outline), None
    )
    if index is None:
        lesions.append(Delineation(outline))
    else:
        lesions[index] = lesions[index].with_outline(outline)
    source = (
        f"{CONSENSUS_PREFIX} of {len(lesion.first_round_members)} readers "
        f"({CONSENSUS_TITLES[method]}){', as the organiser adjusted it' * is_adjusted}"
    )
    study.set_reference(case, replace(reference, lesions=tuple(lesions), source=source))
