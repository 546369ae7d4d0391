import os
from dataclasses import replace

import pytest

from lobula.agreement.sources.study_panel import build_study_panel
from lobula.annotations.readings import Reader, Reading
from lobula.errors import InputError
from lobula.io.manifests.rows import Row
from lobula.study import answer_key
from lobula.study.analysis_log import record_decision
from lobula.study.blanking import Blanking, load_redaction, save_redaction
from lobula.study.blinding import get_case_codes
from lobula.study.case_editing import add_cases, set_dropped
from lobula.study.collecting import collect
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_answers, write_handout
from lobula.study.images.sampling import sample_images
from lobula.study.organising import attendance, release_answers
from lobula.study.roster import merge_readers, normalize_name, rename_reader, unmerge_reader
from lobula.study.sources import open_source
from lobula.study.study import Study
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_box,
    make_study,
    save_identifying_manifest,
)
from tests.study.test_handing_out import read_raw_and_unpacked_bytes


def get_progress(study):
    return {row.name: row.committed for row in attendance(study)}


def open_handout(study):
    write_handout(study, path := study.directory.parent / "handout")
    return import_archive(path)


def add_more_cases(study, count):
    manifest = save_identifying_manifest(study.directory.parent / "images", count)
    return add_cases(study, open_source(manifest))[0]


def test_codes_and_readings_survive_adding_and_dropping(tmp_path):
    study = make_study(tmp_path)
    codes, dropped = get_case_codes(study), study.cases[1]
    reading = commit_reading(study, dropped, ANN)
    open_handout(study)
    set_dropped(study, [dropped], True)
    assert study.load_readings() == [] and len(study.cases) == 3
    manifest = save_identifying_manifest(tmp_path / "images", 7)
    source = open_source(manifest)
    add_cases(study, source, images=source.images[4:6])
    add_cases(study, source, images=source.images[6:])
    new_codes = get_case_codes(Study(study.directory))
    assert {id: new_codes.get(id) for id in codes} == codes | {dropped.id: None}
    assert sorted(new_codes.values())[3:] == ["A005", "A006", "A007"]
    assert get_case_codes(open_handout(study)) == new_codes
    assert [case.id for case in add_more_cases(study, 7)] == [dropped.id]
    assert study.load_readings() == [reading] and get_case_codes(study) == new_codes | codes


def test_submission_keeps_readings_of_dropped_case(tmp_path):
    study = make_study(tmp_path)
    copy = open_handout(study)
    reading = commit_reading(copy, copy.cases[0], ANN)
    write_submission(copy, ANN, tmp_path / "in")
    set_dropped(study, copy.cases[:1], True)
    assert not collect(study, [tmp_path / "in"])[0].problems
    set_dropped(study, copy.cases[:1], False)
    assert study.load_readings() == [reading]
    with pytest.raises(InputError, match="at least one case"):
        set_dropped(study, study.cases, True)


def test_added_case_gets_reference_patient_and_redaction(tmp_path):
    study = make_study(tmp_path, count=3)
    save_redaction(study, Blanking().with_box((0, 0, 9, 9), study.cases))
    same_patient, other_patient = add_more_cases(study, 5)
    assert same_patient.patient == study.cases[2].patient != other_patient.patient
    assert study.load_reference(same_patient).malignant is True
    assert load_redaction(study).get_boxes(other_patient) == [(0, 0, 9, 9)]


@pytest.mark.parametrize(("count", "expected"), [(4, (2, 2)), (None, (3, 3)), (9, (3, 6))])
def test_balanced_sample(tmp_path, count, expected):
    labels = [True] * 3 + [False] * 10 + [None] * 5
    rows = [Row("", tmp_path / str(n), None, malignant=label) for n, label in enumerate(labels)]
    sampled = [labels[int(path.name)] for path in sample_images(rows, count, 1, balanced=True)]
    assert (sampled.count(True), sampled.count(False), sampled.count(None)) == (*expected, 0)


@pytest.mark.parametrize(
    ("first", "second"), [("Łucja Żółć", "lucja zolc"), ("SØREN Weiß", "Soren Weiss"), ("É.", "e")]
)
def test_names_match_without_accents(first, second):
    assert normalize_name(first) == normalize_name(second) != normalize_name("Ann")


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_corrected_name_reaches_organiser_in_any_order(tmp_path, order):
    study = make_study(tmp_path, roster=("Zoë",))
    copy, mistyped = open_handout(study), Reader(initials="Zeo")
    commit_reading(copy, copy.cases[0], mistyped)
    write_submission(copy, mistyped, tmp_path / "old")
    write_submission(copy, replace(mistyped, initials="Zoe"), tmp_path / "new")
    collect(study, [tmp_path / name for name in order])
    assert get_progress(study) == {"Zoe": 1}


def test_rename_merge_and_exclusion_are_reversible(tmp_path):
    study = make_study(tmp_path)
    first, second = study.cases[:2]
    commit_reading(study, first, BEN, earlier_outline := make_box(1, 1, 9, 9))
    commit_reading(study, first, ANN)
    commit_reading(study, second, BEN)
    original_readings = study.load_readings()
    assert set(build_study_panel(study).readers) == {"Ann", "Ben"}

    merge_readers(study, BEN, ANN)
    rename_reader(study, ANN, "Anna")
    readings = {reading.case: reading for reading in Study(study.directory).load_readings()}
    assert [reading.reader.name for reading in readings.values()] == ["Anna", "Anna"]
    assert readings[first.id].lesions[0].outline == earlier_outline
    assert get_progress(study) == {"Anna": 2}
    responses = [item for case in build_study_panel(study).cases for item in case.responses]
    assert [response.reader for response in responses] == ["Anna", "Anna"]
    with pytest.raises(InputError, match="one reader already"):
        merge_readers(study, ANN, BEN)
    record_decision(study, "exclude", ANN, "Left")
    assert (study.load_readings(), get_progress(study)) == ([], {})

    record_decision(study, "include", ANN)
    unmerge_reader(study, BEN)
    rename_reader(study, ANN, "")
    assert (study.load_readings(), get_progress(study)) == (original_readings, {"Ann": 1, "Ben": 2})


def test_class_list_is_in_handout_but_not_in_answers(tmp_path):
    study = make_study(tmp_path, roster=("Zbigniew",))
    assert open_handout(study).settings.roster == ("Zbigniew",)
    release_answers(study)
    write_answers(study, tmp_path / "answers")
    assert b"Zbigniew" not in read_raw_and_unpacked_bytes(tmp_path / "answers")
    assert import_archive(tmp_path / "answers").settings.roster == ("Zbigniew",)


def test_key_author_is_excluded_and_can_correct_committed_reading(tmp_path):
    study = make_study(tmp_path)
    case = study.cases[1]
    reading = commit_reading(study, case, TEACHER, make_box(1, 1, 9, 9))
    answer_key.unlock_author_reading(study, TEACHER, case)
    assert study.load_reading(case, TEACHER).committed
    (reference,) = answer_key.build_key_references(study, TEACHER, study.cases).values()
    assert (reference.lesions, reference.malignant) == (reading.lesions, True)
    study.set_reference(case, reference)
    answer_key.update_author_exclusion(study, TEACHER)
    assert study.load_readings() == []
    answer_key.unlock_author_reading(study, TEACHER, case)
    draft = study.load_reading(case, TEACHER)
    assert (draft.committed, draft.lesions) == (None, reading.lesions)
    study.save_reading(replace(draft, lesions=()))
    assert study.load_reading(case, TEACHER).lesions == () and study.find_conflicts() == []


def test_collecting_lists_directories_independently_of_case_count(tmp_path, monkeypatch):
    def count_listings(case_count):
        study = make_study(tmp_path / str(case_count), count=case_count)
        copy, listed_paths, list_directory = open_handout(study), [], os.listdir
        for case in copy.cases:
            copy.save_reading(Reading(case.id, ANN, answer="no lesion").commit())
        write_submission(copy, ANN, tmp_path / "in")
        with monkeypatch.context() as patch:
            patch.setattr(os, "listdir", lambda p: listed_paths.append(p) or list_directory(p))
            assert collect(study, [tmp_path / "in"])[0].added == {"Ann": case_count}
        return len(listed_paths)

    assert count_listings(2) == count_listings(12) > 0
