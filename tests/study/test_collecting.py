import shutil
from dataclasses import replace
from itertools import permutations

import pytest

from lobula.annotations.readings import Reader
from lobula.study.collecting import collect
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import read_submission, write_submission
from lobula.study.handing_out import write_handout
from lobula.study.organising import attendance, start_next_round
from lobula.study.study import Study
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_box,
    make_outlined_reading,
    make_study,
    read_directory_contents,
)


@pytest.fixture
def study(tmp_path):
    study = make_study(tmp_path, roster=("A. N. N.", "Ben", "Cleo"))
    write_handout(study, tmp_path / "handout")
    return study


@pytest.fixture
def reader_copy(study, tmp_path):
    return import_archive(tmp_path / "handout")


def submit_readings(copy, reader, path):
    path.parent.mkdir(exist_ok=True)
    write_submission(copy, reader, path)
    return path


def test_collect_is_idempotent_and_order_independent(study, reader_copy, tmp_path):
    first, second, *_ = reader_copy.cases
    commit_reading(reader_copy, first, ANN)
    reader_copy.save_reading(make_outlined_reading(reader_copy, second, ANN, make_box(1, 1, 9, 9)))
    early = submit_readings(reader_copy, ANN, tmp_path / "early")
    commit_reading(reader_copy, second, ANN)
    late = submit_readings(reader_copy, ANN, tmp_path / "late")
    commit_reading(reader_copy, first, BEN)
    ben_submission = submit_readings(reader_copy, BEN, tmp_path / "ben")

    results = []
    for number, order in enumerate(permutations([early, late, ben_submission])):
        organiser_copy = Study(shutil.copytree(study.directory, tmp_path / f"desk {number}"))
        collect(organiser_copy, order)
        before = read_directory_contents(organiser_copy.directory)
        assert [receipt.added for receipt in collect(organiser_copy, order)] == [{}] * 3
        assert read_directory_contents(organiser_copy.directory) == before
        assert (organiser_copy.load_readings(), organiser_copy.find_conflicts()) == (
            reader_copy.load_readings(),
            [],
        )
        results.append(
            {path.relative_to(organiser_copy.directory): data for path, data in before.items()}
        )
    assert all(result == results[0] for result in results)


def test_submission_holds_one_readers_readings_and_time(reader_copy, tmp_path):
    reading = reader_copy.save_reading(
        replace(
            make_outlined_reading(reader_copy, reader_copy.cases[0], ANN), seconds=41.5
        ).commit()
    )
    commit_reading(reader_copy, reader_copy.cases[0], BEN)
    assert read_submission(submit_readings(reader_copy, ANN, tmp_path / "in")).readings == [reading]


def test_second_commit_does_not_replace_first(study, reader_copy, tmp_path):
    case = reader_copy.cases[0]
    first_commit = commit_reading(reader_copy, case, ANN, make_box(1, 1, 9, 9))
    first = submit_readings(reader_copy, ANN, tmp_path / "first")
    shutil.rmtree(reader_copy.directory)
    reader_copy = import_archive(tmp_path / "handout")
    second_commit = commit_reading(reader_copy, case, ANN)
    second = submit_readings(reader_copy, ANN, tmp_path / "second")

    collect(study, [second, first])
    assert study.load_readings() == [first_commit]
    (conflict,) = study.find_conflicts()
    study.resolve_conflict(conflict, conflict.versions[1])
    collect(study, [first, second])
    assert (study.load_readings(), study.find_conflicts()) == ([second_commit], [])


def test_attendance_lists_committed_draft_and_missing_cases(study, reader_copy, tmp_path):
    for case in reader_copy.cases:
        commit_reading(reader_copy, case, ANN)
    commit_reading(reader_copy, reader_copy.cases[0], BEN)
    reader_copy.save_reading(make_outlined_reading(reader_copy, reader_copy.cases[1], BEN))
    study.save_reading(replace(study.load_reading(study.cases[0], TEACHER), seconds=3))
    same_name_reader = Reader(initials="Ben")
    for reader in (ANN, BEN, same_name_reader):
        submit_readings(reader_copy, reader, tmp_path / "mail" / f"{reader.id} (1).zip")
    (tmp_path / "mail" / "notes.txt").write_text("see you on Monday")
    assert len(collect(study, [tmp_path / "mail"])) == 3

    rows = {row.reader: row for row in attendance(study)}
    assert (rows[ANN].committed, rows[ANN].missing) == (4, [])
    assert (rows[BEN].committed, rows[BEN].drafts) == (1, 1)
    assert {case.id for case in rows[BEN].missing} == {case.id for case in reader_copy.cases[1:]}
    assert rows[same_name_reader].name != rows[BEN].name
    assert (len(rows), rows[None].name, len(rows[None].missing)) == (4, "Cleo", 4)
    start_next_round(study)
    assert [row.committed for row in attendance(study)] == [0] * 4
    assert attendance(study, round=1)[0].committed == 4


def test_invalid_sources_are_reported_without_stopping_collection(study, reader_copy, tmp_path):
    commit_reading(reader_copy, reader_copy.cases[0], ANN)
    valid_submission = submit_readings(reader_copy, ANN, tmp_path / "good")
    (truncated := tmp_path / "cut").write_bytes(valid_submission.read_bytes()[:-40])
    other = make_study(tmp_path / "other")
    foreign = submit_readings(other, BEN, tmp_path / "foreign")
    messages = {
        truncated: "damaged",
        foreign: "another study",
        other.directory: "another study",
        tmp_path / "handout": "not a reader’s hand-in",
        tmp_path / "gone": "no such file",
        tmp_path / "images": "no hand-in",
    }
    *rejected, accepted = collect(study, [*messages, valid_submission])
    for receipt in rejected:
        assert receipt.path.name in str(receipt)
        assert messages[receipt.path] in str(receipt)
    assert str(accepted) == "good: 1 new reading by Ann."
    assert study.list_readers() == [ANN]
