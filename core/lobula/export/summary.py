"""What an export wrote, and what it could not."""

from dataclasses import dataclass, field

from lobula.utils.formatting import format_count

__all__ = ["ExportSummary"]


@dataclass
class ExportSummary:
    """The result of an export. `str` gives a one-line summary.

    Attributes
    ----------
    lesions : int
        The number of lesions exported.
    files : list of str
        The files written, relative to the output directory.
    notes : list of str
        Warnings about what was filled, skipped or assumed.
    problems : list of str
        What could not be exported, with the reasons.
    non_dicom_count : int
        The number of images that were skipped by the DICOM formats.
    """

    lesions: int = 0
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    non_dicom_stems: set[str] = field(default_factory=set, repr=False)
    failed_stems: set[str] = field(default_factory=set, repr=False)  # of files with a problem

    @property
    def non_dicom_count(self) -> int:
        return len(self.non_dicom_stems)

    def add_part(self, part: "ExportSummary") -> None:
        """Add the files and messages of `part`, but not its count of lesions."""
        self.files += part.files
        self.notes += part.notes
        self.problems += part.problems
        self.non_dicom_stems |= part.non_dicom_stems
        self.failed_stems |= part.failed_stems

    def __str__(self) -> str:
        return (
            f"Exported {format_count(self.lesions, 'lesion')} in "
            f"{format_count(len(self.files), 'file')}"
        )
