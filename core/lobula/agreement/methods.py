"""The methods section of a paper, after GRRAS (Kottner et al., J Clin Epidemiol 2011;64:96-106)."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy
import scipy
import shapely

import lobula
from lobula.agreement.comparison import Comparison
from lobula.agreement.conditions import describe_unblinded_readings
from lobula.agreement.consensus import REGION_MARGIN, STAPLE_THRESHOLD
from lobula.agreement.panel import CONSENSUS_PREFIX, Panel
from lobula.agreement.tables.diagnosis_tables import PROBABILITY_THRESHOLD
from lobula.agreement.tables.mrmc_tables import ALL_READERS
from lobula.agreement.tables.table import Row
from lobula.geometry.boundary_distances import BOUNDARY_SAMPLE_COUNT
from lobula.geometry.regions import MIN_OVERLAP
from lobula.statistics.estimates import MIN_PATIENTS, MIN_READERS
from lobula.utils.formatting import format_count

# Returns the rows of a table by its name: none if the table is not among the results.
RowGetter = Callable[[str], Sequence[Row]]

PLACEHOLDER_PREFIX = "[AUTHOR:"
_EDITIONS = {"v2025": "v2025", "fifth": "fifth edition"}
_UNIT_TEXTS = {
    "mm": "in millimetres on calibrated images",
    "px": "in pixels on uncalibrated images",
}


def format_sample_summary(comparison: Comparison) -> str:
    panel = comparison.panel
    responses = [response for case in panel.cases for response in case.responses]
    answer_counts = Counter(response.answer for response in responses if response.round == 1)
    reader_count = len({response.reader for response in responses})
    readers_text = (
        format_count(reader_count, "reader")
        if panel.same_readers
        else f"Up to {comparison.reader_count} readers a case"
    )
    patient_count = len(set(comparison.case_patients.tolist()))
    patients_text = (
        f" of {format_count(patient_count, 'patient')}"
        if any(c.patient for c in panel.cases)
        else ""
    )
    unread_count = reader_count * len(panel.cases) - answer_counts.total()
    lesions = [lesion for lesion in comparison.lesions if lesion.first_round_members]
    sentences = [
        f"{readers_text} gave {format_count(answer_counts.total(), 'reading')} "
        f"of {format_count(len(panel.cases), 'case')}"
        f"{patients_text}: {answer_counts['outlined']:,} outlined, "
        f"{answer_counts['no lesion']:,} “no lesion” and "
        f"{answer_counts['cannot assess']:,} “cannot assess”"
        + (f"; {unread_count:,} missing." if panel.same_readers else "."),
        f"They outlined {format_count(len(lesions), 'lesion')}, "
        f"{sum(len(lesion.first_round_members) > 1 for lesion in lesions):,} "
        "of them by two or more readers.",
    ]
    if repeat_count := sum(response.round > 1 for response in responses):
        later_round_count = len(panel.later_rounds)
        rounds = (
            "A second round"
            if panel.later_rounds == [2]
            else format_count(later_round_count, "later round")
        )
        sentences.append(f"{rounds} added {format_count(repeat_count, 'reading')}.")
    if panel.aided_count:
        sentences.append(f"There were {format_count(panel.aided_count, 'aided reading')} besides.")
    sentences.append(describe_unblinded_readings(panel.unblinded_count, panel.includes_unblinded))
    return " ".join(filter(None, sentences))


def format_methods(comparison: Comparison, get_rows: RowGetter) -> str:
    """Return paragraphs on the analyses that gave results, with placeholders for the author."""
    sections = {
        "Cases": _iter_case_sentences(comparison),
        "Readers": _iter_reader_sentences(comparison),
        "Reading": _iter_reading_sentences(comparison, get_rows),
        "Sample": _iter_sample_sentences(comparison),
        "Outlines": _iter_outline_sentences(comparison, get_rows),
        "Statistics": _iter_statistics_sentences(comparison, get_rows),
        "Intervals": _iter_interval_sentences(comparison, get_rows),
    }
    texts = {title: " ".join(filter(None, sentences)) for title, sentences in sections.items()}
    paragraphs = [f"{title}. {text}" for title, text in texts.items() if text]
    return "\n\n".join(filter(None, [comparison.panel.notice, *paragraphs]))


def _format_placeholder(request: str) -> str:
    return f"{PLACEHOLDER_PREFIX} {request}]"


def _iter_case_sentences(comparison: Comparison) -> Iterator[str]:
    panel = comparison.panel
    yield f"This study of reliability and agreement analysed “{panel.name}”."
    if panel.source:
        yield f"Its source is credited as “{' '.join(panel.source.split()).rstrip('.')}”."
    else:
        yield _format_placeholder("name the source of the images, and any ethics approval.")
    yield _format_placeholder(
        "describe the patient population, the imaging equipment, how cases were sampled "
        "(consecutive, random or selected), and how the numbers of cases and readers were chosen."
    )
    counts = Counter(case.malignant for case in panel.cases)
    if counts[True] or counts[False]:
        unknown_text = f", and unknown in {counts[None]:,}" * bool(counts[None])
        yield (
            f"The diagnosis was malignant in {format_count(counts[True], 'case')} and benign in "
            f"{counts[False]:,}{unknown_text}."
        )
        yield _format_placeholder("state how the diagnosis was established.")
    origins = {mark.origin for case in panel.cases for mark in case.reference}
    if any(origin.startswith(CONSENSUS_PREFIX) for origin in origins):
        yield "Reference outlines were derived from a consensus of these readers’ own outlines."
    if any("STAPLE" in origin for origin in origins):
        yield (
            f"STAPLE saw the outlines’ bounding box widened by {REGION_MARGIN:.0%} on each side, "
            f"and was thresholded at {STAPLE_THRESHOLD}."
        )
    if not all(origin.startswith(CONSENSUS_PREFIX) for origin in origins):
        yield _format_placeholder("state who made the reference outlines, and how.")
    if panel.subgroup:
        yield f"The analysis was restricted to the subgroup “{panel.subgroup}”."


def _iter_reader_sentences(comparison: Comparison) -> Iterator[str]:
    panel = comparison.panel
    experience = {
        response.reader: value
        for case in panel.cases
        for response in case.all_responses
        for name, value in response.attributes.items()
        if "experience" in name.casefold() and value
    }
    if not panel.same_readers:
        yield "The readers were not the same people in every case."
    if experience:
        counts = Counter(experience.values())
        levels = ", ".join(f"{level} (n = {count})" for level, count in sorted(counts.items()))
        yield f"The readers’ experience was recorded as: {levels}."
    yield _format_placeholder(
        f"describe the readers’ profession{'' if experience else ', experience'} and training for "
        "this task, how they were chosen, and which readers they represent."
    )


def _iter_reading_sentences(comparison: Comparison, get_rows: RowGetter) -> Iterator[str]:
    panel = comparison.panel
    yield panel.conditions or _format_placeholder(
        "state whether readers worked independently, and whether they were blinded to the "
        "diagnosis, each other and their own earlier readings."
    )
    yield _format_placeholder("state the clinical information and the displays that readers had.")
    marks = [member.mark for lesion in comparison.lesions for member in lesion.first_round_members]
    origins = Counter(mark.origin for mark in marks)
    if origins["assisted"]:
        yield f"Of the outlines, {origins['assisted']:,} began from the program’s suggestion."
    if origins["imported"]:
        yield _format_placeholder("name the tool with which the imported outlines were drawn.")
    if panel.aided_count and not panel.conditions:
        yield _format_placeholder("describe the aid, and the order of unaided and aided readings.")
    if len(panel.rounds) > 1 or panel.aided_count:
        washout = [row for row in get_rows("washout") if row["reader"] == ALL_READERS]
        if not washout:
            yield _format_placeholder("state the interval between a reader’s readings of a case.")
        for row in washout:
            yield (
                "Between a reader’s {between} of a case there was a median of {median_days:g} days "
                "(range {min_days} to {max_days}).".format_map(row)
            )


def _iter_sample_sentences(comparison: Comparison) -> Iterator[str]:
    yield format_sample_summary(comparison)
    for exclusion in comparison.panel.exclusions:
        subject = "A reader" if exclusion.kind == "reader" else f"Case {exclusion.name}"
        readings = format_count(exclusion.reading_count, "reading")
        yield f"{subject} was excluded ({readings}): {exclusion.reason.rstrip('.')}."
    if count := len(comparison.panel.problems):
        yield _format_placeholder(f"account for the {format_count(count, 'problem')} in the data.")
    yield "Each statistic used all available readings, without imputation."
    if len(comparison.panel.rounds) > 1 or comparison.panel.aided_count:
        yield "Agreement between readers used each reader’s first unaided reading."


def _iter_outline_sentences(comparison: Comparison, get_rows: RowGetter) -> Iterator[str]:
    tables = ("outlines", "outlines_within", "outlines_reference")
    reported = {row["statistic"] for name in tables for row in get_rows(name)}
    if "dice" not in reported:
        return
    units = [text for unit, text in _UNIT_TEXTS.items() if f"hd95_{unit}" in reported]
    yield (
        "Outlines were matched into lesions by greatest Dice, if they shared over "
        f"{MIN_OVERLAP:.0%} of the smaller one; a lesion that a reader assessed but did not "
        "outline counted as missed. "
        "Dice and Jaccard were computed on the polygons. The Hausdorff distance, HD95 (the "
        "larger of the two directed 95th percentiles) and the mean distance were measured from "
        f"{BOUNDARY_SAMPLE_COUNT} evenly spaced points on each border, {' and '.join(units)}."
    )
    if "size_variation" in reported:
        yield (
            "Size variation is the SD of a lesion’s areas over their mean (Chen et al., Radiology "
            "2003). Each reader was scored against the majority of the others, a tie counting as "
            "lesion."
        )


def _iter_statistics_sentences(comparison: Comparison, get_rows: RowGetter) -> Iterator[str]:
    panel = comparison.panel
    if any(row["icc"].value is not None for row in get_rows("features")):
        form = "two-way, absolute-agreement ICC(2,1)" if panel.same_readers else "one-way ICC(1,1)"
        yield f"Measurements were compared by the {form} and the standard error of measurement."
    if get_rows("repeatability"):
        yield (
            "Repeats were compared by the ICC(2,1) over rounds, and by the repeatability limit, "
            "2.77 times the within-reader SD."
        )
    if get_rows("limits"):
        yield "Bland–Altman limits are the bias ± 1.96 SD, for sizes also in per cent of the mean."
    yield from _iter_rating_sentences(panel, get_rows("kappa"))
    yield from _iter_diagnosis_sentences(comparison, get_rows)
    if factors := list(dict.fromkeys(row["factor"] for row in get_rows("subgroups"))):
        yield f"Subgroups by {_join_words(factors)} were not adjusted for multiplicity."


def _iter_rating_sentences(panel: Panel, rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        return
    names = dict.fromkeys(re.split("[:,]", row["title"])[0].lower() for row in rows)
    kinds = {row["comparison"].rpartition("_")[2] for row in rows}
    kappas = [f"{'Conger’s' if panel.same_readers else 'Fleiss’'} kappa between readers"]
    kappas = kappas * ("between" in kinds) + ["Cohen’s kappa for paired ratings"] * bool(
        kinds - {"between"}
    )
    yield (
        f"Ratings of {_join_words(list(names))}, in the terms of BI-RADS "
        f"{_EDITIONS[panel.edition]}, were compared by "
        f"{_join_words([*kappas, 'Gwet’s AC1', 'raw agreement'])}."
    )
    if any(":" in row["title"] for row in rows):
        yield "Descriptors that take several terms were compared term by term."
    if any(row["call"] == "category_weighted" for row in rows):
        yield "The category was also compared with linear weights, without categories 0 and 6."
    if "model" in kinds:
        yield "The model was not counted as a reader."
    if any(mark.accepted for c in panel.cases for r in c.responses for mark in r.marks):
        yield "Ratings that a reader accepted from the model were left out."
    if count := max(row["training_lesions"] or 0 for row in rows):
        yield f"The descriptor model had been trained on the images of {count:,} of the lesions."


def _iter_diagnosis_sentences(comparison: Comparison, get_rows: RowGetter) -> Iterator[str]:
    thresholds = {
        "category 4 or 5": get_rows("diagnosis_category"),
        f"a probability of {PROBABILITY_THRESHOLD:.0%} or more": (
            get_rows("diagnosis_probability") or get_rows("diagnosis_model")
        ),
    }
    if used := [text for text, rows in thresholds.items() if rows]:
        yield (
            "A reading scored as its most suspicious lesion, with “no lesion” lowest; "
            f"{', or '.join(used)} counted as positive."
        )
        if any(rows and rows[0]["auc"].value is not None for rows in thresholds.values()):
            yield "AUCs are empirical."
    scores = comparison.first_round_scores
    if get_rows("features") and (models := sorted({score.model for score in scores} - {""})):
        yield f"Probabilities from outlines came from the model “{', '.join(models)}”."
        if any(score.trained_on_image for score in scores):
            yield "Images that it was trained on were left out of its AUC."
    if get_rows("mrmc"):
        yield (
            "Aided and unaided AUCs, over the cases that a reader rated both ways, were compared "
            "by the Obuchowski–Rockette method with Hillis’s degrees of freedom (Stat Med 2007), "
            "with readers and cases as random effects and covariances from a jackknife over "
            "patients. The test was two-sided."
        )


def _iter_interval_sentences(comparison: Comparison, get_rows: RowGetter) -> Iterator[str]:
    panel, bootstrap = comparison.panel, comparison.bootstrap
    if len(set(comparison.case_patients.tolist())) < MIN_PATIENTS:
        yield f"With fewer than {MIN_PATIENTS} patients, only proportions have 95% intervals."
    else:
        yield (
            "The 95% intervals are t intervals with the standard error from "
            f"{bootstrap.resample_count:,} bootstrap resamples of patients "
            f"(seed {bootstrap.seed}), "
            "on the logit scale for overlaps and AUCs, the log scale for distances and errors, and "
            "Fisher’s z scale for agreement coefficients."
        )
        if not all(case.patient for case in panel.cases):
            yield "A case without a known patient counted as its own."
        if panel.same_readers and len(panel.readers) >= MIN_READERS:
            yield "Intervals for readers in general resample the readers too."
        if get_rows("limits"):
            yield (
                "Those of errors and of limits of agreement were widened to cover the chi-square "
                "and MOVER intervals (Zou, Stat Methods Med Res 2013)."
            )
    yield "Proportions have Wilson intervals, adjusted for several readings of a patient."
    libraries = ", ".join(f"{x.__name__} {x.__version__}" for x in (numpy, scipy, shapely))
    yield f"Computed with Lobula {lobula.__version__} ({libraries})."


def _join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
