"""What an earlier or a killed export leaves in the output directory."""

import shutil
import subprocess
import sys

import pytest

from lobula.export.writing import export_dataset
from lobula.io.staging import create_staging_directory
from tests.export.factories import make_manifest

KILLED_EXPORT = """
import os, pathlib, sys
from lobula.io.staging import create_staging_directory
with create_staging_directory(pathlib.Path(sys.argv[1])) as stage:
    (stage / "report.dcm").write_text("identified")
    os._exit(9)
"""


@pytest.fixture
def manifest(tmp_path):
    path = make_manifest(tmp_path / "data")
    export_dataset(path, tmp_path / "out", ["masks", "labelme"], jobs=1)
    return path


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def replace_export(manifest, output_directory):
    return export_dataset(manifest, output_directory, ["masks", "labelme"], replace=True, jobs=1)


def test_replace_removes_the_files_of_deleted_lesions_only(tmp_path, manifest):
    (tmp_path / "out/masks/users-own.png").write_bytes(b"")
    manifest.write_text("\n".join(manifest.read_text().splitlines()[:2]))
    summary = replace_export(manifest, tmp_path / "out")
    assert list_names(tmp_path / "out/masks") == ["irregular.png", "users-own.png"]
    assert list_names(tmp_path / "out/labelme") == ["irregular.json", "irregular.png"]
    assert (summary.notes, summary.problems) == (
        ["Removed 3 outdated files of the earlier export."],
        [],
    )


def test_replace_removes_extra_masks_of_an_export_without_an_index(tmp_path, manifest, lobula_home):
    shutil.rmtree(lobula_home / "export-index")
    (tmp_path / "out/masks/oval--2.png").write_bytes(b"")
    replace_export(manifest, tmp_path / "out")
    assert list_names(tmp_path / "out/masks") == ["irregular.png", "oval.png"]


def test_replace_keeps_the_files_of_another_data_set(tmp_path, manifest):
    other = manifest.with_name("other.csv")
    other.write_text("\n".join(manifest.read_text().splitlines()[:2]))
    replace_export(other, tmp_path / "out")
    assert list_names(tmp_path / "out/masks") == ["irregular.png", "oval.png"]


def test_replace_keeps_and_reports_the_files_of_an_unreadable_lesion(tmp_path, manifest):
    (tmp_path / "data/masks/oval.png").unlink()
    summary = replace_export(manifest, tmp_path / "out")
    assert list_names(tmp_path / "out/masks") == ["irregular.png", "oval.png"]
    assert any("masks/oval.png is from the earlier export" in text for text in summary.problems)


def test_killed_export_is_visible_and_the_next_export_removes_it(tmp_path):
    output_directory = tmp_path / "out"
    with create_staging_directory(output_directory) as running:
        (running / "table.csv").write_text("")
        subprocess.run([sys.executable, "-c", KILLED_EXPORT, output_directory], check=False)
        (leftover,) = output_directory.glob("*/report.dcm")
        assert leftover.parent.name.startswith("unfinished-export")
        (output_directory / ".0123abcd.partial/sr").mkdir(parents=True)  # as version 0.1.0 names it
        export_dataset(make_manifest(tmp_path / "data"), output_directory, jobs=1)
        assert list_names(output_directory) == ["lesions.csv", running.name]
