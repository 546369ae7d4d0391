"""Loading the rows of a directory, a manifest or a public data set, grouped by image."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import Delineation, Findings
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.directories.scanning import scan_directory
from lobula.io.identity import get_identity
from lobula.io.image import Image
from lobula.io.manifests.loading import load_listed_dataset
from lobula.io.manifests.public_datasets import load_public_dataset
from lobula.io.manifests.reading_rows import load_row_lesions, normalize_reading_rows
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.outlines import NoOutlineError, read_outlines
from lobula.lesions.editing import create_delineations
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import make_absolute
from lobula.study.storage.study_file import is_study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["open_source"]

# Never stored, so that a new study's hashes cannot be traced to a header or a manifest.
_SALT = generate_id()


@dataclass(frozen=True)
class Source:
    """The input from which a study is created. No image has been decoded yet."""

    dataset: Dataset
    problems: tuple[str, ...] = ()

    @property
    def images(self) -> list[Path]:
        return list(dict.fromkeys(row.image for row in self.dataset.rows))

    def select_images(self, images: Collection[Path]) -> "Source":
        rows = [row for row in self.dataset.rows if row.image in images]
        return replace(self, dataset=replace(self.dataset, rows=rows))

    @property
    def readers(self) -> set[str]:
        return {row.reader.casefold() for row in self.dataset.rows if row.reader}

    @property
    def reference_count(self) -> int:
        rows = self.dataset.rows
        return len({row.image for row in rows if not row.reader and (row.outline or row.is_normal)})

    @property
    def diagnosis_count(self) -> int:
        return len({row.image for row in self.dataset.rows if row.malignant is not None})


@dataclass(frozen=True)
class LoadedRow:
    """A loaded row. `lesions` is None if it names no outline, or if loading it `failed`."""

    row: Row
    case: Case
    lesions: tuple[Delineation, ...] | None
    failed: bool = False


def open_source(path: str | PathLike[str], progress: Progress = ignore_progress) -> Source:
    """List the images and outlines from which a study can be created, without decoding them.

    Parameters
    ----------
    path : str or path-like
        A directory of images, a CSV or xlsx manifest, or a BUS-BRA or BrEaST directory.
    progress : callable
        Called with the completed and total file counts; it may raise to cancel.

    Returns
    -------
    Source
        The input of `lobula.study.creating.create_study`.

    Raises
    ------
    InputError
        If `path` is already a study, holds no image, or is not a readable manifest.
    """
    path = make_absolute(path)
    if is_study(path):
        raise InputError.for_file(path, "this is a study already. Choose images or a manifest.")
    has_manifest = any((path / name).exists() for name in ("manifest.csv", "manifest.xlsx"))
    if not path.is_dir() or has_manifest or load_public_dataset(path):
        dataset = load_listed_dataset(path, every_image=True)
        return Source(replace(dataset, rows=normalize_reading_rows(dataset.rows)))
    scan = scan_directory(path, progress)
    if not scan.entries:
        raise InputError.for_file(path, " ".join(["it holds no image.", *scan.problems[:1]]))
    rows = [
        Row(entry.path.relative_to(path).as_posix(), entry.path, None, patient=entry.patient_id)
        for entry in scan.entries
    ]
    return Source(Dataset(path.name, rows), tuple(scan.problems))


def load_rows(rows: list[Row], notes: list[str], progress: Progress) -> list[list[LoadedRow]]:
    """One list for each distinct picture and header. What cannot be used is left out and noted."""
    rows_by_fingerprint = defaultdict(list)
    cases_by_path: dict[Path, Case] = {}
    rejected_rows = []
    for completed, row in enumerate(rows):
        progress(completed, len(rows))
        notes += filter(None, (row.label_error, row.date_error))
        try:
            loaded = _load_row(row, notes)
        except InputError as error:
            notes.append(f"Left out: {error}")
            rejected_rows.append(row)
        else:
            rows_by_fingerprint[loaded.case.fingerprints, loaded.case.header_digest].append(loaded)
            cases_by_path[row.image] = loaded.case
    for row in rejected_rows:
        if row.outline and (case := cases_by_path.get(row.image)):
            failed_row = LoadedRow(row, case, None, failed=True)
            rows_by_fingerprint[case.fingerprints, case.header_digest].append(failed_row)
    return list(rows_by_fingerprint.values())


def collect_lesions(rows: Iterable[LoadedRow]) -> tuple[Delineation, ...] | None:
    """Return the distinct lesions of `rows`, or None unless every outline loaded.

    A partial set would be mistaken for a complete one.
    """
    rows = [loaded for loaded in rows if loaded.failed or loaded.lesions is not None]
    if not rows or any(loaded.failed for loaded in rows):
        return None
    # `Case.lesion` identifies an image's only outline. Several need their own lesion ids.
    has_several = len({item.outline for loaded in rows for item in loaded.lesions or ()}) > 1
    distinct = {
        item.outline: item
        for loaded in rows
        for item in (_add_lesion_id(loaded) if has_several else loaded.lesions or ())
    }
    return tuple(distinct.values())


def get_lesion_key(row: Row) -> str:
    """Return a pseudonym for the lesion that `row` names."""
    return derive_id(_SALT, repr((row.patient or row.image, row.lesion)))


def _add_lesion_id(loaded: LoadedRow) -> Iterable[Delineation]:
    """Return the row's delineations, with the id of its named lesion if they are one mass."""
    delineations = loaded.lesions or ()
    mass_ids = {item.lesion_id or item.id for item in delineations if item.is_mass}
    if not loaded.row.lesion or len(mass_ids) != 1:
        return delineations
    lesion_id = derive_id(get_lesion_key(loaded.row))
    return (replace(item, lesion_id=lesion_id) if item.is_mass else item for item in delineations)


def _load_row(row: Row, notes: list[str]) -> LoadedRow:
    image = row.open_image()
    case = replace(create_case(generate_id(), image.at_frame(0)), name=row.name)
    if row.date_error:
        case = replace(case, examination=case.id)
    elif row.patient and row.exam_date:
        case = replace(case, examination=derive_id(_SALT, row.patient, row.exam_date))
    elif examination_key := get_identity(image).examination_key:
        case = replace(case, examination=derive_id(_SALT, examination_key))
    if row.outline is None:
        return LoadedRow(row, case, () if row.is_normal else None)
    try:
        imported = load_row_lesions(row, image)
    except NoOutlineError:
        return LoadedRow(row, case, ())
    except InputError as error:
        notes.append(f"Outline left out: {error}")
        return LoadedRow(row, case, None, failed=True)
    notes += imported.notes
    findings, warnings = row.parse_findings()
    notes += warnings
    masses = create_delineations(imported.outlines, "imported", findings)
    return LoadedRow(row, case, (*masses, *_load_other_findings(row, image)))


def _load_other_findings(row: Row, image: Image) -> list[Delineation]:
    outlines = (
        outline for path in row.other_outlines for outline in read_outlines(path, image)[:1]
    )
    return [Delineation(outline, "imported", Findings(kind="other")) for outline in outlines]
