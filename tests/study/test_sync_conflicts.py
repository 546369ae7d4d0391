"""Conflict copies from synchronisation services, and damaged files in what is sent."""

import shutil
from dataclasses import replace

import pytest

from lobula.datasets.studies import load_study_dataset
from lobula.errors import InputError
from lobula.io.image_loading import open_image
from lobula.study.cases import Settings
from lobula.study.exchange.submissions import read_submission, write_submission
from lobula.study.handing_out import write_answers, write_handout
from lobula.study.storage.sync_conflicts import find_sync_problems
from lobula.study.study import Study
from lobula_app.main import main
from tests.study.factories import (
    ANN,
    commit_reading,
    make_box,
    make_outlined_reading,
    make_speckle,
    make_study,
    save_image,
)


@pytest.fixture(
    params=[
        "-DESKTOP-4F2K",
        " (Ann's conflicted copy 2026-03-01)",
        ".sync-conflict-20260301-101500-ABCDEFG",
        " 2",
    ]
)
def suffix(request):
    return request.param


def add_suffix(path, suffix):
    return path.with_name(f"{path.stem}{suffix}.json")


def list_reading_files(study):
    return sorted(study.directory.glob("readings/*/1/*.json"))


def read_new_image(study, path, seed):
    case = study.get_or_create_case(open_image(save_image(path, make_speckle(seed))))
    study.save_reading(make_outlined_reading(study, case, ANN))


def test_cases_in_a_copy_of_the_study_file_are_merged(tmp_path, suffix):
    study = Study.create(tmp_path / "study", Settings())
    other = Study(shutil.copytree(study.directory, tmp_path / "other"))
    read_new_image(study, tmp_path / "first.png", 1)
    read_new_image(other, tmp_path / "second.png", 2)
    shutil.copytree(other.directory / "readings", study.directory / "readings", dirs_exist_ok=True)
    dataset = load_study_dataset(study)
    assert len(dataset.rows) == 1
    assert "Left out 1 reading" in dataset.problems[0]

    copy = shutil.copy(
        other.directory / "study.json", add_suffix(study.directory / "study.json", suffix)
    )
    dataset = load_study_dataset(study)
    assert (len(dataset.rows), dataset.problems) == (2, ())
    study.update_settings(lambda settings: settings)
    copy.unlink()
    assert len(Study(study.directory).load_readings()) == 2


def test_settings_in_a_copy_are_reported_unless_they_are_older(tmp_path):
    study = make_study(tmp_path)
    other = Study(shutil.copytree(study.directory, tmp_path / "other"))
    shutil.copy(study.directory / "study.json", study.directory / "study - backup.json")
    study.update_settings(lambda settings: replace(settings, title="New title"))
    assert find_sync_problems(Study(study.directory)) == []
    other.update_settings(lambda settings: replace(settings, closed=True))
    shutil.copy(other.directory / "study.json", study.directory / "study-LAPTOP.json")
    (problem,) = find_sync_problems(Study(study.directory))
    assert problem.startswith("study-LAPTOP.json")


def test_renamed_reading_counts_and_its_duplicate_is_no_conflict(tmp_path, suffix):
    study = make_study(tmp_path)
    reading = commit_reading(study, study.cases[0], ANN)
    (path,) = list_reading_files(study)
    copy = path.rename(add_suffix(path, suffix))
    assert study.load_readings() == [reading]
    assert study.get_statuses(ANN) == {reading.case: "committed"}
    shutil.copy(copy, path)
    assert (study.load_readings(), study.find_conflicts()) == ([reading], [])


def test_conflicting_reading_fails_the_export_until_it_is_resolved(tmp_path, suffix, capsys):
    study = make_study(tmp_path, "open")
    other = Study(shutil.copytree(study.directory, tmp_path / "other"))
    expected = study.save_reading(make_outlined_reading(study, study.cases[0], ANN))
    other.save_reading(make_outlined_reading(other, other.cases[0], ANN, make_box(x1=50)))
    (source,), (path,) = list_reading_files(other), list_reading_files(study)
    shutil.copy(source, add_suffix(path, suffix))
    shutil.copy(source, add_suffix(path, suffix * 2))
    command = ["export", str(study.directory), "--out", str(tmp_path / "out"), "--replace"]
    assert main(command) == 1
    assert "Ann’s reading in round 1 has conflicting versions" in capsys.readouterr().err
    (conflict,) = study.find_conflicts()
    study.resolve_conflict(
        conflict, next(version for version in conflict.versions if version == expected)
    )
    assert main(command) == 0
    assert study.load_readings() == [expected]


def test_copy_of_a_reference_is_reported_if_it_differs(tmp_path, suffix):
    study = make_study(tmp_path, "practice")
    case = study.cases[0]
    path = study.directory / "references" / f"{case.id}.json"
    copy = shutil.copy(path, add_suffix(path, suffix))
    assert load_study_dataset(study).problems == ()
    reference = study.load_reference(case)
    study.set_reference(case, replace(reference, malignant=not reference.malignant))
    (problem,) = load_study_dataset(study).problems
    assert copy.name in problem
    with pytest.raises(InputError, match="conflict copy"):
        write_handout(study, tmp_path / "week.lobula")


@pytest.mark.parametrize("pattern", ["readings", "readings/*", "readings/*/1", "references"])
def test_copy_of_a_directory_is_reported(tmp_path, pattern):
    study = make_study(tmp_path)
    commit_reading(study, study.cases[0], ANN)
    (directory,) = study.directory.glob(pattern)
    directory.rename(f"{directory} (1)")
    (problem,) = find_sync_problems(study)
    assert f"{directory.name} (1) is a conflict copy" in problem


@pytest.mark.parametrize(
    ("mode", "write"), [("practice", write_handout), ("exercise", write_answers)]
)
def test_damaged_reference_is_not_omitted_from_sent_answers(tmp_path, mode, write):
    study = make_study(tmp_path, mode, released_round=1)
    (study.directory / "references" / f"{study.cases[1].id}.json").write_text("{")
    with pytest.raises(InputError, match=f"{study.cases[1].id}.json: the file is damaged"):
        write(study, tmp_path / "sent.lobula")
    assert not (tmp_path / "sent.lobula").exists()


def test_handin_counts_only_the_readings_that_it_holds(tmp_path):
    study = make_study(tmp_path, count=3)
    for case in study.cases:
        commit_reading(study, case, ANN)
    damaged = list_reading_files(study)[0]
    damaged.write_text("{")
    summary = write_submission(study, ANN, tmp_path / "ann.lobula")
    assert summary.committed_count == len(read_submission(tmp_path / "ann.lobula").readings) == 2
    assert damaged.name in summary.problems[0]
