import pytest

from lobula.datasets.loading import load_dataset
from lobula.training.chen.lesions import measure_lesions
from lobula.training.evaluation.run import Options, evaluate
from lobula_app.main import main
from tests.training.labelled_lesions import read_csv, write_lesions, write_manifest


@pytest.fixture(scope="module")
def labelled_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clinic")
    rows = write_lesions(directory, 10)
    write_manifest(directory / "manifest.csv", [*rows, rows[0] | {"image": "gone.png"}])
    return directory, rows


def run_command(*arguments):
    return main([*map(str, arguments), "--jobs", "1"])


def test_evaluate_writes_chen_tables_and_plots(labelled_dataset, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "evaluation").mkdir()
    assert run_command("evaluate", labelled_dataset[0], "--paper", "chen", "--folds", "2") == 0
    output_directory = tmp_path / "evaluation-2"
    lines = {
        (record["run"], record["boundaries"]): record
        for record in read_csv(output_directory / "chen_performance.csv")
    }
    assert float(lines["C160", "as drawn"]["a_z"]) > 0.95
    assert lines["C160", "mean"]["published_a_z"] == "0.952"
    assert ("MFNN_Chen", "simulated: smooth") in lines
    assert len(read_csv(output_directory / "chen_settings.csv")) == 5 * 8
    assert [line["image"] for line in read_csv(output_directory / "left_out.csv")] == ["gone.png"]
    assert (output_directory / "chen_roc_comparators.png").read_bytes().startswith(b"\x89PNG")
    output = " ".join(capsys.readouterr().out.split())
    assert "no evidence about readers" in output
    assert "ignore grey changes by construction" in output

    assert run_command("evaluate", labelled_dataset[0], "--out", output_directory) == 1
    assert "--replace" in capsys.readouterr().err


def test_reader_outlines_replace_simulated_perturbations(labelled_dataset):
    directory, rows = labelled_dataset
    two_reader_rows = [row | {"reader": "AB"} for row in rows] + [
        row | {"reader": "CD"} for row in rows[::-1]
    ]
    lesions, _ = measure_lesions(
        load_dataset(write_manifest(directory / "two.csv", two_reader_rows)), "ultrasound", False, 1
    )
    assert list(lesions.boundaries) == ["reader: AB", "reader: CD"]
    first, second = lesions.boundaries.values()
    assert (first["area_px"] == second["area_px"]).all()
    assert len(lesions.rows) == 20


def test_evaluate_skips_experiment_without_required_labels(labelled_dataset):
    directory, rows = labelled_dataset
    manifest = write_manifest(directory / "shapes.csv", [row | {"pathology": ""} for row in rows])
    report = evaluate([load_dataset(manifest)], Options(sample_count=2, jobs=1))
    assert "Not run. shapes: there is no usable lesion" in report.summary
    accuracies = {
        record["variant"]: record["balanced_accuracy"] for record in report.tables["sampat_all"]
    }
    assert accuracies["outline"] > 0.8
    assert len(accuracies) == 13


def test_trained_model_can_be_evaluated(labelled_dataset, tmp_path, capsys):
    model = tmp_path / "ours.lobula-model"
    assert run_command("train", labelled_dataset[0], "--out", model, "--method", "chen") == 0
    output = capsys.readouterr()
    assert "New model, cross-validated" in output.out
    assert "left out gone.png" in output.err

    assert (
        run_command(
            "evaluate", labelled_dataset[0], "--model", model, "--out", tmp_path / "results"
        )
        == 0
    )
    assert "trained on 20 of these 20" in capsys.readouterr().out
    scores = read_csv(tmp_path / "results" / "model_scores.csv")
    assert all(
        (float(record["probability"]) > 0.5) == (record["malignant"] == "True") for record in scores
    )
    assert scores[0]["model"].startswith("ours ")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("train few.csv --out new", "too few cases"),
        ("train . --out few.csv", "exists already"),
        ("train . --out nowhere/new", "folder that exists"),
        ("train . --out new --model few.csv", "not a Lobula model"),
        ("train . --out new --model sampat", "for shape"),
        ("evaluate few.csv --out new", "too few cases"),
        ("evaluate . --out few.csv/results", "file is in the way"),
        ("evaluate . --out new --folds 1", "two folds"),
        ("evaluate . --out new --model sampat", "no usable mammography"),
    ],
)
def test_rejected_arguments_write_no_files(
    labelled_dataset, arguments, expected_message, monkeypatch, capsys
):
    directory, rows = labelled_dataset
    monkeypatch.chdir(directory)
    before = write_manifest(directory / "few.csv", rows[5:15]).read_bytes()
    assert run_command(*arguments.split()) == 1
    assert expected_message in capsys.readouterr().err
    assert not (directory / "new").exists()
    assert (directory / "few.csv").read_bytes() == before
