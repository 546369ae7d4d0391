"""The gradebook as a table with one row for each student."""

from lobula.agreement.grading.gradebook import Gradebook, compute_weighted_score
from lobula.io.tables.table_writer import Record

__all__ = ["build_grade_rows"]

_SECONDS_PER_DAY = 86_400


def build_grade_rows(gradebook: Gradebook) -> list[Record]:
    """Return one record for each student, for `lobula.io.tables.table_writer.write_table`.

    Parameters
    ----------
    gradebook : Gradebook
        The result of `lobula.agreement.grading.gradebook.compute_gradebook`.

    Returns
    -------
    list of dict
        `reader` and `total`; each component's mean with its count, as `NAME` and `NAME_n`; counts
        of cases; and each case's weighted score under its code. Scores are percentages.
    """
    weights, rows = gradebook.grading.weights, []
    for student in gradebook.students:
        row: dict[str, object] = {
            "reader": student.name,
            "total": _to_percent(student.compute_total(weights)),
        }
        for name, mean in student.means.items():
            row |= {name: _to_percent(mean.value), f"{name}_n": mean.count}
        lateness = student.lateness.total_seconds() if student.lateness else 0
        row |= {
            "cases": len(student.cases),
            "cases_assessed": student.assessed_count,
            "cancers_missed": student.missed_cancer_count,
            "days_late": round(lateness / _SECONDS_PER_DAY, 2),
            "cases_after_release": student.unblinded_count,
        }
        for grade in student.cases:
            score = compute_weighted_score(grade.scores, weights)
            row[gradebook.codes[grade.case.id]] = _to_percent(score)
        rows.append(row)
    return list(rows)


def _to_percent(score: float | None) -> float | None:
    return None if score is None else round(100 * score, 1)
