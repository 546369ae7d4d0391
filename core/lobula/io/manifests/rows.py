"""A data set as rows that each name an image and its outlines. Pixels load on demand."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from lobula.annotations.readings import Findings
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.image_loading import open_image
from lobula.io.manifests.findings import parse_findings
from lobula.io.outlines import ImportedOutlines, import_outlines
from lobula.io.views import View
from lobula.lexicon import DEFAULT_EDITION, Edition, Modality, validate_modality


@dataclass(frozen=True)
class Row:
    """One row of a data set. Unknown text is "", and other unknown values are None.

    `name` is the image's name in the data set. `extra` holds the columns that have no field.
    `file_error` prevents loading. `label_error` concerns only the pathology, shape or fold, which
    are then unknown. A study's row has `stored` in place of an outline file.
    """

    name: str
    image: Path
    outline: Path | None
    modality: Modality | None = None
    mm_per_pixel: float | None = None
    frame: int | None = None
    patient: str = ""
    lesion: str = ""
    reader: str = ""
    malignant: bool | None = None
    shape: str = ""
    split: str = ""
    fold: int | None = None
    scanner: str = ""
    category: str = ""
    probability: float | None = None  # The reader's, set by `normalize_reading_rows`.
    extra: Mapping[str, str] = field(default_factory=dict)
    file_error: str = ""
    label_error: str = ""
    is_one_lesion: bool = False  # If set, a mask's smaller components are noise.
    is_normal: bool = False  # The publisher says that the image shows no lesion.
    other_outlines: tuple[Path, ...] = ()  # Masks of additional findings.
    outline_name: str = ""  # As written in the data set.
    stored: View | None = None
    view: str = ""  # The plane or projection. It takes precedence over the header's.
    exam_date: date | None = None  # It takes precedence over the header's.
    is_related: bool = False  # See `Dataset.related_rows`.
    date_error: str = ""  # If set, the row is not joined to other views of its lesion.
    age: float | None = None  # In years. It takes precedence over the header's.
    rotation: int = 0  # See `Image.rotation`.

    @property
    def error(self) -> str:
        return self.file_error or self.label_error

    @property
    def findings(self) -> Findings:
        return self.parse_findings()[0]

    def parse_findings(self) -> tuple[Findings, list[str]]:
        """Return the row's findings, and a warning for each cell that was left out."""
        if self.stored:
            return self.stored.findings, []
        rated = Findings(
            shape=self.shape or None, category=self.category or None, probability=self.probability
        )
        findings, warnings = parse_findings(rated, self.extra)
        return findings, [f"{self.name}: {warning}" for warning in warnings]

    @property
    def edition(self) -> Edition:
        return self.stored.edition if self.stored else DEFAULT_EDITION

    def load(self) -> tuple[Image, list[Outline]]:
        """Return the image, at the first outline's frame, and the outlines."""
        image, imported = self.load_with_notes()
        return image, imported.outlines

    def load_with_notes(self) -> tuple[Image, ImportedOutlines]:
        image = self.open_image()
        imported = self.load_outlines(image)
        return image.at_frame(imported.outlines[0].frame or 0), imported

    def open_image(self) -> Image:
        """Open the image with the row's frame, modality, age, rotation and scale."""
        if self.file_error:
            raise InputError(self.file_error)
        if self.stored:
            assert self.stored.open_image
            return self.stored.open_image(self.frame or 0).with_modality(self.modality)
        image = open_image(self.image, self.frame or 0).with_modality(self.modality)
        image = image.with_age(self.age).with_rotation(self.rotation)
        if self.view or self.exam_date:
            image = replace(
                image, view=self.view or image.view, exam_date=self.exam_date or image.exam_date
            )
        if self.mm_per_pixel is None:
            return image
        return image.with_scale(self.mm_per_pixel, "given with the data")

    def load_outlines(self, image: Image) -> ImportedOutlines:
        """Load at least one outline, validated against `image`."""
        if self.stored:
            return ImportedOutlines([self.stored.outline], ())
        if self.file_error or self.outline is None:
            raise InputError(self.file_error or f"{self.name} has no outline.")
        imported = import_outlines(self.outline, image)
        outlines = self._select_frame_outlines(imported.outlines, image)
        if self.is_one_lesion and len(outlines) > 1:
            note = f"Measured the largest of the mask's {len(outlines)} parts."
            return ImportedOutlines(outlines[:1], (*imported.notes, note))
        return replace(imported, outlines=outlines)

    def _select_frame_outlines(self, outlines: list[Outline], image: Image) -> list[Outline]:
        if self.frame is None:
            if image.frames > 1 and any(outline.frame is None for outline in outlines):
                raise InputError.for_file(
                    self.image,
                    f"it has {image.frames} frames, and the outline does not say which it is on. "
                    "Give the frame, counted from 0, with --frame or in a 'frame' column.",
                )
            return outlines
        selected = [candidate for candidate in outlines if candidate.frame in (None, self.frame)]
        if not selected:
            raise InputError(f"{self.outline}: it has no outline on frame {self.frame}.")
        return [Outline(candidate.points, candidate.label, self.frame) for candidate in selected]


@dataclass(frozen=True)
class Dataset:
    """A list of rows. `problems` names a study's corrupt files, whose readings are missing."""

    name: str
    rows: list[Row]
    problems: tuple[str, ...] = ()
    table: Path | None = None  # The manifest that lists the rows.
    # The same patients' rows outside a selection of cases, which complete its lesions and reports.
    related_rows: Sequence[Row] = ()
    # A study's calipers on frames without an outline, by examination key and reader key.
    other_calipers: Mapping[Hashable, Sequence[str]] = field(default_factory=dict)

    def get_all_rows(self) -> list[Row]:
        """Return `rows` and `related_rows`, in an order that does not depend on the selection."""
        if not self.related_rows:
            return self.rows
        rows = (*self.rows, *self.related_rows)
        return sorted(rows, key=lambda row: row.stored.code if row.stored else "")

    def iter_input_files(self) -> Iterator[Path]:
        """Yield every input file, which an export must not overwrite."""
        yield from filter(None, [self.table])
        for row in self.get_all_rows():
            yield from filter(None, (row.image, row.outline))

    def with_modality(self, modality: Modality | None) -> "Dataset":
        """Return a copy in which rows without a modality have `modality`."""
        validate_modality(modality)
        rows, related_rows = (
            [row if row.modality else replace(row, modality=modality) for row in group]
            for group in (self.rows, self.related_rows)
        )
        return replace(self, rows=rows, related_rows=related_rows)
