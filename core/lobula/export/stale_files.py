"""The files of an earlier export that a replacing export no longer writes."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from lobula.annotations.ids import derive_id
from lobula.export.formats import FORMATS, STEM_SEPARATOR
from lobula.io.atomic import write_atomically
from lobula.io.input_files import remove_file_suffix
from lobula.utils.user_directories import get_data_directory


class ExportIndex:
    """Records the files that a data set's export wrote, so that no other file is deleted.

    The index is in the user's data directory and holds only hashes.
    """

    def __init__(self, directory: Path, source: Sequence[str], formats: Sequence[str]) -> None:
        """`source` identifies what is exported to `directory`."""
        self._directory = directory
        self._index_paths = {
            key: get_data_directory()
            / "export-index"
            / derive_id(bytes(directory.resolve()), source, key)
            for key in formats
            if FORMATS[key].encode
        }

    def find_stale_files(self, written: Collection[str], stems: Collection[str]) -> list[str]:
        """Return the earlier export's relative paths that are not in `written`.

        These are the recorded files and, as version 0.1.0 recorded none, those named after `stems`.
        """
        # A file system that ignores letter case keeps a replaced file's earlier spelling.
        current = {name.casefold() for name in written}
        stale = []
        for key, index_path in self._index_paths.items():
            signatures = set()
            with suppress(OSError, ValueError):
                signatures = set(index_path.read_text("ascii").split())
            for path in sorted((self._directory / key).glob("*")):
                name = f"{key}/{path.name}"
                is_namesake = name.endswith(FORMATS[key].suffix) and get_stem(name) in stems
                is_outdated = name.casefold() not in current and path.is_file()
                if is_outdated and (is_namesake or _get_signature(path) in signatures):
                    stale.append(name)
        return stale

    def record_files(self, names: Collection[str]) -> None:
        """Store `names`, relative paths, as this source's files in the exported formats."""
        for key, index_path in self._index_paths.items():
            paths = [self._directory / name for name in names if name.startswith(f"{key}/")]
            with suppress(OSError):  # The export itself is complete.
                index_path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(index_path, " ".join(map(_get_signature, paths)).encode())


def _get_signature(path: Path) -> str:
    return derive_id(ascii(path.name), path.stat().st_size)


def get_stem(name: str) -> str:
    """Return the stem that the file `name` shares with its image's and reader's other files."""
    return remove_file_suffix(Path(name).name).removesuffix(".pdf").partition(STEM_SEPARATOR)[0]
