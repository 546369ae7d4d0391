"""The main results of an agreement analysis, as sentences."""

from collections.abc import Callable, Iterator

from lobula.agreement.comparison import Comparison
from lobula.agreement.tables.design_tables import REPEATED_ROUNDS
from lobula.agreement.tables.mrmc_tables import ALL_READERS
from lobula.agreement.tables.table import Row, Table
from lobula.statistics.estimates import Estimate
from lobula.utils.formatting import format_count

TableGetter = Callable[[str], Table]


def iter_findings(comparison: Comparison, get_table: TableGetter) -> Iterator[str]:
    """Yield a short paragraph for each topic that has results, the study's question first."""
    topics = (
        _iter_aided_sentences,
        _iter_outline_sentences,
        _iter_rating_sentences,
        _iter_repeat_sentences,
        _iter_diagnosis_sentences,
    )
    paragraphs = [" ".join(iter_sentences(get_table)) for iter_sentences in topics]
    yield from filter(None, paragraphs)
    if not any(paragraphs):
        yield "There is nothing to compare yet: no lesion has two outlines."
    if count := len(comparison.panel.exclusions):
        yield f"These results follow {format_count(count, 'exclusion')}, which the methods list."


def _format_estimate(estimate: Estimate, decimals: int = 2, unit: str = "") -> str:
    value, low, high = (f"{x:z.{decimals}f}".replace("-", "−") for x in estimate.to_tuple())
    return f"{value}{unit} (95% CI {low} to {high})" if estimate.interval else f"{value}{unit}"


def _format_descriptor(title: str) -> str:
    """Return "angular margin" for "Margin: angular, between readers"."""
    return " ".join(reversed(title.rpartition(",")[0].lower().split(": ")))


def _index_rows(table: Table, column: str) -> dict[str, Row]:
    """Return the rows whose estimate in `column` has a value, by their first cell."""
    return {next(iter(row.values())): row for row in table if row[column].value is not None}


def _iter_aided_sentences(get_table: TableGetter) -> Iterator[str]:
    if not (table := get_table("mrmc")).rows:
        return
    unaided, aided, difference = table.rows[:3]
    estimate, rating = difference["value"], difference["rating"]
    p_text = difference["p_text"]
    yield (
        f"The readers’ mean AUC, by their {rating}, was {unaided['value'].value:.3f} unaided and "
        f"{aided['value'].value:.3f} aided: a difference of {_format_estimate(estimate, 3)}"
        + (f", p {p_text if '<' in p_text else f'= {p_text}'}." if p_text else ".")
    )
    if not estimate.interval:
        yield estimate.why
    elif estimate.low <= 0 <= estimate.high:
        yield "The interval includes zero, so the study does not show that the aid changes the AUC."
    for row in get_table("mrmc_decisions"):
        if row["reader"] == ALL_READERS:
            yield (
                f"By {row['rating']}, {row['better']:,} of {row['pairs']:,} decisions changed for "
                f"the better and {row['worse']:,} for the worse."
            )
    yield from (note for note in table.notes if "trained" in note)


def _iter_outline_sentences(get_table: TableGetter) -> Iterator[str]:
    rows = _index_rows(get_table("outlines"), "mean")
    if "dice" in rows:
        unit = "mm" if "mean_distance_mm" in rows else "px"
        yield (
            f"Two readers’ outlines of a lesion had a mean Dice of "
            f"{_format_estimate(rows['dice']['mean'])}; their borders lay "
            f"{rows[f'mean_distance_{unit}']['mean'].value:.1f} {unit} apart on average, and areas "
            f"varied by {rows['size_variation']['mean'].value:.0f}%."
        )
    if "dice_with_misses" in rows:
        yield (
            f"A lesion that one reader outlined was outlined by another "
            f"{rows['detection']['mean'].value:.1%} of the time."
        )
    if row := _index_rows(get_table("outlines_reference"), "mean").get("dice"):
        yield f"Dice with the reference was {_format_estimate(row['mean'])}."
        yield from (note for note in get_table("outlines_reference").notes if "own" in note)


def _iter_rating_sentences(get_table: TableGetter) -> Iterator[str]:
    rows = _index_rows(get_table("kappa"), "kappa")
    descriptors = sorted(
        (
            (row["kappa"].value, _format_descriptor(row["title"]), row["kappa"])
            for key, row in rows.items()
            if key.endswith("_between") and not key.startswith("category")
        ),
        key=lambda item: item[0],
    )
    texts = [f"{title}, {_format_estimate(kappa)}" for _, title, kappa in descriptors]
    if len(texts) > 1:
        yield f"Between readers, kappa was highest for {texts[-1]}, and lowest for {texts[0]}."
    elif texts:
        _, title, kappa = descriptors[0]
        yield f"Between readers, kappa for {title} was {_format_estimate(kappa)}."
    if row := rows.get("category_weighted_between"):
        yield (
            f"For the category, weighted kappa was {_format_estimate(row['kappa'])}, and "
            f"{row['agreement'].value:.0%} of pairs of ratings were equal."
        )


def _iter_repeat_sentences(get_table: TableGetter) -> Iterator[str]:
    if not (row := _index_rows(get_table("outlines_within"), "mean").get("dice")):
        return
    washout = [row for row in get_table("washout") if row["between"] == REPEATED_ROUNDS]
    days = washout[0]["median_days"] if washout else None
    interval_text = "" if days is None else f", a median of {days:g} day{'s' * (days != 1)} later"
    yield (
        f"Reading again{interval_text}, a reader matched their own outline with a Dice of "
        f"{_format_estimate(row['mean'])}."
    )
    if row := _index_rows(get_table("kappa"), "kappa").get("category_weighted_within"):
        yield f"Their weighted kappa for the category was {_format_estimate(row['kappa'])}."


def _iter_diagnosis_sentences(get_table: TableGetter) -> Iterator[str]:
    subjects = {
        "diagnosis_category": "The readers’ own categories",
        "diagnosis_probability": "The readers’ own probabilities",
        "diagnosis_model": "The model’s probabilities from their outlines",
    }
    for name, subject in subjects.items():
        if (table := get_table(name)).rows and (row := table.rows[0])["auc"].value is not None:
            yield (
                f"{subject} gave {'a mean' if len(table) > 1 else 'an'} AUC of "
                f"{_format_estimate(row['auc'])} on {format_count(row['cases'], 'case')}."
            )
