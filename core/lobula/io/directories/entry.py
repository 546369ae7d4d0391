"""One entry of a directory's case list."""

from dataclasses import dataclass, field
from pathlib import Path

from lobula.lexicon import Modality


@dataclass(frozen=True)
class DirectoryEntry:
    """An image file's metadata. Unknown text is "".

    A non-DICOM file has no patient, and its subdirectory is its examination.
    """

    path: Path
    patient_id: str = field(default="", repr=False)
    patient_name: str = field(default="", repr=False)
    examination: str = ""
    side: str = ""
    view: str = ""
    modality: Modality | None = None
    frames: int = 1
    examination_key: tuple[str, ...] = field(default=(), repr=False)  # date, unique id
    position: tuple[float, ...] = field(default=(), repr=False)  # series and instance numbers
