"""Every example in the README and the manual runs, and every name that they show exists."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import lobula
from lobula.geometry.raster import rasterize
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from lobula_app.main import main
from tests.io.factories import make_dicom, save_dicom
from tests.synthetic_dataset import READER_SCALES, write_dataset, write_manifest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND_PATTERN = re.compile(r"^(?:uv run )?lobula (\w.*)", re.MULTILINE)
DOTTED_NAME_PATTERN = re.compile(r"`(lobula(?:\.\w+)+)[`(]")
DATASET_NAMES = ("BUSBRA", "BrEaST", "CBIS-DDSM-masses", "CMMD-masses", "control")
FILE_NAMES = {"lobula.exe", "lobula.log", "lobula.spec"}


def find_code_blocks():
    return [
        (page.stem, language, code)
        for page in PAGES
        for language, code in CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
    ]


def group_commands_by_block():
    """Return each block's `lobula` commands; a later one may use an earlier one's output."""
    return [
        pytest.param(commands, id=f"{page}-{commands[0].split()[0]}")
        for page, language, code in find_code_blocks()
        if language != "python" and (commands := COMMAND_PATTERN.findall(code))
    ]


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """Synthetic files under the names that the examples use."""
    directory = tmp_path_factory.mktemp("manual")
    rows = write_dataset(directory, 20)
    for name in ("cases.csv", "other-cases.csv"):
        write_manifest(directory / name, rows)
    shutil.copy(directory / "01.png", directory / "scan.png")
    shutil.copy(directory / "01-reference.geojson", directory / "lesion.geojson")
    pixels = np.asarray(PIL.Image.open(directory / "scan.png"))
    mask = rasterize(lobula.read_outlines(directory / "lesion.geojson")[0], pixels.shape)
    PIL.Image.fromarray(mask).save(directory / "mask.png")
    header = {"Modality": "US", "BodyPartExamined": "BREAST"}
    save_dicom(directory / "scan.dcm", make_dicom(pixels, **header))
    save_dicom(directory / "loop.dcm", make_dicom(np.stack([pixels] * 13), **header))

    reader_rows = write_dataset(directory / "DATA", 4, READER_SCALES)
    write_manifest(directory / "DATA" / "manifest.csv", reader_rows)
    # A file's content decides how it is read, whatever its suffix.
    write_manifest(directory / "manifest.xlsx", rows[:2])
    for top, name in enumerate(DATASET_NAMES, start=31):
        public_rows = write_dataset(directory / name, 20, top=top)
        write_manifest(directory / name / "manifest.csv", public_rows)
    for name in ("my study", "my-study"):
        source = open_source(directory / "DATA" / "manifest.csv")
        create_study(directory / name, source, Settings(name, "open"))
    (directory / "hand-ins").mkdir()
    shutil.copytree(ROOT / "resources", directory / "resources")
    return directory


@pytest.fixture
def working_directory(example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=page)
        for page, language, code in find_code_blocks()
        if language == "python"
    ],
)
def test_python_example_runs(code, capsys):
    # Short examples continue from the README's, and use these names for coordinates.
    namespace = {"lobula": lobula, "image": lobula.open_image("scan.dcm")}
    namespace |= {"x0": 100, "y0": 70, "x1": 260, "y1": 240, "x": 180, "y": 155}
    exec(code, namespace)
    output = capsys.readouterr()
    assert not output.err
    assert output.out or not re.search(r"^print\(", code, re.MULTILINE)


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("commands", group_commands_by_block())
def test_command_example_runs(commands):
    for command in commands:
        assert main(shlex.split(command, comments=True)) == 0, command


def test_documented_recipe_modules_exist():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    modules = set(re.findall(r"python -m (lobula[\w.]+)", text))
    assert modules
    assert [module for module in modules if not importlib.util.find_spec(module)] == []


def test_documented_names_resolve_after_importing_only_lobula():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = sorted(set(DOTTED_NAME_PATTERN.findall(text)) - FILE_NAMES)
    # The recipes' modules need PyTorch, which the tests do not install.
    names = [name for name in names if "torch" not in name]
    assert "lobula.sizes.lesion_size" in names
    script = "\n".join(["import lobula", *names])
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
