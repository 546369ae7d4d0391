"""What the readers of a study could see, as sentences for the methods paragraph."""

from lobula.study.aided import AID_DESIGNS
from lobula.study.cases import Settings
from lobula.study.unblinding import get_unblinding_time

_CONDITIONS = {
    "open": "Readers were not blinded: they could see the model’s output while they read.",
    "practice": "Readers were blinded until each commit, and then saw that case’s reference.",
    "exercise": "Readers were blinded to each other, the model and the answers until release.",
    "research": "Readers were blinded to each other, the model and the answers.",
}


def describe_conditions(settings: Settings, imported_count: int) -> str:
    """`imported_count` is the number of analysed readings that came from other tools."""
    sentences = [_CONDITIONS[settings.mode]]
    if not settings.blinded:
        return sentences[0]
    if settings.aid != "none":
        sentences = [
            sentences[0].replace("each other, the model and", "each other and"),
            AID_DESIGNS[settings.aid].for_methods,
        ]
    released_rounds = {round for round, _ in settings.release_times}
    released_rounds |= {settings.released_round} - {0}
    if released_rounds and (first_round := min(released_rounds)) < settings.round:
        sentences.append(
            f"The answers were released in round {first_round}, so readers may have remembered "
            "them in later rounds."
        )
    if settings.released_round and not get_unblinding_time(settings, settings.released_round):
        sentences.append(
            "The time of the release was not recorded, so some readings may have followed it."
        )
    if imported_count:
        sentences.append(
            f"Readings imported from other tools, whose blinding is unknown: {imported_count:,}."
        )
    return " ".join(sentences)


def describe_unblinded_readings(count: int, are_included: bool) -> str:
    """Return a sentence on the readings committed after unblinding, or "" if `count` is 0."""
    if not count:
        return ""
    subject, verb = ("1 reading", "was") if count == 1 else (f"{count:,} readings", "were")
    outcome = f"{verb} included, although not blinded" if are_included else f"{verb} left out"
    return f"{subject} committed after the answers had been shown {outcome}."
