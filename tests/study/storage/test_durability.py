import errno
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.annotations.readings import CommittedError, Delineation
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.study.cases import Settings
from lobula.study.collecting import collect
from lobula.study.storage.records import NewerVersionError
from lobula.study.storage.save_queue import SaveQueue
from lobula.study.study import Study, open_default_study
from tests.study.factories import (
    ANN,
    BEN,
    commit_reading,
    make_box,
    make_outlined_reading,
    make_speckle,
    make_study,
    read_directory_contents,
)


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path, "open")


@pytest.fixture
def queue(tmp_path_factory):
    queue = SaveQueue()
    yield queue
    queue.set_fallback_directory(tmp_path_factory.mktemp("leftovers"))
    queue.close()


def list_reading_files(study):
    return sorted(study.directory.glob("readings/*/*/*.json"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the 200 processes are forked")
def test_200_kills_lose_at_most_the_gesture_in_progress(tmp_path):
    script = Path(__file__).parents[1] / "kill_while_saving.py"
    command = [sys.executable, script, tmp_path / "study", "200"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    kills = [json.loads(line) for line in output.splitlines()]
    assert len(kills) == 200
    durable, interrupted = {}, 0
    for kill in kills:
        assert kill["exit"] == -signal.SIGKILL
        assert kill["faults"] == []
        durable |= {case: gesture for event, case, gesture in kill["log"] if event == "saved"}
        event, case, gesture = kill["log"][-1]
        assert kill["stored"] in (durable, durable | {case: gesture})
        interrupted += event == "begun"
        durable = kill["stored"]
    assert interrupted > 50
    assert len(durable) > 10


def test_full_disk_is_reported_and_edit_is_retried(study, monkeypatch):
    case, failed = study.cases[0], threading.Event()
    first = study.save_reading(make_outlined_reading(study, case, ANN))
    before = read_directory_contents(study.directory)
    edited = first.with_lesion(Delineation(make_box(1, 1, 9, 9)))
    queue = SaveQueue(lambda status: status.state == "failed" and failed.set())

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        queue.save(study, edited)
        assert failed.wait(30)
        assert queue.status.message == "The disk is full."
        assert not queue.close()
        assert queue.load_reading(study, case, ANN) == edited
        assert read_directory_contents(study.directory) == before
    assert queue.close()
    assert queue.status.state == "saved"
    assert Study(study.directory).load_reading(case, ANN) == edited


def test_unreachable_study_saves_to_fallback_and_merges_back(study, queue, tmp_path):
    case, moved_directory, fallback_directory = (
        study.cases[0],
        tmp_path / "away",
        tmp_path / "stick",
    )
    reading = make_outlined_reading(study, case, ANN)
    queue.save(study, reading)
    assert queue.flush()
    study.directory.rename(moved_directory)
    edited = reading.with_lesion(Delineation(make_box(1, 1, 9, 9)))
    new_case = study.get_or_create_case(Image.from_array(make_speckle(99)))
    queue.save(study, edited)
    queue.save(study, replace(edited, case=new_case.id))
    assert not queue.flush()
    assert (queue.status.state, queue.status.unsaved) == ("failed", 2)
    assert "cannot be reached" in queue.status.message
    assert not study.directory.exists()

    fallback_directory.mkdir()
    queue.set_fallback_directory(fallback_directory)
    assert queue.close()
    assert queue.status.state == "elsewhere"
    (fallback_study,) = map(Study, fallback_directory.iterdir())
    assert fallback_study.load_reading(case, ANN) == edited
    assert (
        fallback_study.open_case_image(fallback_study.get_case(case.id)).fingerprint
        in case.fingerprints
    )

    moved_directory.rename(study.directory)
    restored_study = Study(study.directory)
    collect(restored_study, [fallback_study.directory])
    assert restored_study.load_reading(case, ANN) == edited
    assert (
        restored_study.load_reading(restored_study.get_case(new_case.id), ANN).lesions
        == edited.lesions
    )
    assert restored_study.find_conflicts() == []


def test_save_retries_temporarily_locked_file(study, monkeypatch):
    pending_errors, real_replace = [PermissionError(errno.EACCES, "in use")] * 2, os.replace

    def replace_when_unlocked(source, target):
        if pending_errors:
            raise pending_errors.pop()
        real_replace(source, target)

    monkeypatch.setattr(os, "replace", replace_when_unlocked)
    reading = study.save_reading(make_outlined_reading(study, study.cases[0], ANN))
    assert not pending_errors
    assert Study(study.directory).load_readings() == [reading]


def increment_format_version(data):
    return data.replace(b'"version": 1', b'"version": 3')


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[:90], "damaged"),
        (lambda data: b"", "damaged"),
        (increment_format_version, "newer version"),
    ],
)
def test_unreadable_reading_is_reported_and_kept(study, corrupt, message):
    for case in study.cases:
        study.save_reading(make_outlined_reading(study, case, ANN))
    corrupt_path = list_reading_files(study)[0]
    corrupt_path.write_bytes(corrupt_data := corrupt(corrupt_path.read_bytes()))

    reopened = Study(study.directory)
    assert len(reopened.load_readings()) == 3
    (error,) = reopened.problems
    assert corrupt_path.name in error
    assert message in error
    resaved = reopened.save_reading(
        make_outlined_reading(reopened, reopened.get_case(corrupt_path.name[:16]), ANN)
    )
    assert resaved in Study(study.directory).load_readings()
    assert corrupt_path.read_bytes() == corrupt_data


def test_corrupt_study_file_is_kept_and_backup_is_used(study):
    path = study.directory / "study.json"
    path.write_bytes(b'{"format": "lobula-st')
    reopened = Study(study.directory)
    assert reopened.cases == study.cases
    assert "study.json" in reopened.problems[0]
    reopened.save_reading(
        make_outlined_reading(
            reopened, reopened.get_or_create_case(Image.from_array(make_speckle(99))), ANN
        )
    )
    assert path.read_bytes() == b'{"format": "lobula-st'
    assert len(Study(study.directory).cases) == 5


def test_newer_study_format_is_rejected_unchanged(study):
    path = study.directory / "study.json"
    path.write_bytes(data := increment_format_version(path.read_bytes()))
    with pytest.raises(NewerVersionError, match="Update Lobula"):
        Study(study.directory)
    with pytest.raises(NewerVersionError):
        study.update_settings(lambda settings: replace(settings, title="Other"))
    assert path.read_bytes() == data


def test_corrupt_reference_is_reported_and_backed_up(study):
    case = study.cases[0]
    reference = study.load_reference(case)
    (study.directory / "references" / f"{case.id}.json").write_bytes(b"[1, 2")
    assert study.load_reference(case).lesions is None
    assert len(study.problems) == 1
    study.set_reference(case, reference)
    assert b"[1, 2" in read_directory_contents(study.directory).values()


def test_newer_format_reference_is_not_replaced(study):
    case = study.cases[0]
    path, reference = study.directory / "references" / f"{case.id}.json", study.load_reference(case)
    path.write_bytes(data := increment_format_version(path.read_bytes()))
    with pytest.raises(NewerVersionError):
        study.set_reference(case, reference)
    assert path.read_bytes() == data


def test_concurrent_edits_keep_both_versions_until_resolved(study):
    other, case = Study(study.directory), study.cases[0]
    study.save_reading(make_outlined_reading(study, case, ANN))
    local_reading = study.load_reading(case, ANN).with_lesion(Delineation(make_box(1, 1, 9, 9)))
    remote_reading = other.load_reading(case, ANN).with_lesion(Delineation(make_box(50, 1, 60, 9)))
    study.save_reading(local_reading)
    other.save_reading(remote_reading)
    study.save_reading(
        local_reading := local_reading.with_lesion(Delineation(make_box(1, 38, 9, 44)))
    )

    (conflict,) = study.find_conflicts()
    assert set(conflict.versions) == {local_reading, remote_reading}
    study.resolve_conflict(
        conflict, next(candidate for candidate in conflict.versions if candidate == remote_reading)
    )
    assert (study.find_conflicts(), study.load_reading(case, ANN)) == ([], remote_reading)
    assert len(list_reading_files(study)) == 2


def test_alternating_edits_do_not_conflict(study):
    windows, case = (study, Study(study.directory)), study.cases[0]
    for step in range(6):
        window = windows[step % 2]
        window.save_reading(
            window.load_reading(case, ANN).with_lesion(Delineation(make_box(step, 0, step + 1, 5)))
        )
    assert len(study.load_reading(case, ANN).lesions) == 6
    assert len(list_reading_files(study)) == 1


@pytest.mark.parametrize("is_started", [False, True])
def test_viewing_does_not_supersede_other_windows_edit(study, is_started):
    other, case = Study(study.directory), study.cases[0]
    if is_started:
        other.save_reading(make_outlined_reading(other, case, ANN, make_box(1, 1, 9, 9)))
    viewed = other.load_reading(case, ANN)
    drawn = study.save_reading(make_outlined_reading(study, case, ANN))
    other.save_reading(replace(viewed, seconds=4))
    assert Study(study.directory).load_reading(case, ANN) == drawn
    assert study.find_conflicts() == []


def test_edit_after_other_window_viewed_does_not_conflict(study):
    other, case = Study(study.directory), study.cases[0]
    study.save_reading(make_outlined_reading(study, case, ANN))
    local_reading = study.load_reading(case, ANN)
    other.save_reading(replace(other.load_reading(case, ANN), seconds=4))
    study.save_reading(edited := local_reading.with_lesion(Delineation(make_box(1, 1, 9, 9))))
    assert (study.load_reading(case, ANN), study.find_conflicts()) == (edited, [])


@given(
    st.lists(st.tuples(st.integers(0, 1), st.sampled_from(["open", "draw", "look"])), min_size=6)
)
def test_interleaved_windows_never_lose_an_outline(tmp_path_factory, steps):
    study = Study.create(tmp_path_factory.mktemp("shared"), Settings(), [Case("0" * 16, ())])
    windows, case, drawn = [study, Study(study.directory)], study.cases[0], set()
    open_readings = [window.load_reading(case, ANN) for window in windows]
    for window_index, action in steps:
        if action == "open":
            open_readings[window_index] = windows[window_index].load_reading(case, ANN)
            continue
        open_readings[window_index] = replace(
            open_readings[window_index], seconds=open_readings[window_index].seconds + 1
        )
        if action == "draw":
            open_readings[window_index] = open_readings[window_index].with_lesion(
                lesion := Delineation(make_box())
            )
            drawn.add(lesion)
        windows[window_index].save_reading(open_readings[window_index])
    versions = [
        *study.load_readings(),
        *(candidate for c in study.find_conflicts() for candidate in c.versions),
    ]
    assert {lesion for version in versions for lesion in version.lesions} == drawn


def test_concurrent_case_additions_are_all_stored(tmp_path):
    Study.create(tmp_path / "study", Settings())

    def add_images(reader, seeds):
        window = Study(tmp_path / "study")
        for seed in seeds:
            window.save_reading(
                make_outlined_reading(
                    window, window.get_or_create_case(Image.from_array(make_speckle(seed))), reader
                )
            )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add_images, (ANN, BEN), (range(12), range(6, 18))))
    study = Study(tmp_path / "study")
    assert (len(study.cases), len(study.load_readings()), study.find_conflicts()) == (18, 24, [])


def test_undo_is_saved_as_an_edit(study, queue):
    case = study.cases[0]
    blank = queue.load_reading(study, case, ANN)
    for reading in (blank.with_lesion(Delineation(make_box())), blank):
        queue.save(study, reading)
        assert queue.flush()
        assert Study(study.directory).load_reading(case, ANN) == reading
    assert len(list_reading_files(study)) == 1


def test_commit_is_immutable_even_from_stale_window(study):
    other, case = Study(study.directory), study.cases[0]
    stale = make_outlined_reading(other, case, ANN, make_box(1, 1, 9, 9))
    committed = commit_reading(study, case, ANN)
    with pytest.raises(CommittedError):
        study.save_reading(replace(committed, committed=None, lesions=()))
    other.save_reading(stale.commit())
    assert Study(study.directory).load_reading(case, ANN) == committed
    assert len(study.find_conflicts()) == 1


def test_no_lesion_and_cannot_assess_are_distinct_from_unread(study):
    first, second, third, _ = study.cases
    study.save_reading(study.load_reading(first, ANN).with_answer("no lesion").commit())
    study.save_reading(study.load_reading(second, ANN).with_answer("cannot assess").commit())
    with pytest.raises(InputError, match="Outline a lesion"):
        study.load_reading(third, ANN).commit()
    answers = [
        Study(study.directory).load_reading(case, ANN).answer for case in (first, second, third)
    ]
    assert answers == ["no lesion", "cannot assess", None]
    assert study.get_statuses(ANN) == {first.id: "committed", second.id: "committed"}


def test_default_study_persists_across_launches(lobula_home):
    study = open_default_study()
    reading = study.save_reading(
        make_outlined_reading(
            study, study.get_or_create_case(Image.from_array(make_speckle(0))), ANN
        )
    )
    assert study.directory.is_relative_to(lobula_home)
    assert open_default_study().load_readings() == [reading]
