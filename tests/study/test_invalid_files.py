"""Corrupt or crafted archives and study files: each opens, or is rejected with a message."""

import json
import random
import shutil
import struct
import tracemalloc
import zipfile
from contextlib import suppress
from copy import deepcopy

import pytest

from lobula.agreement.feedback import compute_feedback
from lobula.errors import InputError
from lobula.study import blinding
from lobula.study.blanking import Blanking, Margins, load_redaction, redact_pixels
from lobula.study.collecting import collect
from lobula.study.exchange.archives import detect_archive_kind
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_handout
from lobula.study.images.relocating import find_missing_cases
from lobula.study.organising import attendance
from lobula.study.study import Study
from tests.study.factories import (
    ANN,
    commit_reading,
    make_speckle,
    make_study,
    read_directory_contents,
)

FUZZ_VALUES = [
    *(None, True, -1, 0, 1.0, 27, 10**30, 10**400, 1e308, float("nan")),
    *("", "../../x", "a\0b", "\ud800", "f" * 16, "0001-01-01T00:00:00+14:00"),
    *([], {}, [[]], [{}], [0, 0], [[0, 0]] * 4, [[0, 0], [1, 1], [2, 2]], ["1", "2"]),
]


@pytest.fixture
def study(tmp_path):
    study = make_study(tmp_path, "practice", count=1)
    blanking = Blanking(Margins(top=0.1)).with_box((1, 1, 5, 5), study.cases)
    write_handout(study, tmp_path / "handout", blanking)
    commit_reading(study, study.cases[0], ANN)
    write_submission(study, ANN, tmp_path / "handin")
    return study


def read_archive_entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def iter_json_paths(node, json_path=()):
    yield json_path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 2)):
            yield from iter_json_paths(node[key], (*json_path, key))


def iter_mutated_documents(data, values):
    """Yield the JSON document with each field, in turn, set to each of `values()`."""
    document = json.loads(data)
    for *path, last in list(iter_json_paths(document))[1:]:
        for value in values():
            node = changed = deepcopy(document)
            for key in path:
                node = node[key]
            node[last] = value
            yield json.dumps(changed).encode()


def exercise_study(study):
    """Perform every operation that the window performs on an opened study."""
    (
        blinding.get_case_labels(study),
        attendance(study),
        study.find_conflicts(),
        find_missing_cases(study),
    )
    "".join([study.settings.title, *(reader.name for reader in study.list_readers())]).encode()
    for case in blinding.get_reading_order(study, ANN):
        reading = study.load_reading(case, ANN)
        compute_feedback(case, reading, study.load_reference(case))
        redact_pixels(make_speckle(0), load_redaction(study).get_boxes(case))
        study.open_case_image(case)


@pytest.mark.parametrize(
    "pattern",
    ["study.json", "blanking.json", "references/*", "readings/*/reader.json", "readings/*/1/*"],
)
def test_fuzzed_study_file_opens_or_is_rejected_unchanged(study, pattern):
    (path,) = study.directory.glob(pattern)
    (study.directory / "study.copy.json").unlink()
    rejection_count = 0
    for data in iter_mutated_documents(path.read_bytes(), lambda: FUZZ_VALUES):
        path.write_bytes(data)
        try:
            exercise_study(opened := Study(study.directory))
            rejection_count += bool(opened.problems)
        except InputError:
            rejection_count += 1
        assert path.read_bytes() == data
    assert rejection_count > len(FUZZ_VALUES)


@pytest.mark.parametrize("kind", ["handout", "handin"])
def test_fuzzed_archive_changes_no_images_or_readings(study, tmp_path, lobula_home, kind):
    contents, rng = read_archive_entries(tmp_path / kind), random.Random(0)
    source_files = read_directory_contents(tmp_path / "images")
    for data in iter_mutated_documents(
        contents[f"{kind}.json"], lambda: rng.sample(FUZZ_VALUES, 6)
    ):
        path = write_archive(tmp_path / "odd", contents | {f"{kind}.json": data})
        shutil.rmtree(lobula_home / "received", ignore_errors=True)
        with suppress(InputError):
            exercise_study(import_archive(path)) if kind == "handout" else collect(study, [path])
    assert read_directory_contents(tmp_path / "images") == source_files
    assert len(Study(study.directory).load_readings()) == 1


@pytest.mark.parametrize("kind", ["handout", "handin"])
def test_corrupt_archive_is_rejected_or_read_exactly(study, tmp_path, lobula_home, kind):
    original, rng = (tmp_path / kind).read_bytes(), random.Random(0)
    import_archive(tmp_path / "handout")
    collect(study, [tmp_path / "handin"])  # The first collection records the name's time.

    def get_state():
        copy = Study(lobula_home / "received" / study.id)
        return (
            copy.settings,
            read_directory_contents(copy.directory / "images"),
            read_directory_contents(study.directory),
        )

    before, rejection_count = get_state(), 0
    for _ in range(300):
        data = bytearray(original)
        # Aim half of the corruption at the central directory, at the end of the file.
        offset = rng.randrange(rng.choice([0, len(data) - 250]), len(data))
        data[offset : offset + rng.choice([1, 1, 4, len(data)])] = rng.randbytes(
            rng.choice([0, 1, 1, 4])
        )
        (path := tmp_path / "damaged").write_bytes(data)
        assert detect_archive_kind(path) in (kind, None)
        try:
            rejection_count += bool(
                collect(study, [path])[0].problems if kind == "handin" else not import_archive(path)
            )
        except InputError:
            rejection_count += 1
        assert get_state() == before
    assert rejection_count > 150


@pytest.mark.parametrize("kind", ["handout", "handin"])
def test_archive_cannot_write_outside_its_directory(study, tmp_path, lobula_home, kind):
    names = ["../x", "../../x", "images/../../../x", "readings/../../x.json", "..\\x", "C:/x"]
    link = zipfile.ZipInfo("images/link")
    link.external_attr = 0o120777 << 16
    extras = dict.fromkeys([*names, f"{tmp_path}/x", link], b"..")
    path = write_archive(tmp_path / "crafted", read_archive_entries(tmp_path / kind) | extras)
    collect(study, [tmp_path / "handin"])
    before = read_directory_contents(tmp_path)
    import_archive(path) if kind == "handout" else collect(study, [path])
    assert read_directory_contents(tmp_path) == before
    written_stems = {path.stem for path in lobula_home.rglob("*") if not path.is_dir()}
    assert written_stems <= {"study", "study.copy", study.cases[0].id}
    assert not (lobula_home.parent / "x").exists()


def test_handout_cannot_set_directories_or_file_paths(study, tmp_path):
    contents = read_archive_entries(tmp_path / "handout")
    handout_record = json.loads(contents["handout.json"])

    def receive_with(**fields):
        changed = {"handout.json": json.dumps(handout_record | fields)}
        return import_archive(write_archive(tmp_path / "crafted", contents | changed))

    with pytest.raises(InputError, match="matching regex"):
        receive_with(id="../../elsewhere")
    with pytest.raises(InputError, match="matching regex"):
        receive_with(cases=[handout_record["cases"][0] | {"id": "../../elsewhere"}])
    case_with_path = handout_record["cases"][0] | {
        "files": [{"path": str(tmp_path / "private.png")}]
    }
    (file,) = receive_with(cases=[case_with_path]).cases[0].files
    assert (file.path, file.relative) == ("", f"images/{study.cases[0].id}.png")


@pytest.mark.parametrize(("declared_size", "message"), [(500_000_001, "500 MB"), (10, "damaged")])
def test_oversized_or_misdeclared_archive_uses_bounded_memory(tmp_path, declared_size, message):
    path = write_archive(tmp_path / "bomb", {"handout.json": bytes(20_000_000)})
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, declared_size)
    path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            import_archive(path)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_unsupported_compression_is_rejected(study, tmp_path):
    with pytest.raises(InputError, match="compressed"):
        import_archive(
            write_archive(
                tmp_path / "bz", read_archive_entries(tmp_path / "handout"), zipfile.ZIP_BZIP2
            )
        )
