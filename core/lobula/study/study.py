"""A study: a directory of cases and all readers' readings of them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, get_args

from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import Reader, Reading, ReadingKey, Status
from lobula.errors import InputError
from lobula.io.age import validate_age
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.io.identity import Identity, get_identity
from lobula.io.image import Image
from lobula.study.cases import Reference, Settings
from lobula.study.images.case_headers import find_identity
from lobula.study.images.case_images import (
    MissingImageError,
    create_case,
    get_known_paths,
    open_case_image,
)
from lobula.study.images.image_files import (
    describe_file,
    find_renamed_files,
    make_absolute,
    match_files,
)
from lobula.study.storage.case_index import CaseIndex
from lobula.study.storage.decision_log import read_exclusions
from lobula.study.storage.reading_store import ReadingStore
from lobula.study.storage.records import NewerVersionError, decode_record, read_record
from lobula.study.storage.study_file import STUDY_FILE, StudyFile, is_study, write_new_study
from lobula.study.storage.study_format import StudyContents, encode_reference, parse_reference
from lobula.study.storage.versions import get_head_versions
from lobula.utils.progress import Progress, ignore_progress
from lobula.utils.user_directories import get_data_directory

_MAX_KNOWN_PATHS = 4


class Conflict(NamedTuple):
    """Concurrent versions of one reading. The first is effective until resolved."""

    key: ReadingKey
    versions: tuple[Reading, ...]


class Study:
    """An open study. It is thread-safe; each window opens its own instance."""

    def __init__(self, directory: str | PathLike[str]) -> None:
        """Open the study in `directory`."""
        path = make_absolute(directory)
        self.directory = path.parent if path.name == STUDY_FILE else path
        self._errors: dict[Path, str] = {}
        self.file = StudyFile(self.directory, self._errors)
        self.store = ReadingStore(self.directory / "readings", self._errors)
        self._pending_cases: dict[str, tuple[Case, Path | None]] = {}  # not yet in study.json
        self._pending_lock = threading.Lock()
        self._index = CaseIndex(self.file)

    @classmethod
    def create(
        cls,
        directory: str | PathLike[str],
        settings: Settings,
        cases: Iterable[Case] = (),
        study_id: str | None = None,
    ) -> "Study":
        contents = StudyContents(
            study_id or generate_id(), settings, {case.id: case for case in cases}
        )
        if is_study(Path(directory)):
            raise InputError.for_file(
                directory, "this folder holds a study already. Choose another."
            )
        write_new_study(Path(directory), contents)
        return cls(directory)

    @property
    def id(self) -> str:
        return self.file.contents.id

    @property
    def settings(self) -> Settings:
        return self.file.contents.settings

    @property
    def cases(self) -> list[Case]:
        """The cases, without those that were dropped."""
        return [case for case in self.file.contents.cases.values() if not case.is_dropped]

    @property
    def problems(self) -> list[str]:
        """A message for each corrupt or newer-version file so far. Such files are kept."""
        return sorted(self._errors.copy().values())

    def refresh(self) -> None:
        """Reload changes made by another window or the organiser, such as a release."""
        self.file.refresh()

    def update_settings(self, edit: Callable[[Settings], Settings]) -> None:
        def revise_settings(contents: StudyContents) -> StudyContents:
            settings = replace(edit(contents.settings), revision=contents.settings.revision + 1)
            return contents._replace(settings=settings)

        self.file.update_contents(revise_settings)

    # Cases

    def get_case(self, case_id: str) -> Case:
        return self.get_case_with_pending_path(case_id)[0]

    def get_case_with_pending_path(self, case_id: str) -> tuple[Case, Path | None]:
        """Return the case, and its image's path if that is not yet recorded."""
        return self._pending_cases.get(case_id) or (self.file.contents.cases[case_id], None)

    def find_cases(self, fingerprint: str) -> list[Case]:
        """Return the cases with these pixels: one for each header that they were read with."""
        return self._index.find_by_fingerprint(fingerprint)

    def get_or_create_case(self, image: Image, patient_id: str = "") -> Case:
        """The case with the image's pixels and header. The next save records a new one.

        `patient_id` defaults to the header's. It is stored only as a hash, to tell whether two
        views may be linked.
        """
        identity = get_identity(image)
        identity = replace(identity, patient_id=patient_id or identity.patient_id)
        path = make_absolute(image.path) if image.path else None
        stored_case = self._find_case_by_header(image, identity, path)
        if stored_case is None and self.settings.blinded:
            raise InputError("This image is not one of the study’s cases.")
        # Derive the id, so that two windows agree on it for a new image without locking.
        case_id = derive_id(self.id, image.fingerprint, identity.header_digest)
        if stored_case is None and case_id in self.file.contents.cases:  # It was reassigned.
            case_id = derive_id(case_id, len(self.find_cases(image.fingerprint)))
        case = self.with_identity(stored_case or create_case(case_id, image), identity)
        case = replace(case, view=case.view or image.view)
        if case != stored_case or (path and str(path) not in get_known_paths(case, self.directory)):
            with self._pending_lock:
                pending_path = self._pending_cases.get(case.id, (case, None))[1]
                # A prefetched copy must not displace the file that is being read.
                if pending_path is None or not pending_path.exists():
                    self._pending_cases[case.id] = case, path
        return case

    def _find_case_by_header(
        self, image: Image, identity: Identity, path: Path | None
    ) -> Case | None:
        candidates = self.find_cases(image.fingerprint)
        for case in candidates:
            if case.header_digest == identity.header_digest:
                return case
        for case in (case for case in candidates if case.header_digest is None):
            paths = get_known_paths(case, self.directory)
            stored_identity = find_identity(case, paths, self.settings)
            if stored_identity is None and path:  # This may be the file, moved.
                stored_identity = find_identity(case, [*paths, str(path)], self.settings)
            has_header_values = case.patient or case.side or case.mm_per_pixel or case.regions
            if stored_identity is None and not has_header_values and case.modality is None:
                stored_identity = Identity()
            if stored_identity and stored_identity.header_digest == identity.header_digest:
                return case
        return None

    def with_identity(self, case: Case, identity: Identity) -> Case:
        """Fill in the header digest, and the hashes of patient and examination, that are unset."""
        patient, examination = case.patient, case.examination
        if identity.patient_id and not patient:
            patient = derive_id(self.id, "patient", identity.patient_id)
        if identity.examination_key and not examination:
            examination = derive_id(self.id, "examination", identity.examination_key)
        digest = identity.header_digest
        exam_date = case.exam_date or identity.exam_date
        return replace(
            case,
            header_digest=digest,
            patient=patient,
            examination=examination,
            exam_date=exam_date,
        )

    def resolve_examination(self, case: Case) -> Case:
        """Return `case` with `examination` set, which joining views requires.

        Where it is not stored, it comes from the case's file. If that is unknown, as in a hand-out,
        the case or its `group` is an examination by itself.
        """
        if self.settings.is_handout:
            return replace(case, examination=case.group or case.id)
        if case.header_digest is not None:
            return case
        identity = find_identity(case, get_known_paths(case, self.directory), self.settings)
        if identity is None:
            return replace(case, examination=case.id)
        identified = self.with_identity(case, identity)
        return replace(case, examination=identified.examination, exam_date=identified.exam_date)

    def note_edited_file(self, case: Case, image: Image) -> None:
        """Of several copies with one header, name `case` after the one that is being edited."""
        if self.settings.blinded or image.path is None:
            return
        current, pending_path = self._pending_cases.get(case.id) or (
            self.file.contents.cases.get(case.id, case),
            None,
        )
        if current.name.rpartition("/")[2] != image.path.name:
            self.register_case(replace(current, name=image.path.name), make_absolute(image.path))
        elif pending_path:
            self.register_case(current, make_absolute(image.path))

    def replace_case(self, case: Case) -> None:
        """Overwrite the stored case that has this id, and discard what was pending for it."""
        self.file.update_contents(lambda old: old._replace(cases={**old.cases, case.id: case}))
        with self._pending_lock:
            self._pending_cases.pop(case.id, None)

    def set_age(self, case: Case, age: float | None) -> None:
        """Store the patient's `age` in years for `case` and the other cases of its examination.

        None removes it, so that each image's header applies again.
        """
        validate_age(age)
        self.record_cases([case.id])

        def update_ages(contents: StudyContents) -> StudyContents:
            updated_cases = {
                other.id: replace(other, age=age)
                for other in contents.cases.values()
                if other.id == case.id or _is_same_examination(case, other)
            }
            return contents._replace(cases=contents.cases | updated_cases)

        self.file.update_contents(update_ages)

    def get_age(self, case: Case) -> float | None:
        """Return the age that is stored for `case` or, if it is new, for its examination."""
        cases = self.file.contents.cases
        if case.id in cases:
            return cases[case.id].age
        ages = (other.age for other in self._index.find_by_examination(case.examination))
        return next(filter(None, ages), None)

    def register_case(self, case: Case, path: Path | None) -> None:
        """Queue a new `case`, or a new `path` for its image, for `record_cases` to write."""
        with self._pending_lock:
            self._pending_cases[case.id] = case, path

    def record_cases(self, new_ids: Iterable[str] = ()) -> None:
        """Write the pending paths of stored cases, and add the cases in `new_ids`."""
        stored_cases, new_ids = self.file.contents.cases, set(new_ids)
        with self._pending_lock:
            cases_to_write = {
                id: pending
                for id, pending in self._pending_cases.items()
                if id in stored_cases or id in new_ids
            }
        if not cases_to_write:
            return

        def merge_pending(cases: Mapping[str, Case]) -> list[Case]:
            return [
                self._merge_case(
                    cases.get(case.id) or replace(case, age=self.get_age(case) or case.age),
                    case,
                    path,
                )
                for case, path in cases_to_write.values()
            ]

        self.file.update_cases(merge_pending)
        with self._pending_lock:
            self._pending_cases = {
                id: s for id, s in self._pending_cases.items() if cases_to_write.get(id) is not s
            }

    def _merge_case(self, stored: Case, pending: Case, path: Path | None) -> Case:
        files = stored.files
        if path:
            with suppress(OSError):  # the drive may be gone; readings must still be saved
                file = describe_file(path, self.directory)
                if stored.header_digest or pending.header_digest:
                    other_files = (
                        old
                        for old in files
                        if (old.path, old.relative) != (file.path, file.relative)
                    )
                    files = (file, *other_files)[:_MAX_KNOWN_PATHS]
                elif file not in files:  # `find_identity` needs every earlier version.
                    files = (file, *files)
        return replace(
            stored,
            name=pending.name,
            files=files,
            patient=stored.patient or pending.patient,
            header_digest=stored.header_digest or pending.header_digest,
            examination=stored.examination or pending.examination,
            exam_date=stored.exam_date or pending.exam_date,
            view=stored.view or pending.view,
        )

    def open_case_image(self, case: Case, frame: int = 0) -> Image:
        """Open `frame` of the case's image, with the study's scale and modality."""
        pending = self._pending_cases.get(case.id)
        case = self.file.contents.cases.get(case.id, case)
        paths = ([str(pending[1])] if pending and pending[1] else []) + get_known_paths(
            case, self.directory
        )
        try:
            return open_case_image(case, paths, frame, self.settings)
        except MissingImageError:
            if not (renamed := find_renamed_files(case, self.directory)):
                raise
        image = open_case_image(case, [*map(str, renamed), *paths], frame, self.settings)
        self.register_case(pending[0] if pending else case, image.path)
        return image

    def open_image_for_organiser(self, case: Case) -> Image:
        """Like `open_case_image`, but errors name the file even in a blinded study."""
        try:
            return self.open_case_image(case)
        except MissingImageError as error:
            raise MissingImageError.for_file(case.name or case.id, str(error)) from error

    def match_files_to_cases(
        self, paths: Iterable[Path], progress: Progress = ignore_progress
    ) -> dict[Path, Case]:
        """Map those of `paths` that hold a case's image to the case, without decoding."""
        return match_files(self.cases, list(paths), self.directory, progress)

    # Readings

    def load_reading(self, case: Case, reader: Reader, round: int | None = None) -> Reading:
        """Return the stored reading or an empty one. `round` defaults to the current one."""
        key = ReadingKey(reader.id, round or self.settings.round, case.id)
        versions = [
            version
            for reader_id in self.settings.get_merged_ids(reader.id)
            for version in self.store.load_versions(key._replace(reader=reader_id))
        ]
        if head_versions := get_head_versions(versions):
            return self.store.record_baseline(replace(head_versions[0].reading, reader=reader))
        self.file.check_reachable()
        return self.store.record_baseline(
            Reading(case.id, reader, key.round, edition=self.settings.edition)
        )

    def save_reading(self, reading: Reading) -> Reading:
        """Write `reading` synchronously. The GUI uses `SaveQueue`."""
        self.file.check_reachable()
        if reading.case not in self.file.contents.cases:
            if reading.case not in self._pending_cases:
                raise InputError("This reading is of a case that the study does not have.")
            self.record_cases([reading.case])
        self.store.enrol_reader(reading.reader)
        return self.store.save(reading)

    def get_statuses(self, reader: Reader, round: int | None = None) -> dict[str, Status]:
        """Return statuses by case id, from file names. An unlisted case is unread."""
        round = round or self.settings.round
        items = [
            item
            for reader_id in self.settings.get_merged_ids(reader.id)
            for item in self.store.get_statuses(reader_id, round).items()
        ]
        # Of merged readers' statuses, the most advanced is last and takes effect.
        return dict(sorted(items, key=lambda item: get_args(Status).index(item[1])))

    def load_reader(self, reader_id: str) -> Reader:
        """Return the reader under the name that the organiser gave, or else their own."""
        name = self.settings.reader_names.get(reader_id)
        return Reader(reader_id, name) if name else self.store.load_reader(reader_id)

    def list_readers(self) -> list[Reader]:
        """Return the readers, including the excluded, but not those merged into another."""
        merges = self.settings.merged_readers
        readers = [self.load_reader(id) for id in self.store.list_reader_ids() if id not in merges]
        return sorted(readers, key=lambda reader: (reader.name.casefold(), reader.id))

    def load_readings(
        self, reader: Reader | None = None, progress: Progress = ignore_progress
    ) -> list[Reading]:
        """Load the effective version of every reading, in all rounds, including drafts.

        Renames and merges are applied and dropped cases omitted. So are excluded readers, unless
        one is requested as `reader`.
        """
        self.refresh()
        if reader is None:
            exclusions = read_exclusions(self.directory)
            readers = [other for other in self.list_readers() if other.id not in exclusions]
        else:
            readers = [self.load_reader(reader.id)]
        readers_by_id, case_ids = {r.id: r for r in readers}, {case.id for case in self.cases}
        files_by_key = defaultdict(list)
        for owner_id in readers_by_id:
            for reader_id in self.settings.get_merged_ids(owner_id):
                for key, names in self.store.iter_reading_files(reader_id):
                    if key.case in case_ids:
                        files_by_key[key._replace(reader=owner_id)].append((key, names))
        readings = []
        for completed, (key, files) in enumerate(sorted(files_by_key.items())):
            progress(completed, len(files_by_key))
            versions = [version for item in files for version in self.store.load_versions(*item)]
            if head_versions := get_head_versions(versions):
                reading, owner = head_versions[0].reading, readers_by_id[key.reader]
                is_replaced = owner.initials or owner != reading.reader
                readings.append(replace(reading, reader=owner) if is_replaced else reading)
        return readings

    def find_conflicts(self, reader: Reader | None = None) -> list[Conflict]:
        conflicts, case_ids = [], {case.id for case in self.cases}
        for key, names in self.store.iter_reading_files(reader.id if reader else None):
            if key.case not in case_ids:
                continue
            if (
                len(names) > 1
                and len(head_versions := get_head_versions(self.store.load_versions(key, names)))
                > 1
            ):
                conflicts.append(Conflict(key, tuple(version.reading for version in head_versions)))
        return conflicts

    def resolve_conflict(self, conflict: Conflict, keep: Reading) -> None:
        """Make the version `keep` effective. The others are set aside, not deleted."""
        others = [(old, old.history) for old in conflict.versions if old is not keep]
        if len(others) == len(conflict.versions):
            raise ValueError(f"keep must be in conflict.versions; got a reading of {keep.key}.")
        for version in get_head_versions(self.store.load_versions(conflict.key)):
            if (version.reading, version.reading.history) in others:
                self.store.set_version_aside(conflict.key, version)

    # Answers

    def load_reference(self, case: Case) -> Reference:
        """Load the case's answers. Display them only if `Permissions.reference` allows."""
        try:
            return self.read_reference(case)
        except InputError as error:
            self._errors[self._get_reference_path(case)] = str(error)
        return Reference()

    def read_reference(self, case: Case) -> Reference:
        """Like `reference`, but raise InputError if the file is damaged."""
        try:
            return read_record(self._get_reference_path(case), "reference", parse_reference)
        except FileNotFoundError:
            return Reference()

    def set_reference(self, case: Case, reference: Reference) -> None:
        """Store `reference`, keeping a backup of the previous file even if it is corrupt.

        Raises NewerVersionError if a later release wrote the previous file.
        """
        self.file.check_reachable()
        path, data = self._get_reference_path(case), encode_reference(reference)
        path.parent.mkdir(exist_ok=True)
        if path.exists():
            if (previous_data := path.read_bytes()) == data:
                return
            try:
                decode_record(previous_data, "reference", parse_reference, path)
            except InputError as error:
                if isinstance(error, NewerVersionError):
                    raise
            write_atomically(path.with_suffix(f".{generate_id()[:8]}.earlier.json"), previous_data)
        write_atomically(path, data)
        self._errors.pop(path, None)

    def _get_reference_path(self, case: Case) -> Path:
        return self.directory / "references" / f"{case.id}.json"


def _is_same_examination(first: Case, second: Case) -> bool:
    return bool(first.examination) and first.examination == second.examination


def open_default_study() -> Study:
    """Open the study that stores readings of images opened outside any other study."""
    directory = get_data_directory() / "default-study"
    if not is_study(directory):
        with suppress(FileExistsError):  # another window created it first
            write_new_study(
                directory, StudyContents(generate_id(), Settings(title="My readings"), {})
            )
    return Study(directory)


def load_finished_readings(
    study: Study, progress: Progress = ignore_progress, with_calipers: bool = False
) -> list[Reading]:
    """Load the readings of all readers and rounds that statistics, exports and training use.

    In a blinded study these are the committed ones. An unblinded study has no commits, so every
    reading with a lesion or an answer counts; `with_calipers` adds those with only calipers.
    """
    readings = study.load_readings(progress=progress)
    if study.settings.blinded:
        return [reading for reading in readings if reading.committed]
    return [
        reading
        for reading in readings
        if reading.lesions or reading.answer or (with_calipers and reading.calipers)
    ]
