import math

import pytest

import lobula
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from tests.io.factories import make_speckle, save_dicom
from tests.study.factories import save_manifest, save_mask


@pytest.mark.parametrize(
    ("header", "expected_age"),
    [
        ({"PatientAge": "058Y"}, 58),
        ({"PatientAge": "700M"}, 58),
        ({"PatientAge": "058Y", "PatientBirthDate": "19900101", "StudyDate": "20200101"}, 58),
        ({"PatientBirthDate": "19620615", "StudyDate": "20200614"}, 57),
        ({"PatientBirthDate": "19620615", "StudyDate": "20200615"}, 58),
        ({"PatientAge": "000Y", "PatientBirthDate": "19620615", "StudyDate": "20200615"}, 58),
        ({"PatientBirthDate": "19000101", "StudyDate": "20150101"}, None),
        ({"PatientBirthDate": "19700101", "StudyDate": "20150101"}, None),
        ({"PatientBirthDate": "20200615", "StudyDate": "20200615"}, None),
        ({"PatientBirthDate": "19620615"}, None),
        ({"PatientAge": "999Y"}, None),
        ({}, None),
    ],
)
def test_age_is_read_from_dicom_header(tmp_path, header, expected_age):
    assert lobula.open_image(save_dicom(tmp_path / "scan.dcm", **header)).age == expected_age


def load_manifest_row(directory, heading, cell):
    save_dicom(directory / "scan.dcm", PatientAge="040Y")
    save_mask(directory / "mask.png")
    cells = {"image": "scan.dcm", "outline": "mask.png", heading: cell}
    return load_dataset(save_manifest(directory / "cases.csv", [cells])).rows[0]


@pytest.mark.parametrize("heading", ["age", "Age (years)", "Patient age"])
@pytest.mark.parametrize("cell", ["58", "58.0", "58,0", "058Y", "58 years"])
def test_manifest_age_overrides_header(tmp_path, heading, cell):
    assert load_manifest_row(tmp_path, heading, cell).open_image().age == 58


@pytest.mark.parametrize("cell", ["", "NA", "not available", "0"])
def test_missing_manifest_age_keeps_header_age(tmp_path, cell):
    row = load_manifest_row(tmp_path, "age", cell)
    assert (row.error, row.open_image().age) == ("", 40)


@pytest.mark.parametrize("cell", ["1962", "-3", "50-59"])
def test_invalid_manifest_age_is_reported(tmp_path, cell):
    row = load_manifest_row(tmp_path, "age", cell)
    assert row.age is None
    assert f"'age' is {cell!r}" in row.label_error


@pytest.mark.parametrize("age", [0, -1, 121, math.nan, "58", True])
def test_implausible_age_raises(age):
    with pytest.raises(InputError, match="age must be"):
        lobula.Image.from_array(make_speckle()).with_age(age)
