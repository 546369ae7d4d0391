"""Copies of one picture with different headers keep their own identity, side and scale."""

import json
import shutil
from dataclasses import asdict, replace

import pydicom
import pytest

from lobula.agreement.results import load_panel
from lobula.annotations.readings import Delineation, Findings, Link
from lobula.datasets.studies import load_study_dataset
from lobula.export.writing import export_dataset
from lobula.io.identity import read_identity
from lobula.io.image_loading import open_image
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.images.case_images import UnidentifiedFileError
from lobula.study.images.image_files import describe_file
from lobula.study.images.reassigning import find_unassigned_cases, reassign_case
from lobula.study.images.relocating import relocate_images
from lobula.study.lesions import load_lesions
from lobula.study.sources import open_source
from lobula.study.study import Study
from tests.io.factories import (
    make_dicom,
    make_speckle,
    make_ultrasound_region,
    save_dicom,
    save_image,
)
from tests.study.factories import ANN, make_box

HEADER = {
    "SOPInstanceUID": "1.2.3.4",
    "BodyPartExamined": "BREAST",
    "ImageLaterality": "L",
    "StudyDate": "20260105",
    "PixelSpacing": [0.1, 0.1],
}
ANONYMOUS = {"PatientName": "Anonymous^", "PatientID": "ANON1"}
DIFFERENCES = [
    ANONYMOUS,
    {"PatientBirthDate": "19600101"},
    {"SOPInstanceUID": "1.2.3.5"},
    {"ImageLaterality": "R"},
    {"PixelSpacing": [0.2, 0.2]},
    {"SequenceOfUltrasoundRegions": [make_ultrasound_region((0, 0, 79, 59), (0.03, 0.03))]},
]


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study", Settings())


def write_scan(path, seed=0, **header):
    return save_dicom(path, make_dicom(make_speckle(seed=seed), **(HEADER | header)))


def outline_file(study, path):
    case = study.get_or_create_case(open_image(path))
    lesion = Delineation(make_box(10, 10, 40, 50), findings=Findings(side=case.side))
    study.save_reading(study.load_reading(case, ANN).with_lesion(lesion))
    return case


def downgrade_study(study, *viewed_paths):
    """Rewrite study.json as version 0.1.0 left it, with `viewed_paths` added to the first case."""
    for name in ("study.json", "study.copy.json"):
        record = json.loads((study.directory / name).read_text())
        for case in record["cases"]:
            del case["header_digest"], case["examination"]
        record["cases"][0]["files"][:0] = [
            asdict(describe_file(path, study.directory)) for path in viewed_paths
        ]
        (study.directory / name).write_text(json.dumps(record))
    return Study(study.directory)


def export_headers(study, directory):
    summary = export_dataset(
        load_study_dataset(study), directory, ["sr", "seg"], file_names=True, jobs=1
    )
    return {name: pydicom.dcmread(directory / name) for name in summary.files}, summary.problems


def test_header_digest_is_stable(tmp_path):
    assert (
        read_identity(write_scan(tmp_path / "a")).header_digest
        == "f1bdcaf38d529c16c3aba67d033db8f0"
    )


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_copy_with_another_header_is_another_case(study, tmp_path, difference):
    original, copy = write_scan(tmp_path / "a"), write_scan(tmp_path / "b", **difference)
    case = outline_file(study, original)
    assert not study.load_reading(study.get_or_create_case(open_image(copy)), ANN).lesions
    assert study.match_files_to_cases([original, copy]).keys() == {original}
    outline_file(study, copy)
    assert [study.open_case_image(case).path for case in study.cases] == [original, copy]
    assert study.get_or_create_case(open_image(original)).id == case.id


@pytest.mark.parametrize("is_anonymous_read", [True, False])
def test_dicom_exports_name_the_patient_of_the_outlined_file(study, tmp_path, is_anonymous_read):
    paths = [write_scan(tmp_path / "named"), write_scan(tmp_path / "anon", **ANONYMOUS)]
    outlined, viewed = reversed(paths) if is_anonymous_read else paths
    outline_file(study, outlined)
    study.get_or_create_case(open_image(viewed))
    study.record_cases()
    headers, _ = export_headers(study, tmp_path / "out")
    expected_id = "ANON1" if is_anonymous_read else "ID4711"
    assert [header.PatientID for header in headers.values()] == [expected_id] * 2
    assert all(outlined.name in name for name in headers)
    stored_text = (study.directory / "study.json").read_text()
    assert not any(text in stored_text for text in ("ID4711", "ANON1", "Example", "20260105"))


@pytest.mark.parametrize("name", ["Александрова-Преображенская^Екатерина^Константиновна", "Ж" * 70])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dicom_exports_keep_the_whole_name_and_id(study, tmp_path, name):
    header = {"SpecificCharacterSet": "ISO_IR 192", "PatientName": name, "PatientID": "Я" * 40}
    outline_file(study, write_scan(tmp_path / "a", **header))
    headers, _ = export_headers(study, tmp_path / "out")
    identities = [(str(header.PatientName), header.PatientID) for header in headers.values()]
    assert identities == [(name, "Я" * 40)] * 2


def test_search_finds_the_moved_file_and_not_its_copy(study, tmp_path):
    case = outline_file(study, write_scan(tmp_path / "old" / "scan"))
    shutil.rmtree(tmp_path / "old")
    write_scan(tmp_path / "new" / "a", **ANONYMOUS)
    assert not relocate_images(study, tmp_path / "new").relocated
    moved = write_scan(tmp_path / "new" / "b", ImageComments="exported again")
    assert relocate_images(study, tmp_path / "new").relocated
    assert study.open_case_image(case).path == moved


def test_header_changed_in_place_is_refused_until_confirmed(study, tmp_path):
    case = outline_file(study, write_scan(tmp_path / "a"))
    image = open_image(write_scan(tmp_path / "a", ImageLaterality="R"))
    with pytest.raises(UnidentifiedFileError, match="different header"):
        study.open_case_image(case)
    reassign_case(study, case.id, image)
    assert study.get_or_create_case(image).id == case.id
    assert study.load_reading(case, ANN).lesions[0].findings.side == "right"
    assert study.get_or_create_case(open_image(write_scan(tmp_path / "b"))).id != case.id


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_version_1_case_with_two_headers_is_refused_until_confirmed(study, tmp_path, difference):
    original, copy = write_scan(tmp_path / "a"), write_scan(tmp_path / "b", **difference)
    case = outline_file(study, original)
    study = downgrade_study(study, copy)
    with pytest.raises(UnidentifiedFileError, match="which copy"):
        study.open_case_image(study.cases[0])
    headers, problems = export_headers(study, tmp_path / "out")
    assert not headers and problems
    assert find_unassigned_cases(study, open_image(original)) == study.cases
    original.rename(tmp_path / "hidden.tmp").unlink()
    with pytest.raises(UnidentifiedFileError):
        study.open_case_image(study.cases[0])
    reassign_case(study, case.id, open_image(write_scan(original)))
    assert Study(study.directory).open_case_image(case).path == original


def test_version_1_case_with_one_header_follows_its_file(study, tmp_path):
    original = write_scan(tmp_path / "a")
    case = outline_file(study, original)
    study = downgrade_study(study, shutil.copy(original, tmp_path / "b"))
    assert study.open_case_image(study.cases[0]).side == "left"
    (tmp_path / "b").unlink()
    moved = original.rename(tmp_path / "c")
    assert (
        study.get_or_create_case(open_image(write_scan(tmp_path / "d", **ANONYMOUS))).id != case.id
    )
    assert study.get_or_create_case(open_image(moved)).id == case.id


def test_blinded_study_separates_copies_and_never_borrows_a_header(tmp_path):
    left = write_scan(tmp_path / "images" / "a")
    write_scan(tmp_path / "images" / "b", ImageLaterality="R")
    source = open_source(tmp_path / "images")
    study = create_study(tmp_path / "study", source, Settings(mode="exercise")).study
    assert [case.side for case in study.cases] == ["left", "right"]
    study.save_reading(
        study.load_reading(study.cases[0], ANN)
        .with_lesion(Delineation(make_box(10, 10, 40, 50)))
        .commit()
    )
    write_scan(left, **ANONYMOUS, ImageLaterality="R", PixelSpacing=[0.3, 0.3])
    image = study.open_case_image(study.cases[0])
    assert (image.side, image.mm_per_pixel) == ("left", (0.1, 0.1))
    headers, problems = export_headers(study, tmp_path / "out")
    assert not headers and "own file" in problems[0]


def test_case_is_named_after_the_edited_copy(study, tmp_path):
    edited, prefetched = (
        open_image(save_image(tmp_path / n, make_speckle())) for n in ("a.png", "b.png")
    )
    case = study.get_or_create_case(edited)
    study.get_or_create_case(prefetched)
    study.save_reading(study.load_reading(case, ANN).with_lesion(Delineation(make_box())))
    assert study.cases[0].name == "a.png"
    study.note_edited_file(study.get_or_create_case(prefetched), prefetched)
    study.record_cases()
    assert study.cases[0].name == "b.png"


@pytest.mark.parametrize("is_version_1", [False, True])
@pytest.mark.parametrize(
    ("difference", "is_pooled"),
    [
        ({"SOPInstanceUID": "1.2.3.5", "StudyInstanceUID": "1.2.9"}, True),
        ({"StudyDate": "20260805"}, False),
        ({"StudyDate": ""}, False),
        ({"PatientName": "Other^Patient"}, False),
        ({"PatientID": "ID0815"}, False),
        ({"ImageLaterality": "R"}, False),
    ],
)
def test_links_hold_within_one_examination(study, tmp_path, difference, is_pooled, is_version_1):
    paths = [write_scan(tmp_path / "a"), write_scan(tmp_path / "b", seed=1, **difference)]
    readings = [study.load_reading(outline_file(study, path), ANN) for path in paths]
    for reading, other in zip(readings, reversed(readings), strict=True):
        address = Link(other.case, other.lesions[0].id)
        study.save_reading(reading.with_lesion(replace(reading.lesions[0], link=address)))
    study = downgrade_study(study) if is_version_1 else study
    assert len({row.lesion for row in load_study_dataset(study).rows}) == (1 if is_pooled else 2)
    readings = [study.load_reading(case, ANN) for case in study.cases]
    assert len(load_lesions(study, readings, None)[0]) == (1 if is_pooled else 2)


def test_manifest_lesion_is_split_by_examination_date(tmp_path):
    for seed, date in enumerate(["20260105", "20260105", "20260805"]):
        write_scan(tmp_path / f"{seed}.dcm", seed, StudyDate=date)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("image,outline,patient,lesion\n0.dcm,,p,1\n1.dcm,,p,1\n2.dcm,,p,1\n")
    study = create_study(tmp_path / "study", open_source(manifest), Settings()).study
    for case in study.cases:
        study.save_reading(study.load_reading(case, ANN).with_lesion(Delineation(make_box())))
    first, second, later = (row.lesion for row in load_study_dataset(study).rows)
    assert first == second != later


def test_agreement_names_cases_by_code_unless_asked(study, tmp_path):
    outline_file(study, write_scan(tmp_path / "Kowalska.dcm"))
    assert [case.name for case in load_panel(study).cases] == ["A001"]
    assert [case.name for case in load_panel(study, file_names=True).cases] == ["Kowalska.dcm"]


def test_search_does_not_make_a_rewritten_version_1_file_certain(study, tmp_path):
    outline_file(study, write_scan(tmp_path / "images" / "a"))
    study = downgrade_study(study)
    write_scan(tmp_path / "images" / "a", **ANONYMOUS)
    relocate_images(study, tmp_path / "images")
    with pytest.raises(UnidentifiedFileError):
        study.open_case_image(study.cases[0])
