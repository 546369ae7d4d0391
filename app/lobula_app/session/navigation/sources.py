"""Sources of the case list: image files, a directory of images, or a study."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import lobula
from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.directories.scanning import is_dicomdir, scan_files
from lobula.io.image import Image
from lobula.io.image_loading import open_image
from lobula.study.blinding import get_case_codes
from lobula.study.cases import Settings
from lobula.study.images.case_images import get_known_paths
from lobula.study.images.image_files import make_absolute
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study, open_default_study
from lobula.utils.progress import Progress
from lobula_app.session.navigation.entries import CaseEntry, build_file_entries, build_study_entries

if TYPE_CHECKING:
    from lobula.io.manifests.rows import Row

_DATASET_FIELDS = "mm_per_pixel", "modality", "is_breast", "side", "view", "exam_date"


@dataclass(frozen=True, eq=False)
class CaseSource:
    paths: tuple[Path, ...]  # opening these again gives the same list
    study: Study
    entries: list[CaseEntry]
    settings: Settings  # as they were when the list was made
    is_study: bool
    errors: Sequence[str] = ()  # why some files are not listed

    @property
    def title(self) -> str:
        if self.is_study:
            return self.study.settings.title or self.study.directory.name
        return self.paths[0].name if len(self.paths) == 1 else f"{len(self.entries)} images"

    def get_case_ids(self) -> set[str] | None:
        """Return the listed files' cases, or None where the list is the whole study."""
        return None if self.is_study else {entry.case.id for entry in self.entries if entry.case}

    def refresh_case_codes(self) -> None:
        """Update each entry's `code`. A file gets a code when its first reading is saved."""
        if not self.settings.blinded and any(e.case and not e.code for e in self.entries):
            codes = get_case_codes(self.study)
            for entry in self.entries:
                entry.code = codes.get(entry.case.id, "") if entry.case else ""

    def open_image(self, entry: CaseEntry) -> tuple[Case, Image]:
        if entry.file is None:
            assert entry.case is not None
            image = self.study.open_case_image(entry.case)
            return self.study.resolve_examination(entry.case), image
        if entry.row is not None:
            return self._open_dataset_image(entry, entry.row)
        image = open_image(entry.file.path)
        return self.study.get_or_create_case(image, entry.file.patient_id), image

    def _open_dataset_image(self, entry: CaseEntry, row: "Row") -> tuple[Case, Image]:
        """Open an image with its data set's metadata, and record that metadata in its case."""
        image = replace(row, frame=None, file_error="").open_image()
        image = replace(image, side=entry.side)
        patient_id = "" if image.is_dicom else entry.patient_key
        case = self.study.get_or_create_case(image, patient_id)
        described = Case.from_image(case.id, image)
        values = {name: getattr(described, name) or getattr(case, name) for name in _DATASET_FIELDS}
        updated = replace(case, age=case.age or row.age, **values)
        if updated != case and case.id in self.study.file.contents.cases:
            self.study.record_cases()
            self.study.replace_case(replace(updated, files=self.study.get_case(case.id).files))
        elif updated != case:
            self.study.register_case(updated, make_absolute(row.image))
        return updated, image

    def find_entries(self, case_ids: Collection[str]) -> list[CaseEntry]:
        entries = self.entries if case_ids else ()
        return [entry for entry in entries if entry.case and entry.case.id in case_ids]

    def find_image_path(self, entry: CaseEntry) -> Path | None:
        """Return the path of an image file of `entry`, or None if none exists."""
        if entry.file is not None:
            return entry.file.path
        candidate_paths = get_known_paths(entry.case, self.study.directory) if entry.case else []
        return next((path for path in map(Path, candidate_paths) if path.is_file()), None)

    def get_directory(self, image: Image) -> Path:
        """Return the directory for which a modality or scale declared for `image` is stored.

        For DICOM it is the opened root, because a scanner's export spans nested directories.
        For other images it is the parent, because each directory may hold another modality.
        """
        if image.is_dicom and len(self.paths) == 1 and self.paths[0] != image.path:
            return self.paths[0]
        return make_absolute(image.path).parent if image.path else self.study.directory

    def iter_directory_entries(self, case: Case, image: Image) -> Iterator[CaseEntry]:
        """Yield the other known cases that share the directory of `image`."""
        for entry in self.entries:
            path = entry.case and entry.case.id != case.id and self.find_image_path(entry)
            if path and (image.is_dicom or path.parent == self.get_directory(image)):
                yield entry


class StudyCache:
    """Holds one `Study` per directory; a second would mistake this window's saves for others'."""

    def __init__(self) -> None:
        self._studies: dict[tuple[Path, str], Study] = {}

    def get_shared_instance(self, study: Study) -> Study:
        cached_study = self._studies.setdefault((study.directory, study.id), study)
        cached_study.refresh()
        return cached_study


def open_case_source(
    paths: Sequence[Path], reader: Reader, studies: StudyCache, progress: Progress
) -> CaseSource:
    paths = tuple(map(make_absolute, paths))
    if len(paths) == 1 and is_study(paths[0]):
        return _build_study_source(studies.get_shared_instance(Study(paths[0])), reader)
    paths = tuple(path.parent if is_dicomdir(path) else path for path in paths)
    scan = scan_files(paths, progress)
    if not (files := scan.entries):
        no_images_message = f"{paths[0]}: there is no DICOM, PNG, JPEG, TIFF or BMP image here."
        raise InputError(next(iter(scan.problems), no_images_message))
    study = studies.get_shared_instance(open_default_study())
    cases_by_path = study.match_files_to_cases(file.path for file in files)
    rows, errors = _load_dataset_rows(paths)
    entries = build_file_entries(files, cases_by_path, rows, paths[0].name)
    errors += scan.problems
    return CaseSource(paths, study, entries, study.settings, is_study=False, errors=errors)


def _load_dataset_rows(paths: Sequence[Path]) -> tuple[dict[Path, "Row"], list[str]]:
    """Return the rows of the manifest or public data set in the directory, and any error."""
    if len(paths) > 1 or not paths[0].is_dir():
        return {}, []
    try:
        dataset = lobula.io.manifests.loading.load_directory_dataset(paths[0], every_image=True)
    except InputError as error:
        return {}, [f"The images opened without the data set’s scales and patients. {error}"]
    return {make_absolute(row.image): row for row in (dataset.rows if dataset else ())}, []


def _build_study_source(study: Study, reader: Reader) -> CaseSource:
    if not (entries := build_study_entries(study, reader)):
        raise InputError.for_file(study.directory, "this study has no cases yet.")
    return CaseSource((study.directory,), study, entries, study.settings, is_study=True)
