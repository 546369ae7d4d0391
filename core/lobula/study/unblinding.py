"""Which readings of a blinded study were committed after its answers had been shown."""

from datetime import datetime

from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Reader, Reading
from lobula.study.blinding import are_answers_released
from lobula.study.cases import Settings
from lobula.study.study import Study


def is_round_unblinded(settings: Settings) -> bool:
    """Whether a reading that is committed now follows a release or a closure."""
    has_time = get_unblinding_time(settings, settings.round) is not None
    return settings.blinded and (are_answers_released(settings) or has_time)


def get_unblinding_time(settings: Settings, round: int) -> datetime | None:
    """The earlier of that round's release and the study's first closure, where recorded."""
    times = dict(settings.release_times).get(round), settings.first_close_time
    return min(filter(None, times), default=None)


def is_reading_unblinded(study: Study, reading: Reading) -> bool:
    """Whether the reader's copy flagged the commit, or its time follows the unblinding.

    The time covers a hand-out whose reader has not opened the answers file, but whose class has.
    An imported reading's commit time is that of the import, and so says nothing.
    """
    if reading.unblinded:
        return True
    time = get_unblinding_time(study.settings, reading.round)
    if not (study.settings.blinded and time and reading.committed):
        return False
    return reading.committed > time and not is_imported_reader(study, reading.reader)


def is_imported_reader(study: Study, reader: Reader) -> bool:
    """Whether the reader came from a manifest's `reader` column."""
    if reader.id in study.settings.reader_names:
        reader = study.store.load_reader(reader.id)
    return reader.id == derive_id(study.id, "reader", reader.initials.casefold())
