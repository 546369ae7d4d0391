import json

import pytest

import lobula
from lobula.annotations.readings import Delineation, Findings
from lobula.batch import analyze_dataset
from lobula_app.main import main
from tests.export.factories import (
    READER,
    get_example,
    make_ellipse,
    make_manifest,
    make_study,
    read_csv,
)
from tests.io.factories import make_box_points, make_dicom, save_dicom, save_polygon

OVAL_ARGUMENTS = ("images/oval.png", "--outline", "masks/oval.png")


@pytest.fixture
def run_analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_manifest(tmp_path)
    return lambda *arguments: (main(["analyze", *arguments]), *capsys.readouterr())


def test_single_lesion_text_and_json_match_python_api(run_analyze):
    image, (outline,) = (
        lobula.open_image(OVAL_ARGUMENTS[0]),
        lobula.read_outlines(OVAL_ARGUMENTS[2]),
    )
    result = lobula.analyze(image, outline, modality="ultrasound")
    exit_code, stdout, _ = run_analyze(*OVAL_ARGUMENTS, "--modality", "ultrasound", "--json")
    (lesion,) = json.loads(stdout)["lesions"]
    assert (exit_code, lesion["malignancy_probability"]) == (0, result.malignancy.probability)
    assert {name: lesion[name] for name in result.features} == result.features
    assert lesion["suggested_shape"] == result.shape.label
    assert lesion["probability_low"] <= lesion["probability_high"]
    _, stdout, _ = run_analyze(*OVAL_ARGUMENTS, "--modality", "ultrasound", "--mm-per-pixel", "0.1")
    assert result.malignancy.probability_text in stdout
    assert f"{lesion['longest_px'] / 10:.1f} x " in stdout
    assert "not a medical device" in stdout


def test_png_without_modality_prints_geometry_and_hint(run_analyze):
    exit_code, stdout, stderr = run_analyze(*OVAL_ARGUMENTS)
    assert exit_code == 0
    assert "not given" in stdout
    assert "--modality" in stderr


def test_mammogram_is_not_scored_as_ultrasound(run_analyze, tmp_path):
    save_dicom(
        tmp_path / "mg", make_dicom(get_example("oval").pixels, Modality="MG", SOPClassUID="1.2.3")
    )
    _, stdout, _ = run_analyze("mg", *OVAL_ARGUMENTS[1:], "--modality", "ultrasound", "--json")
    (lesion,) = json.loads(stdout)["lesions"]
    assert lesion["malignancy_probability"] is None
    assert "header says that this is mammography" in lesion["declined"]


def test_invalid_rows_report_errors_and_valid_rows_are_scored(run_analyze, tmp_path):
    save_polygon(tmp_path / "tiny.json", make_box_points(9, 9, 12, 12))
    save_polygon(tmp_path / "bow.json", [(0, 0), (90, 60), (90, 0), (0, 90)])
    invalid_rows = [
        "gone.png,masks/oval.png",
        "images/oval.png,tiny.json",
        "images/oval.png,bow.json",
    ]
    make_manifest(tmp_path, *invalid_rows, "images/oval.png,masks/oval.png,,,normal")
    exit_code, stdout, stderr = run_analyze(
        "list.csv", "--out", "new/results.csv", "--modality", "ultrasound"
    )
    rows = read_csv(tmp_path / "new/results.csv")
    assert exit_code == 1
    assert "Measured 3 of 6 lesions and scored 3" in stdout
    assert [bool(row["malignancy_probability"]) for row in rows] == [1, 1, 0, 0, 0, 1]
    for row, expected_message in zip(
        rows[2:], ["no such file", "too small", "crosses itself"], strict=False
    ):
        assert expected_message in row["error"]
        assert expected_message in stderr
    assert "'pathology' is 'normal'" in rows[5]["warnings"]
    assert [rows[0][name] for name in ("image", "pathology", "site")] == [
        "images/irregular.png",
        "malignant",
        "A",
    ]


def test_unexpected_exception_fails_only_its_row(tmp_path, monkeypatch):
    def assess(lesion, *options):
        return original_assess(lesion, *options) if lesion.image.path.stem == "oval" else 1 / 0

    original_assess = lobula.batch.assess_view
    monkeypatch.setattr(lobula.batch, "assess_view", assess)
    failed_row, valid_row = analyze_dataset(make_manifest(tmp_path), jobs=1)
    assert "ZeroDivisionError" in failed_row["error"]
    assert (valid_row["error"], valid_row["suggested_shape"]) == (None, "oval")


def test_results_reload_as_manifest_and_match_across_process_counts(run_analyze):
    assert run_analyze("list.csv", "--out", "first.xlsx")[0] == 0
    rows = list(analyze_dataset("first.xlsx", jobs=2))
    previous_probabilities = [float(row["given_malignancy_probability"]) for row in rows]
    assert len(rows) == 2
    assert [row["malignancy_probability"] for row in rows] == pytest.approx(
        previous_probabilities, abs=1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((OVAL_ARGUMENTS[0],), "--outline FILE"),
        (("list.csv",), "--out results.csv"),
        (("list.csv", "--out", "r.txt"), ".csv or .xlsx"),
        (("list.csv", "--out", "kept.csv"), "--replace"),
        (("list.csv", "--out", "list.csv", "--replace"), "files being read"),
        (("list.csv", "--json", "--model", "gone"), "no such model"),
        (("images", "--json"), "not a study"),
        ((*OVAL_ARGUMENTS, "--mm-per-pixel", "80"), "from 0.001 to 2 mm per pixel"),
    ],
)
def test_invalid_arguments_report_error(run_analyze, tmp_path, arguments, expected_message):
    (tmp_path / "kept.csv").write_text("mine")
    exit_code, stdout, stderr = run_analyze(*arguments)
    assert (exit_code, stdout) == (1, "")
    assert expected_message in stderr
    assert (tmp_path / "kept.csv").read_text() == "mine"


def test_study_scores_only_masses_on_confirmed_breast_images(tmp_path):
    study = make_study(tmp_path, BodyPartExamined="")
    node = Delineation(make_ellipse(80, 80, 30, 20), findings=Findings(kind="lymph node"))
    study.save_reading(study.load_reading(study.cases[0], READER).with_lesion(node))
    assert [row["malignancy_probability"] for row in analyze_dataset(study.directory)] == [
        None,
        None,
    ]
    mass, other = analyze_dataset(study.directory, "ultrasound")
    assert 0 < mass["malignancy_probability"] < 1
    assert (mass["reader"], mass["category"], mass["reader_probability"]) == ("=1+1", "4C", 0.8)
    assert other["declined"] == "Only masses are scored."
    assert other["longest_mm"] == pytest.approx(60 * 0.07)
