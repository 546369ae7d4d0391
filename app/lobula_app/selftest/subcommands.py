"""End-to-end checks of the subcommands on manifests of synthetic lesions."""

import csv
import io
import json
import math
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import lobula
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.export.formats import FORMATS
from lobula.geometry.editing import compute_iou
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.models.published import open_model
from lobula.training.evaluation.cases import MIN_PATIENTS
from lobula_app.main import main
from lobula_app.selftest.context import CheckContext, require_condition
from lobula_app.selftest.samples import write_dicom

Record = dict[str, str]

_FILE_SIGNATURES = {".csv": b"", ".xlsx": b"PK", ".pdf": b"%PDF"}


def check_batch(context: CheckContext) -> str:
    cases, output_path = (
        [_write_case(context.directory, index) for index in range(8)],
        context.directory / "results.csv",
    )
    _run_command(
        "analyze", _write_manifest(context, "batch", cases), "--out", output_path, "--jobs", "2"
    )
    for case, row in zip(cases, _read_csv(output_path), strict=True):
        single_result = lobula.analyze(*_load_lesion(context, case)).malignancy
        batch_probability = float(row["malignancy_probability"] or "nan")
        is_equal = single_result and math.isclose(
            batch_probability, single_result.probability, abs_tol=0.001
        )
        require_condition(
            is_equal,
            f"{case['image']} scores {batch_probability} in a batch, but {single_result} alone.",
        )
    return f"scored {len(cases)} lesions on two processes"


def check_exports(context: CheckContext) -> str:
    case, output_path = _write_case(context.directory, 0), context.directory / "exported"
    image, outline = _load_lesion(context, case)
    _run_command(
        "export",
        _write_manifest(context, "one", [case]),
        "--out",
        output_path,
        "--format",
        *FORMATS,
    )
    for key, export_format in FORMATS.items():
        path = next(
            (output_path / key if export_format.encode else output_path).glob(
                f"*{export_format.suffix}"
            )
        )
        if export_format.suffix not in _FILE_SIGNATURES:
            is_correct = compute_iou(lobula.read_outlines(path, image)[0], outline) > 0.95
        else:
            content = path.read_bytes()
            is_correct = len(content) > 100 and content.startswith(
                _FILE_SIGNATURES[export_format.suffix]
            )
        require_condition(is_correct, f"The {key} export does not read back.")
    for name, text in _build_import_only_files(case["image"], outline).items():
        (path := context.directory / name).write_text(text, "utf-8")
        is_correct = compute_iou(lobula.read_outlines(path, image)[0], outline) > 0.95
        require_condition(is_correct, f"{name} gives another outline.")
    for key in ("nifti", "nrrd"):
        volume = lobula.open_image(next((output_path / key).iterdir()))
        require_condition(volume.shape == image.shape, f"A {key} file does not open as an image.")
    return f"wrote {', '.join(FORMATS)}; read those, CVAT and VIA"


def _build_import_only_files(image_name: str, outline: Outline) -> dict[str, str]:
    """Return the text of a CVAT and a VIA file that hold `outline`, by file name."""
    points = ";".join(f"{x},{y}" for x, y in outline.points.tolist())
    image_element = f'<image name="{image_name}"><polygon points="{points}"/></image>'
    x_values, y_values = outline.points.T.tolist()
    shape = {"name": "polygon", "all_points_x": x_values, "all_points_y": y_values}
    return {
        "cvat.xml": f"<annotations>{image_element}</annotations>",
        "via.json": json.dumps(
            [{"filename": image_name, "regions": [{"shape_attributes": shape}]}]
        ),
    }


def check_agreement(context: CheckContext) -> str:
    cases, output_path = (
        [_write_case(context.directory, index) for index in range(3)],
        context.directory / "agreement",
    )
    readings = [case | {"reader": "Simulated A"} for case in cases]
    for case in cases:
        image, outline = _load_lesion(context, case)
        centre = outline.points.mean(axis=0)
        smaller = Outline(centre + 0.9 * (outline.points - centre))
        (context.directory / f"b-{case['outline']}").write_bytes(encode_geojson([smaller], image))
        readings.append(case | {"reader": "Simulated B", "outline": f"b-{case['outline']}"})
    _run_command("agreement", _write_manifest(context, "readings", readings), "--out", output_path)
    dice = [float(pair["dice"]) for pair in _read_csv(output_path / "pairs.csv")]
    expected_dice = 2 * 0.9**2 / (1 + 0.9**2)
    is_correct = len(dice) == len(cases) and all(
        abs(value - expected_dice) < 0.01 for value in dice
    )
    require_condition(
        is_correct, f"The Dice coefficients are {dice}, and should be {expected_dice:.3f}."
    )
    require_condition(
        any(output_path.rglob("*.pdf")) and any(output_path.rglob("*.png")),
        "The report or plots are missing.",
    )
    return "compared two simulated readers, with plots and a report"


def check_training(context: CheckContext) -> str:
    cases = [_write_case(context.directory, index) for index in range(2 * MIN_PATIENTS)]
    output_path = context.directory / "own.lobula-model"
    _run_command(
        "train", _write_manifest(context, "labelled", cases), "--out", output_path, "--jobs", "1"
    )
    held_out_cases = [_write_case(context.directory, len(cases) + index) for index in (0, 1)]
    model = open_model(output_path)
    irregular, oval = (
        lobula.analyze(*_load_lesion(context, case), model=model).malignancy
        for case in held_out_cases
    )
    is_correct = irregular and oval and irregular.probability > oval.probability
    require_condition(is_correct, "The new model cannot tell a star from an oval.")
    return f"fitted, saved and used a model on {len(cases)} synthetic lesions"


@cache
def _write_case(directory: Path, index: int) -> Record:
    """Write a synthetic case: irregular and malignant for even `index`, else oval and benign."""
    shape, pathology = ("oval", "benign") if index % 2 else ("irregular", "malignant")
    example = generate_synthetic_lesion(shape, seed=index)
    image = write_dicom(directory / f"synthetic-{index}.dcm", example.pixels)
    outline = image.with_suffix(".geojson")
    outline.write_bytes(encode_geojson([example.outline], Image.from_array(example.pixels)))
    return {
        "image": image.name,
        "outline": outline.name,
        "patient": str(index),
        "pathology": pathology,
    }


def _load_lesion(context: CheckContext, case: Record) -> tuple[Image, Outline]:
    image = lobula.open_image(context.directory / case["image"])
    return image, lobula.read_outlines(context.directory / case["outline"], image)[0]


def _write_manifest(context: CheckContext, name: str, rows: Sequence[Record]) -> Path:
    path = context.directory / f"{name}.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def _read_csv(path: Path) -> list[Record]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _run_command(*arguments: str | Path) -> None:
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        exit_code = main([str(word) for word in arguments])
    require_condition(exit_code == 0, f"lobula {arguments[0]} failed:\n{output.getvalue()}")
