"""The choice of the one probability to display for the selected lesion, and of its range."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import lobula
from lobula.utils.formatting import format_count
from lobula_app.session.session import Session

if TYPE_CHECKING:
    from lobula.models.results import Explanation, Malignancy


@dataclass(frozen=True)
class LesionResult:
    """A lesion's probability over all of its views, with the active view's explanation."""

    lesion_id: str = ""
    malignancy: "Malignancy | None" = None
    explanation: "Explanation | None" = None
    is_current: bool = False
    warning: str = ""  # why a view is left out


def get_lesion_result(session: Session, previous: LesionResult) -> LesionResult:
    """Return the result to display. While views are being combined, it is `previous`, as stale."""
    live_analysis, analysis = session.live_analysis, session.lesion_analysis
    lesion_id = lesion.id if (lesion := session.lesions.selected) else ""
    view_malignancy = live_analysis.result.malignancy if live_analysis.result else None
    explanation = live_analysis.explanation if live_analysis.is_current else None
    if analysis.is_pending:
        is_same_lesion = lesion_id == previous.lesion_id and live_analysis.is_breast_mass
        is_measurable = live_analysis.geometry is not None
        return LesionResult(
            lesion_id, previous.malignancy if is_same_lesion and is_measurable else None
        )
    if analysis.assessment is None or (combined := analysis.assessment.malignancy) is None:
        warning = analysis.error and f"This view only: another cannot be read. {analysis.error}"
        is_current = live_analysis.is_current
        return LesionResult(lesion_id, view_malignancy, explanation, is_current, warning)
    skipped_count = len(analysis.assessment.results) - combined.view_count
    warning = ""
    if skipped_count:
        results = analysis.assessment.results.values()
        reason = next(filter(None, (result.declined for result in results)), "")
        warning = f"Left out: {format_count(skipped_count, 'view')}. {reason}".strip()
    if explanation and view_malignancy:
        explanation = lobula.analysis.combine_explanation(explanation, view_malignancy, combined)
    return LesionResult(lesion_id, combined, explanation, True, warning)
