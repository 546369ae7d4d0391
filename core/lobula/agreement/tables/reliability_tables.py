"""Inter-reader reliability of measurements: ICC, measurement error and Bland–Altman limits."""

from itertools import product
from typing import NamedTuple

import numpy as np

from lobula.agreement.comparison import Comparison, ValueGetter
from lobula.agreement.lesions import MatchedLesion, Member
from lobula.agreement.scoring import Score
from lobula.agreement.tables.table import Row, Table
from lobula.features.catalogue import FEATURES
from lobula.statistics.bootstrap import FloatArray, divide_or_nan
from lobula.statistics.estimates import Estimate
from lobula.statistics.reader_estimates import estimate_limits_of_agreement, estimate_reliability

PROBABILITY = "probability"
READER_PROBABILITY = "reader_probability"
# The probability, size and Chen's features, which compact views are limited to.
MAIN_MEASURES = (
    PROBABILITY,
    "area",
    "diameter",
    "nspd",
    "li",
    "enc",
    "ens",
    "ls_ratio",
    "dw_ratio",
)
SIZE_MEASURES = ("area", "diameter")
LIMIT_MEASURES = (*SIZE_MEASURES, PROBABILITY, READER_PROBABILITY)

# 95% of differences between two readers are below this many standard errors of measurement.
_REPEATABILITY_FACTOR = 1.96 * 2**0.5


class Measure(NamedTuple):
    name: str
    title: str
    description: str
    in_mm: bool = False

    def get_value(self, lesion: MatchedLesion, member: Member, score: Score) -> float | None:
        if self.name == PROBABILITY:
            return score.probability
        if self.name == READER_PROBABILITY:
            return member.mark.get_independent_rating("probability")
        if self.name == "area":
            return member.area if self.in_mm else member.mark.outline.area
        if self.name == "diameter":
            pixels = score.features.get("diameter_px")
            return pixels * lesion.case.scale[0] if pixels and self.in_mm else pixels
        return score.features.get(self.name)


def get_measures(in_mm: bool) -> dict[str, Measure]:
    unit = "mm" if in_mm else "px"
    all_measures = [
        Measure(PROBABILITY, "Model’s probability", "Of malignancy, from the reader’s outline."),
        Measure(
            READER_PROBABILITY, "Reader’s probability", "Of malignancy, as the reader judged it."
        ),
        Measure("area", f"Area, {unit}²", "The area inside the outline.", in_mm),
        Measure("diameter", f"Diameter, {unit}", "The outline’s longest diameter.", in_mm),
    ]
    features = [name for name in FEATURES if name not in ("area_px", "nspd_40")]
    features.sort(key=lambda name: name not in MAIN_MEASURES)
    all_measures += [
        Measure(name, FEATURES[name].title, FEATURES[name].meaning) for name in features
    ]
    return {measure.name: measure for measure in all_measures}


def get_comparison_measures(comparison: Comparison) -> dict[str, Measure]:
    """Return the measures by name. Sizes are in mm only if every lesion is calibrated."""
    return get_measures(in_mm=set(comparison.units) == {"mm"})


def build_reliability_table(comparison: Comparison) -> Table:
    rows = [
        row
        for m in get_comparison_measures(comparison).values()
        if (row := _build_reliability_row(comparison, m))
    ]
    form = "ICC(2,1)" if comparison.panel.same_readers else "ICC(1,1)"
    notes = []
    if any(row["measure"] == PROBABILITY for row in rows):
        notes += [
            f"Outlines without a probability: {n}. {reason}"
            for reason, n in comparison.skip_reason_counts.items()
        ]
        if any(score.trained_on_image for score in comparison.first_round_scores):
            notes.append(
                "The model was trained on some of these images, and may be steadier there."
            )
    elif comparison.skip_reason_counts:
        notes.append(f"There is no probability to compare. {comparison.no_model_reason}")
    return Table(
        "features",
        "Features and probability",
        f"The {form} is the share of the variation that lies between lesions, not readers: above "
        "0.9 is excellent, below 0.5 poor. The error is the SD of readers’ values for one lesion; "
        "95% of pairs of readers differ by less than the limit.",
        {
            "title": "Measure",
            "icc": "ICC (95% CI)",
            "error": "Error (95% CI)",
            "limit": "Limit",
            "icc_within": "ICC within a reader",
            "lesions": "Lesions",
        },
        rows,
        "No lesion has been measured from two outlines.",
        notes,
        random_reader_column="icc",
        row_unit_columns=("error", "limit"),
    )


def _build_reliability_row(comparison: Comparison, measure: Measure) -> Row | None:
    first_round_values = comparison.build_matrix(measure.get_value)
    values, patients = comparison.select_rated_rows(first_round_values)
    within = _estimate_repeatability(comparison, measure)
    if not len(values) and within is None:
        return None
    same_readers = comparison.panel.same_readers
    icc, error = estimate_reliability(
        comparison.bootstrap, values, patients, same_readers, same_readers
    )
    return {
        "measure": measure.name,
        "title": measure.title,
        "icc": icc,
        "error": error,
        "limit": None if error.value is None else _REPEATABILITY_FACTOR * error.value,
        "icc_within": within and within.icc,
        "lesions": len(values),
        "meaning": measure.description,
    }


class _Repeatability(NamedTuple):
    icc: Estimate
    error: Estimate
    repeat_count: int


def _estimate_repeatability(comparison: Comparison, measure: Measure) -> _Repeatability | None:
    """Estimate the reliability over rounds, with each reader's lesion as a subject."""
    if len(comparison.panel.rounds) < 2:
        return None
    get_value = measure.get_value
    rounds = np.dstack(
        [comparison.build_matrix(get_value), *_stack_later_rounds(comparison, get_value)]
    )
    lesions, readers = np.nonzero(np.isfinite(rounds).sum(axis=2) > 1)
    if not len(lesions):
        return None
    repeats, patients = rounds[lesions, readers], comparison.patients[lesions]
    icc, error = estimate_reliability(comparison.bootstrap, repeats, patients)
    return _Repeatability(icc, error, len(lesions))


def build_repeatability_table(comparison: Comparison) -> Table:
    rows: list[Row] = [
        {
            "measure": measure.name,
            "title": measure.title,
            "icc": within.icc,
            "error": within.error,
            "limit": within.error.scale_by(_REPEATABILITY_FACTOR),
            "repeats": within.repeat_count,
            "meaning": measure.description,
        }
        for measure in get_comparison_measures(comparison).values()
        if (within := _estimate_repeatability(comparison, measure))
    ]
    return Table(
        "repeatability",
        "Measurements, within readers",
        "The error is the SD of one reader’s values for one lesion over the rounds. 95% of repeats "
        "differ by less than the repeatability limit, which is 2.77 times the error.",
        {"title": "Measure", "icc": "ICC (95% CI)", "error": "Error"}
        | {"limit": "Repeatability limit", "repeats": "Repeats"},
        rows,
        "No reader has measured a lesion again in a later round.",
        row_unit_columns=("error", "limit"),
    )


def build_limit_table(comparison: Comparison) -> Table:
    measures = get_comparison_measures(comparison)
    rows: list[Row] = []
    for name, within, percent in product(LIMIT_MEASURES, (False, True), (False, True)):
        if percent and name not in SIZE_MEASURES:
            continue
        analysis = compute_bland_altman(comparison, name, within=within, percent=percent)
        if len(analysis.differences):
            title = f"{name.title()}, %" if percent else measures[name].title
            rows.append(
                {
                    "statistic": f"{name}{'_within' * within}{'_percent' * percent}",
                    "title": title,
                    "difference": analysis.difference_label,
                    **dict(zip(("bias", "lower", "upper"), analysis.limits, strict=True)),
                    "n": len(analysis.differences),
                }
            )
    return Table(
        "limits",
        "Limits of agreement",
        "95% of differences lie between the limits. Per cent is of the readers’ mean, "
        "which suits errors that grow with size.",
        {"title": "Measure", "difference": "Difference", "bias": "Bias (95% CI)"}
        | {"lower": "Lower limit", "upper": "Upper limit", "n": "n"},
        rows,
        "No lesion has been measured twice.",
        row_unit_columns=("upper", "lower", "bias"),
    )


def _stack_later_rounds(comparison: Comparison, get_value: ValueGetter) -> FloatArray:
    return np.stack(
        [comparison.build_matrix(get_value, round) for round in comparison.panel.later_rounds]
    )


class BlandAltman(NamedTuple):
    """A Bland–Altman analysis. `limits` are the bias and the lower and upper limits."""

    means: FloatArray
    differences: FloatArray
    limits: list[Estimate]
    difference_label: str  # names the minuend and the subtrahend


def compute_bland_altman(
    comparison: Comparison,
    measure: str,
    first: str | None = None,
    second: str | None = None,
    within: bool = False,
    percent: bool = False,
) -> BlandAltman:
    """Analyse the differences in `measure`: reader `first` minus reader `second`.

    If `second` is None, subtract the mean of the other readers. If both are None, pool all readers.
    If they are equal, compare that reader's first round with each later one; `within` does that
    for all readers. With `percent`, each difference is a percentage of the readers' mean.
    """
    get_value, readers = (
        get_comparison_measures(comparison)[measure].get_value,
        comparison.panel.readers,
    )
    values = comparison.build_matrix(get_value)
    present = np.isfinite(values)
    if not (first or within) and comparison.panel.same_readers and present.any(axis=0).sum() == 2:
        first, second = (readers[column] for column in np.flatnonzero(present.any(axis=0)))
    other_counts = present.sum(axis=1, keepdims=True) - 1
    others = (np.nansum(values, axis=1, keepdims=True) - values) / np.where(
        other_counts > 0, other_counts, np.nan
    )
    difference_label = f"{first or 'Each reader'} − {second or 'mean of the others'}"
    later = " and ".join(map(str, comparison.panel.later_rounds))
    if within:
        others = _stack_later_rounds(comparison, get_value)
        difference_label = f"Round 1 − round {later}"
    elif first is not None:
        column = [readers.index(first)]
        if second == first:
            others, difference_label = (
                _stack_later_rounds(comparison, get_value),
                f"{first}, round 1 − round {later}",
            )
        elif second is not None:
            others = np.broadcast_to(values[:, [readers.index(second)]], values.shape)
        values, others = values[:, column], others[..., column]
    # Weight all readers equally in the mean; otherwise one reader's error induces a trend.
    count = np.maximum(other_counts, 1) if second is None and not within else 1
    means = (values + others * count) / (count + 1)
    differences = divide_or_nan(100 * (values - others), means) if percent else values - others
    is_finite = np.isfinite(differences)
    patients = comparison.patients[np.nonzero(is_finite)[-2]]
    limits = estimate_limits_of_agreement(comparison.bootstrap, differences[is_finite], patients)
    if first is None and not within and len(patients):
        # Differences from the mean of the others sum to zero on each lesion.
        limits[0] = Estimate(0.0)
    return BlandAltman(means[is_finite], differences[is_finite], limits, difference_label)
