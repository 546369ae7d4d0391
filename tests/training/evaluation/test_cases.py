import json

from lobula.datasets.loading import load_dataset
from lobula.training.evaluation.cases import measure_cases
from tests.training.labelled_lesions import write_lesions, write_manifest


def measure_rows(directory, rows, modality=None):
    dataset = load_dataset(write_manifest(directory / "cases.csv", rows))
    return measure_cases(dataset, "pathology", lambda image, outline: outline.area, modality, 1)


def test_shared_name_or_image_groups_cases_into_one_patient(tmp_path):
    rows = write_lesions(tmp_path, 4, ["oval"])
    (tmp_path / "copy.png").write_bytes((tmp_path / rows[0]["image"]).read_bytes())
    rows[1]["patient"] = rows[0]["patient"].upper()
    rows[2]["patient"] = rows[3]["patient"] = ""
    cases = measure_rows(tmp_path, [*rows, rows[0] | {"image": "copy.png", "patient": "Another"}])
    first, same_name, unnamed, other_unnamed, copy = cases.patients
    assert first == same_name == copy
    assert len({first, unnamed, other_unnamed}) == 3
    assert "2 lesions name no patient" in cases.warnings[0]


def test_unusable_rows_are_excluded_with_reason(tmp_path):
    (valid_row,) = write_lesions(tmp_path, 1, ["oval"])
    squares = [[[[x, 9], [x + 30, 9], [x + 30, 40], [x, 40], [x, 9]]] for x in (10, 100)]
    (tmp_path / "two.geojson").write_text(
        json.dumps({"type": "MultiPolygon", "coordinates": squares})
    )
    invalid_cells = {
        "no pathology": {"pathology": ""},
        "'probably'": {"pathology": "probably"},
        "gone.png": {"image": "gone.png"},
        "mammography, not ultrasound": {"modality": "mammography"},
        "2 outlines and one pathology": {"outline": "two.geojson"},
    }
    cases = measure_rows(
        tmp_path,
        [valid_row, *(valid_row | cells for cells in invalid_cells.values())],
        "ultrasound",
    )
    assert len(cases.cases) == 1
    for expected_text, (_, reason) in zip(invalid_cells, cases.excluded, strict=True):
        assert expected_text in reason
