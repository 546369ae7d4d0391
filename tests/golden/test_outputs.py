"""Tables, model cards and study files keep their keys, columns and values."""

import json
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from lobula.annotations.readings import Reader
from lobula.study.blanking import Blanking, Margins
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_answers, write_handout
from lobula.study.organising import release_answers
from lobula.study.study import Study
from lobula_app.main import main
from tests.synthetic_dataset import READER_SCALES, write_dataset, write_manifest

VERSION_1_STUDY = Path(__file__).parents[1] / "study" / "version_1" / "study"
READER = Reader("a" * 16, "AŻ")
VOLATILE_KEYS = {"saved", "time", "visit", "path", "modified_ns", "size", "sample"}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dataset")
    return write_manifest(directory / "cases.csv", write_dataset(directory, 4, READER_SCALES))


@pytest.fixture
def study(tmp_path):
    return Study(shutil.copytree(VERSION_1_STUDY, tmp_path / "study"))


def run_lobula(*arguments):
    assert main([*map(str, arguments), "--jobs", "1"]) == 0


def read_tables(directory):
    return "".join(
        f"== {path.name}\n{path.read_text(encoding='utf-8-sig')}"
        for path in sorted(directory.glob("*.csv"))
    )


def format_json(content):
    """Return one line of JSON with sorted keys, without the values that differ in every run."""

    def mask_volatile_values(fields):
        return {key: "*" if key in VOLATILE_KEYS else value for key, value in fields.items()}

    fields = json.loads(content, object_hook=mask_volatile_values)
    return json.dumps(fields, sort_keys=True, ensure_ascii=False)


def list_key_paths(value, prefix=""):
    if not isinstance(value, dict):
        return [f"{prefix}: {type(value).__name__}"]
    return [path for key in sorted(value) for path in list_key_paths(value[key], f"{prefix}/{key}")]


def test_analyze_table(manifest, tmp_path, assert_matches_golden):
    run_lobula("analyze", manifest, "--explain", "--out", tmp_path / "results.csv")
    assert_matches_golden("analyze.txt", read_tables(tmp_path))


def test_export_table(manifest, tmp_path, assert_matches_golden):
    run_lobula("export", manifest, "--out", tmp_path, "--format", "csv")
    assert_matches_golden("export.txt", read_tables(tmp_path))


def test_agreement_tables(manifest, tmp_path, assert_matches_golden):
    run_lobula("agreement", manifest, "--out", tmp_path)
    assert_matches_golden("agreement.txt", read_tables(tmp_path))


def test_trained_model_card(tmp_path, assert_matches_golden):
    manifest = write_manifest(tmp_path / "cases.csv", write_dataset(tmp_path, 20))
    run_lobula("train", manifest, "--method", "features", "--out", tmp_path / "own.lobula-model")
    with zipfile.ZipFile(tmp_path / "own.lobula-model") as archive:
        (card_name,) = (name for name in archive.namelist() if name.endswith(".json"))
        key_paths = list_key_paths(json.loads(archive.read(card_name)))
    assert_matches_golden("trained_model_card.txt", "\n".join(key_paths))


def test_rewritten_study_files(study, tmp_path, assert_matches_golden):
    """A stored study, written again into a new directory, holds the same fields."""
    copy = Study.create(tmp_path / "copy", replace(study.settings, round=1), study.cases)
    for case in study.cases:
        copy.set_reference(case, study.load_reference(case))
    copy.save_reading(replace(study.load_reading(study.cases[0], READER, round=1), history=()))
    lines = [
        re.sub(r"\.[0-9a-f]{8}\.", ".*.", path.relative_to(tmp_path).as_posix())
        + f"\n{format_json(path.read_bytes())}"
        for path in sorted((tmp_path / "copy").rglob("*.json"))
    ]
    assert_matches_golden("study_files.txt", "\n".join(lines).replace(copy.id, "STUDY"))


def test_exchange_archives(study, tmp_path, assert_matches_golden):
    write_handout(study, tmp_path / "handout.zip", Blanking(Margins(top=0.125)))
    write_submission(study, READER, tmp_path / "submission.zip")
    release_answers(study)
    write_answers(study, tmp_path / "answers.zip")
    lines = []
    for path in sorted(tmp_path.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            for name in sorted(archive.namelist()):
                lines.append(f"{path.name}/{name}")
                if name.endswith(".json"):
                    lines.append(format_json(archive.read(name)))
    assert_matches_golden("exchange_archives.txt", "\n".join(lines))
