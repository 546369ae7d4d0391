import pytest

import lobula
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.exchange.receiving import import_archive
from lobula.study.handing_out import write_handout
from lobula.study.sources import open_source
from lobula.study.study import Study, open_default_study
from tests.io.factories import make_speckle, save_dicom
from tests.study.factories import save_manifest


def get_image_ages(study):
    return {study.open_case_image(case).age for case in study.cases}


@pytest.fixture
def study(tmp_path):
    save_dicom(tmp_path / "a.dcm", pixels=make_speckle(seed=1), PatientAge="040Y")
    save_dicom(tmp_path / "b.dcm", pixels=make_speckle(seed=2), PatientAge="097Y")
    rows = [{"image": "a.dcm", "age": "58.5"}, {"image": "b.dcm", "age": ""}]
    source = open_source(save_manifest(tmp_path / "cases.csv", rows))
    return create_study(tmp_path / "study", source, Settings("Trial", "research")).study


def test_study_stores_manifest_age_and_not_header_age(study):
    assert [case.age for case in Study(study.directory).cases] == [58.5, None]
    assert get_image_ages(study) == {58.5, 97}


@pytest.mark.parametrize(("options", "expected"), [({}, {None}), ({"include_age": True}, {58, 90})])
def test_handout_has_ages_only_on_request(study, tmp_path, options, expected):
    write_handout(study, tmp_path / "handout.zip", **options)
    assert get_image_ages(import_archive(tmp_path / "handout.zip")) == expected


def test_entered_age_applies_to_its_examination_only(tmp_path):
    study = open_default_study()
    first, second, prior = (
        study.get_or_create_case(
            lobula.open_image(
                save_dicom(tmp_path / f"{seed}.dcm", pixels=make_speckle(seed=seed), StudyDate=date)
            )
        )
        for seed, date in enumerate(["20240301", "20240301", "20200301"])
    )
    study.set_age(first, 61)
    assert [study.get_age(case) for case in (first, second, prior)] == [61, 61, None]
    study.record_cases([second.id, prior.id])
    assert [case.age for case in Study(study.directory).cases] == [61, 61, None]
    study.set_age(second, None)
    assert get_image_ages(study) == {None}
