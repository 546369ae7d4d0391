"""The class list, and the organiser's reversible corrections to readers: renames and merges."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.io.input_files import translate_read_errors
from lobula.study.cases import Settings
from lobula.study.study import Study

__all__ = ["merge_readers", "rename_reader", "set_roster", "unmerge_reader"]

# These letters have no Unicode decomposition into a base letter and an accent.
_BASE_LETTERS = str.maketrans(
    dict(zip("łøđðħıŧ", "loddhit", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)


def normalize_name(name: str) -> str:
    """Return `name` without case, accents or punctuation, so that "A. Ż." matches "az"."""
    decomposed = unicodedata.normalize("NFKD", name).casefold().translate(_BASE_LETTERS)
    return "".join(filter(str.isalnum, decomposed))


def read_roster(path: Path) -> tuple[str, ...]:
    """Return the names in a UTF-8 text file that has one on each line."""
    with translate_read_errors(path, "UTF-8 text file"):
        return _clean_names(path.read_text(encoding="utf-8-sig").splitlines())


def set_roster(study: Study, names: Iterable[str]) -> None:
    """Replace the class list, from which readers pick their name.

    Parameters
    ----------
    study : Study
        The organiser's study.
    names : iterable of str
        Blank and repeated names are ignored.
    """
    roster = _clean_names(names)
    study.update_settings(lambda settings: replace(settings, roster=roster))


def rename_reader(study: Study, reader: Reader, name: str) -> None:
    """Override a reader's name throughout the study.

    Parameters
    ----------
    study : Study
        The organiser's study.
    reader : Reader
        The reader to rename.
    name : str
        The new name. An empty one restores the name that the reader gave.
    """

    def update_names(settings: Settings) -> Settings:
        names = _with_entry(settings.reader_names, reader.id, " ".join(name.split()))
        return replace(settings, reader_names=names)

    study.update_settings(update_names)


def merge_readers(study: Study, source: Reader, target: Reader) -> None:
    """Count the readings of `source`, including later ones, as those of `target`.

    No file is changed. Where both committed a case, the earlier commit counts.

    Parameters
    ----------
    study : Study
        The organiser's study.
    source, target : Reader
        Two identities of one person.

    Raises
    ------
    InputError
        If they are one reader already, or one of them is an organiser.
    """

    def add_merge(settings: Settings) -> Settings:
        if target.id in settings.get_merged_ids(source.id):
            raise InputError(f"{source.name} and {target.name} are one reader already.")
        if {source.id, target.id} & set(settings.organisers):
            raise InputError("An organiser cannot be merged with a reader.")
        merges = _with_entry(settings.merged_readers, source.id, target.id)
        return replace(settings, merged_readers=merges)

    study.update_settings(add_merge)


def unmerge_reader(study: Study, source: Reader) -> None:
    """Reverse `merge_readers`.

    Parameters
    ----------
    study : Study
        The organiser's study.
    source : Reader
        The reader who was merged into another.
    """

    def remove_merge(settings: Settings) -> Settings:
        return replace(settings, merged_readers=_with_entry(settings.merged_readers, source.id, ""))

    study.update_settings(remove_merge)


def _clean_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(name.split()) for name in names))))


def _with_entry(mapping: Mapping[str, str], key: str, value: str) -> dict[str, str]:
    """Return a copy of `mapping` with `key` set to `value`, or removed if `value` is empty."""
    return {name: text for name, text in {**mapping, key: value}.items() if text}
