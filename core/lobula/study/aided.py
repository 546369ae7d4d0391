"""The designs in which readers of a blinded study see the model, and their descriptions."""

from collections.abc import Iterable
from typing import NamedTuple

from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Reading
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.study.cases import Aid, Settings


class AidDesign(NamedTuple):
    for_organiser: str
    for_reader: str
    for_methods: str


_RATING_REQUEST = "Give each case a category, a probability or both."

AID_DESIGNS: dict[Aid, AidDesign] = {
    "none": AidDesign("Never: readers are blinded to the model", "", ""),
    "sequential": AidDesign(
        "After each unaided decision; the reader then decides again",
        f"{_RATING_REQUEST} When you commit, that decision is locked and you see the model’s "
        "result for your outline. You then decide again.",
        "For each case, a reader locked an unaided reading, then saw the model’s output for their "
        "own outline, and decided again. A reading without an outline got no output, and counted "
        "as unchanged.",
    ),
    "second round": AidDesign(
        "Throughout round 2, after an unaided round 1",
        f"{_RATING_REQUEST} You read without the model in round 1, and with it in round 2.",
        "Readers read every case unaided in the first round, and with the model’s output for their "
        "own outline displayed in the second. The order was not counterbalanced.",
    ),
    "crossover": AidDesign(
        "Crossover: half of the cases in round 1, the others in round 2",
        f"{_RATING_REQUEST} You see the model on about half of the cases in each round.",
        "In a crossover design, each reader saw the model’s output for their own outline on a "
        "random half of the cases in the first round, and on the others in the second.",
    ),
}


def is_reading_aided(settings: Settings, case: Case | None, reading: Reading) -> bool:
    """Return whether the model is displayed while `reading` is made. Later rounds alternate."""
    if settings.aid == "crossover" and case:
        digest = derive_id(case.group or case.id, "aid", reading.reader.id)
        return (int(digest, 16) + reading.round) % 2 == 0
    return settings.aid == "second round" and reading.round % 2 == 0


def check_case_is_rated(readings: Iterable[Reading]) -> None:
    """Raise InputError if the views of a case have lesions, but none has a rating of suspicion."""
    findings = [lesion.findings for reading in readings for lesion in reading.lesions]
    if findings and not any(f.category or f.probability is not None for f in findings):
        raise InputError("This study compares decisions: record a category or a probability first.")
