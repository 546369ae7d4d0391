import csv

import numpy as np
import pytest
from PIL import Image as Picture

from lobula.study.readers import set_current_reader
from lobula_app.main import main
from tests.agreement.panels import STUDENTS, TEACHER, create_small_study
from tests.agreement.sources.test_manifest_panel import CLEAN_MANIFEST, write_masks


def run_agreement(data_path, output_directory, *options):
    return main(
        ["agreement", str(data_path), "--out", str(output_directory), "--outlines-only", *options]
    )


@pytest.fixture
def manifest(tmp_path):
    write_masks(tmp_path)
    (tmp_path / "readings.csv").write_text(CLEAN_MANIFEST)
    return tmp_path / "readings.csv"


def test_manifest_produces_pairs_table(manifest, tmp_path, capsys):
    assert run_agreement(manifest, tmp_path / "out") == 0
    with (tmp_path / "out/pairs.csv").open() as file:
        header, row = csv.reader(file)
    assert header[:5] == ["image", "reader_a", "reader_b", "dice", "hd95"]
    assert (row[:3], float(row[3]), float(row[4])) == (["a.png", "AB", "CD"], 0.8, pytest.approx(5))
    assert "2 readers gave 2 readings of 1 case" in capsys.readouterr().out
    assert run_agreement(manifest, tmp_path / "out") == 1
    assert "--replace" in capsys.readouterr().err
    assert run_agreement(manifest, tmp_path / "out", "--replace") == 0


def test_input_manifest_is_never_overwritten(manifest, tmp_path):
    assert run_agreement(manifest, tmp_path, "--replace") == 1
    assert manifest.read_text() == CLEAN_MANIFEST


def test_invalid_row_is_reported_and_other_rows_are_written(manifest, tmp_path, capsys):
    manifest.write_text(CLEAN_MANIFEST + "a.png,gone.png,EF,\n")
    assert run_agreement(manifest, tmp_path / "out") == 1
    assert "gone.png" in capsys.readouterr().err
    assert "gone.png" in (tmp_path / "out/notes.txt").read_text(encoding="utf-8")


def test_single_reader_is_rejected_with_reason(manifest, tmp_path, capsys):
    manifest.write_text(CLEAN_MANIFEST.replace("CD", "AB"))
    assert run_agreement(manifest, tmp_path / "out") == 1
    assert "nothing to compare" in capsys.readouterr().err


def test_blinded_reader_is_rejected(tmp_path, capsys):
    study = create_small_study(tmp_path / "study")
    set_current_reader(STUDENTS[0])
    assert run_agreement(study.directory, tmp_path / "out") == 1
    assert "not released" in capsys.readouterr().err
    set_current_reader(TEACHER)
    assert run_agreement(study.directory, tmp_path / "out") == 0


def read_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_exclusion_and_hidden_names_reach_tables_and_methods(manifest, tmp_path):
    manifest.write_text(CLEAN_MANIFEST + "a.png,20.png,EF,\n")
    options = "--exclude-reader", "ef=did not train", "--hide-names"
    assert run_agreement(manifest, tmp_path / "out", *options) == 0
    (pair,) = read_rows(tmp_path / "out/pairs.csv")
    (exclusion,) = read_rows(tmp_path / "out/exclusions.csv")
    assert {pair["reader_a"], pair["reader_b"], exclusion["name"]} == {f"Reader {n}" for n in "123"}
    assert "did not train" in (tmp_path / "out/methods.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", ["majority", "staple"])
def test_export_writes_consensus_mask(manifest, tmp_path, method):
    manifest.write_text(CLEAN_MANIFEST + "a.png,20.png,EF,\nb.png,20.png,AB,\n")
    assert (
        main(["export", str(manifest), "--out", str(tmp_path / "out"), "--consensus", method]) == 0
    )
    (path,) = (tmp_path / "out/masks").iterdir()
    assert path.name == f"a_{method}.png"
    assert np.array_equal(
        np.array(Picture.open(path)) > 0, np.array(Picture.open(tmp_path / "20.png")) > 0
    )


def test_consensus_of_study_is_named_by_code(tmp_path):
    study = create_small_study(tmp_path / "study")
    arguments = ["--consensus", "majority", "--format", "csv", "geojson"]
    assert main(["export", str(study.directory), "--out", str(tmp_path / "out"), *arguments]) == 0
    names = sorted(path.name for path in (tmp_path / "out/geojson").iterdir())
    assert names == ["A001_majority.geojson", "A002_majority.geojson"]
    assert "Smith" not in (tmp_path / "out/majority.csv").read_text(encoding="utf-8")


def test_plan_prints_cases_for_each_reader_count(capsys):
    assert main(["plan", "icc", "0.85", "--readers", "4"]) == 0
    assert capsys.readouterr().out.splitlines()[2].split()[-1] == "20"
    assert main(["plan", "kappa", "1.5", "--prevalences", "1", "1"]) == 1
    assert "kappa must be above 0 and below 1; got 1.5" in capsys.readouterr().err
