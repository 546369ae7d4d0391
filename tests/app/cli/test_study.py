import csv

from lobula.annotations.readings import Reader
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.study import Study
from lobula_app.main import main
from tests.study.factories import commit_reading, make_study, save_identifying_manifest


def run_step(*arguments):
    return main(["study", *map(str, arguments)])


def test_steps_lead_from_manifest_to_grades(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    manifest = save_identifying_manifest(tmp_path / "images", 6)
    (tmp_path / "class.txt").write_text("Zoë\r\n\r\n Ben \r\n", encoding="utf-8-sig")
    options = ("--sample", 2, "--balanced", "--class-list", "class.txt", "--hide", "clock")
    assert run_step("create", manifest, "--out", "week", *options) == 0
    study = Study("week")
    assert {study.load_reference(case).malignant for case in study.cases} == {True, False}
    assert run_step("export", "week", "--out", "handout", "--margins", 25, 0, 0, 0) == 0
    copy, student = import_archive("handout"), Reader(initials="Zoe")
    assert (copy.settings.roster, copy.settings.hidden_fields) == (("Zoë", "Ben"), ("clock",))
    assert not copy.open_case_image(copy.cases[0]).pixels[:12].any()
    for case in copy.cases:
        commit_reading(copy, case, student)
    write_submission(copy, student, "in")
    assert run_step("import", "week", "in", "class.txt") == 1
    assert run_step("status", "week") == 0
    output = capsys.readouterr()
    assert "Ben  nothing received\nZoe  2 of 2 committed" in output.out
    assert "class.txt" in output.err
    assert run_step("release", "week", "--out", "answers") == 0
    assert import_archive("answers").settings.released_round == 1
    assert run_step("grades", "week", "--out", "grades.csv", "--sheets", "sheets") == 0
    with (tmp_path / "grades.csv").open(encoding="utf-8-sig") as file:
        totals = {row["reader"]: float(row["total"]) for row in csv.DictReader(file)}
    assert list(totals) == ["Ben", "Zoe"] and totals["Zoe"] > totals["Ben"] == 0
    assert len(list(tmp_path.glob("sheets/*.pdf"))) == 1


def test_invalid_arguments_change_nothing(tmp_path, capsys):
    study, existing_file = make_study(tmp_path), tmp_path / "images/cases.csv"
    assert run_step("release", study.directory, "--out", existing_file) == 1
    assert run_step("status", study.directory, "--round", 2) == 1
    errors = capsys.readouterr().err
    assert "--replace" in errors and "--round must be at most 1; got 2" in errors
    assert Study(study.directory).settings.released_round == 0
