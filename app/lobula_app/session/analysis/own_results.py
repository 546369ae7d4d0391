"""A student's grades on the cases whose answers they may see."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import lobula
from lobula.study.blinding import get_permissions
from lobula_app.session.document import Document

if TYPE_CHECKING:
    from lobula.agreement.grading.scores import CaseGrade


def prepare_own_grades(document: Document) -> Callable[[], list["CaseGrade"]]:
    """Return a task for a worker. It includes the open reading, whose save may still be queued."""
    assert document.opened_case and document.reading
    study, current = document.opened_case.study, document.reading

    def compute_grades() -> list["CaseGrade"]:
        stored = (
            reading
            for reading in study.load_readings(current.reader)
            if reading.round == current.round
        )
        readings = {reading.case: reading for reading in (*stored, current)}
        statuses = {case_id: reading.status for case_id, reading in readings.items()}
        return lobula.agreement.grading.gradebook.grade_own_readings(
            study,
            [
                reading
                for reading in readings.values()
                if reading.committed and get_permissions(study, reading, statuses).reference
            ],
        )

    return compute_grades
