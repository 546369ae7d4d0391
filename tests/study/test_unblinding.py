from dataclasses import replace

import pytest

from lobula.agreement.results import compare_outlines, load_panel
from lobula.export.writing import export_dataset
from lobula.study.collecting import collect
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_handout
from lobula.study.organising import release_answers, set_closed, start_next_round
from lobula.study.study import Study
from lobula_app.main import main
from tests.export.factories import read_csv
from tests.study.factories import (
    ANN,
    BEN,
    commit_reading,
    make_outlined_reading,
    make_study,
    save_manifest,
)


def close_and_reopen(study):
    set_closed(study, True)
    set_closed(study, False)


def list_responses(study, **options):
    panel = load_panel(Study(study.directory), **options)
    return sorted((r.reader, r.round) for case in panel.cases for r in case.responses)


@pytest.mark.parametrize(
    ("mode", "unblind"), [("exercise", release_answers), ("research", close_and_reopen)]
)
def test_readings_after_unblinding_are_left_out_by_default(tmp_path, mode, unblind):
    study = make_study(tmp_path, mode)
    commit_reading(study, study.cases[0], ANN)
    assert "answers had been shown" not in compare_outlines(study).methods
    unblind(study)
    commit_reading(study, study.cases[0], BEN)
    unblind(study)  # A repetition must not move the recorded time.
    assert list_responses(study) == [("Ann", 1)]
    assert "1 reading committed after the answers had been shown was left out" in (
        compare_outlines(study).methods
    )
    assert list_responses(study, include_unblinded=True) == [("Ann", 1), ("Ben", 1)]
    inclusive = compare_outlines(load_panel(study, include_unblinded=True))
    assert "was included, although not blinded" in inclusive.methods


def test_release_affects_its_own_round_and_closure_all_later_rounds(tmp_path):
    study = make_study(tmp_path)
    release_answers(study)
    start_next_round(study)
    commit_reading(study, study.cases[0], ANN)
    close_and_reopen(study)
    start_next_round(study)
    commit_reading(study, study.cases[0], ANN)
    assert list_responses(study) == [("Ann", 2)]
    assert "released in round 1, so readers may have remembered" in compare_outlines(study).methods


def test_handin_counts_by_commit_time_not_collection_time(tmp_path):
    study = make_study(tmp_path)
    write_handout(study, tmp_path / "handout")
    copy = import_archive(tmp_path / "handout")
    commit_reading(copy, copy.cases[0], ANN)
    release_answers(study)
    commit_reading(copy, copy.cases[1], ANN)
    write_submission(copy, ANN, tmp_path / "handin")
    collect(study, [tmp_path / "handin"])
    panel = load_panel(study)
    assert [case.id for case in panel.cases if case.responses] == [copy.cases[0].id]
    assert panel.unblinded_count == 1


def test_flag_applies_where_no_release_time_is_recorded(tmp_path):
    study = make_study(tmp_path)
    study.update_settings(lambda settings: replace(settings, released_round=1))
    commit_reading(study, study.cases[0], ANN)
    study.save_reading(make_outlined_reading(study, study.cases[0], BEN).commit(unblinded=True))
    assert list_responses(study) == [("Ann", 1)]
    assert "The time of the release was not recorded" in compare_outlines(study).methods


def test_imported_readings_count_but_are_not_called_blinded(tmp_path):
    study = make_study(tmp_path)
    release_answers(study)
    name = "images/benign/Kowalska_0"
    row = {"image": f"{name}.png", "outline": f"{name}_mask.png", "reader": "Cleo"}
    collect(study, [save_manifest(tmp_path / "imported.csv", [row])])
    assert list_responses(study) == [("Cleo", 1)]
    assert "whose blinding is unknown: 1." in compare_outlines(study).methods


def test_exported_table_marks_unblinded_readings(tmp_path):
    study = make_study(tmp_path, count=1)
    commit_reading(study, study.cases[0], ANN)
    release_answers(study)
    commit_reading(study, study.cases[0], BEN)
    export_dataset(study.directory, tmp_path / "export", jobs=1)
    rows = read_csv(tmp_path / "export" / "lesions.csv")
    assert {row["reader"]: row["unblinded"] for row in rows} == {"": "", "Ann": "no", "Ben": "yes"}


def test_command_line_reports_and_includes_unblinded_readings(tmp_path, capsys):
    study = make_study(tmp_path)
    commit_reading(study, study.cases[0], ANN)
    release_answers(study)
    commit_reading(study, study.cases[0], BEN)
    arguments = ["agreement", str(study.directory), "--outlines-only", "--out"]
    assert main([*arguments, str(tmp_path / "default")]) == 0
    output = capsys.readouterr()
    assert "1 reader gave 1 reading" in output.out and "--include-unblinded" in output.err
    assert main([*arguments, str(tmp_path / "all"), "--include-unblinded"]) == 0
    assert "2 readers gave 2 readings" in capsys.readouterr().out
