"""Shared handling of input files: error translation, size limits and change detection."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lobula.errors import InputError
from lobula.geometry.outline import OutlineError

MAX_UNPACKED_BYTES = 500_000_000
_FILE_SUFFIX = re.compile(
    r"\.(png|jpe?g|tiff?|bmp|gif|webp|jp2|p[gp]m|dcm|dicom|nii(\.gz)?|(seg\.)?nrrd"
    r"|(geo)?json|roi|zip|xml|csv|avi|mp4)$",
    re.I,
)


def remove_file_suffix(name: str) -> str:
    """Return `name` without the suffix of a known format. Other dots, as in a UID, are kept."""
    return _FILE_SUFFIX.sub("", name)


@contextmanager
def translate_read_errors(path: Path, kind: str) -> Iterator[None]:
    """Convert any failure to parse `path` to InputError, as decoders raise arbitrary types."""
    try:
        yield
    except OutlineError as error:
        raise InputError.for_file(path, str(error)) from error
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError.for_file(path, "there is no such file.") from error
    except MemoryError as error:
        raise InputError.for_file(path, "there is not enough memory to open it.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno and error.filename:
            raise InputError.for_file(path, f"it cannot be read ({error.strerror}).") from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError.for_file(
            path, f"this {kind} is damaged or incomplete ({detail})."
        ) from error


def read_first_bytes(path: Path, count: int = 132) -> bytes:
    with translate_read_errors(path, "file"):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a device"
            raise InputError.for_file(path, f"this is {kind}, not a file.")
        with path.open("rb") as file:
            header_bytes = file.read(count)
    if not header_bytes:
        raise InputError.for_file(path, "the file is empty.")
    return header_bytes


def check_unpacked_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError.for_file(path, "its content is larger than the limit of 500 MB.")


@dataclass(frozen=True)
class UnchangedFile:
    """A file that is reopened for each frame, and rejected if its size or time has changed."""

    path: Path
    signature: tuple[int, int]

    @classmethod
    def from_path(cls, path: Path) -> "UnchangedFile":
        status = path.stat()
        return cls(path.absolute(), (status.st_size, status.st_mtime_ns))

    def open(self) -> BinaryIO:
        if self.from_path(self.path) != self:
            raise InputError.for_file(self.path, "the file has changed on disk. Open it again.")
        return self.path.open("rb")
