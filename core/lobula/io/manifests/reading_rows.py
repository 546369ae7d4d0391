"""Interpreting manifest rows as readings: their reader, round and answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lobula.annotations.readings import MAX_ROUND, Answer
from lobula.errors import InputError
from lobula.io.image import Image
from lobula.io.manifests.findings import find_cell
from lobula.io.manifests.rows import Row
from lobula.io.outlines import ImportedOutlines
from lobula.io.tables.table_reader import is_missing_value, normalize_heading, parse_number
from lobula.lexicon import CATEGORIES

REFERENCE_READER = "reference"

_ANSWERS: dict[str, Answer] = {"no_lesion": "no lesion", "cannot_assess": "cannot assess"}
_AIDED_VALUES = dict.fromkeys(("yes", "y", "true", "1", "aided"), True)
_AIDED_VALUES |= dict.fromkeys(("no", "n", "false", "0", "unaided"), False)


def normalize_reading_rows(rows: Sequence[Row]) -> list[Row]:
    """Return `rows` with validated ratings, and an empty reader on reference rows.

    If any probability exceeds 1, the whole column is interpreted as percentages.
    """
    texts = [row.extra.get("probability", "") for row in rows]
    is_percent = any(1 < (parse_number(text) or 0) <= 100 for text in texts)
    return [
        _normalize_reading_row(row, text, is_percent) for row, text in zip(rows, texts, strict=True)
    ]


def _normalize_reading_row(row: Row, text: str, is_percent: bool) -> Row:
    errors, subject = [row.label_error], f"{row.name}: {row.reader or 'the reference'}’s"
    probability = parse_number(text.removesuffix("%").strip())
    if probability is not None and (is_percent or text.endswith("%")):
        probability /= 100
    if not is_missing_value(text) and (probability is None or probability > 1):
        errors.append(f"{subject} probability {text!r} is not from 0 to 100%.")
        probability = None
    if row.category and row.category not in CATEGORIES:
        errors.append(f"{subject} category {row.category!r} is not in BI-RADS.")
    return replace(
        row,
        reader="" if row.reader.casefold() == REFERENCE_READER else row.reader,
        category=row.category if row.category in CATEGORIES else "",
        probability=probability,
        label_error=" ".join(filter(None, errors)),
    )


def parse_round(row: Row) -> int:
    text = row.extra.get("round", "")
    number = re.fullmatch(r"0*([1-9]\d?)(?:[.,]0{1,2})?", "1" if is_missing_value(text) else text)
    if not number or int(number[1]) > MAX_ROUND:
        reason = f"'round' is {text!r}, but must be a whole number from 1 to {MAX_ROUND}."
        raise InputError.for_file(row.name, reason)
    return int(number[1])


def parse_aided(row: Row) -> bool:
    """Return whether the row's reading was made with the model's aid. An empty cell means no."""
    text = find_cell(row.extra, ["aided"])
    key = re.sub(r"[.,]0$", "", text.casefold())
    if not (key in _AIDED_VALUES or is_missing_value(text)):
        raise InputError.for_file(row.name, f"'aided' is {text!r}, but must be yes or no.")
    return _AIDED_VALUES.get(key, False)


def parse_answer(rows: Sequence[Row]) -> Answer | None:
    """Return the answer that the `rows` of one reading give in place of an outline, if any."""
    answers = {_ANSWERS.get(normalize_heading(row.extra.get("answer", ""))) for row in rows} - {
        None
    }
    if len(answers) > 1 or (answers and any(row.outline for row in rows)):
        reason = "an answer of “no lesion” or “cannot assess” must stand alone."
        raise InputError.for_file(rows[0].name, reason)
    return next(iter(answers), None)


def load_row_lesions(row: Row, image: Image) -> ImportedOutlines:
    """The row's outlines, with notes that name the outline file."""
    imported = row.load_outlines(image)
    return replace(imported, notes=tuple(f"{row.outline_name}: {note}" for note in imported.notes))
