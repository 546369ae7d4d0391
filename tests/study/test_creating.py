import shutil

import pytest

from lobula.errors import InputError
from lobula.study.cases import Reference, Settings
from lobula.study.collecting import collect
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from lobula.study.study import load_finished_readings
from lobula.utils.progress import Cancelled
from tests.study.factories import (
    make_speckle,
    make_study,
    read_directory_contents,
    save_identifying_manifest,
    save_image,
    save_manifest,
    save_mask,
)

RESEARCH_SETTINGS = Settings("Trial", "research")


def create_research_study(tmp_path, source, **options):
    return create_study(tmp_path / "study", open_source(source), RESEARCH_SETTINGS, **options)


def create_study_from_rows(tmp_path, rows):
    for seed, name in enumerate("abc"):
        save_image(tmp_path / f"{name}.png", make_speckle(seed))
    save_mask(tmp_path / "big.png")
    save_mask(tmp_path / "small.png", 2, 2, 12, 12)
    save_mask(tmp_path / "blank.png", 0, 0, 0, 0)
    return create_research_study(tmp_path, save_manifest(tmp_path / "list.csv", rows))


def test_manifest_provides_scale_pathology_references_and_patients(tmp_path):
    study = make_study(tmp_path)
    references = [study.load_reference(case) for case in study.cases]
    assert [item.malignant for item in references] == [False, True, False, True]
    assert [item.lesions[0].outline.area for item in references] == [400] * 4
    image = study.open_case_image(study.cases[0])
    assert (image.mm_per_pixel, image.modality) == ((0.1, 0.1), "ultrasound")
    first, second, third, _ = (case.patient for case in study.cases)
    assert first == second != third
    assert not any(b"MRN" in data for data in read_directory_contents(study.directory).values())


def test_directory_source_deduplicates_images_and_skips_masks(tmp_path):
    save_identifying_manifest(tmp_path / "scans").unlink()
    shutil.copy(tmp_path / "scans/benign/Kowalska_0.png", tmp_path / "scans/copy.png")
    (tmp_path / "scans/cut.png").write_bytes((tmp_path / "scans/copy.png").read_bytes()[:200])
    before = read_directory_contents(tmp_path / "scans")
    study, notes = create_research_study(tmp_path, tmp_path / "scans", modality="mammography")
    assert [case.modality for case in study.cases] == ["mammography"] * 4
    assert {study.load_reference(case) for case in study.cases} == {Reference()}
    assert len(notes) == 2
    assert any("cut.png" in note for note in notes)
    assert any("same picture" in note for note in notes)
    assert read_directory_contents(tmp_path / "scans") == before


def test_outline_is_optional_and_empty_mask_means_normal(tmp_path):
    rows = [{"image": "a.png", "pathology": "benign"}, {"image": "b.png", "outline": "blank.png"}]
    study, notes = create_study_from_rows(tmp_path, rows)
    first, second = map(study.load_reference, study.cases)
    assert (first.lesions, first.malignant, second.lesions, notes) == (None, False, (), [])


def test_conflicting_or_failed_rows_give_warning_and_no_reference(tmp_path):
    study, notes = create_study_from_rows(
        tmp_path,
        [
            {"image": "a.png", "outline": "big.png", "pathology": "benign", "mm_per_pixel": 0.1},
            {"image": "a.png", "outline": "gone.png", "pathology": "malignant", "mm_per_pixel": 1},
            {"image": "nowhere.png", "outline": "big.png"},
        ],
    )
    (case,) = study.cases
    assert study.load_reference(case) == Reference()
    assert study.open_case_image(case).mm_per_pixel is None
    for message in ("gone.png", "nowhere.png", "different scales", "both benign and malignant"):
        assert sum(message in note for note in notes) == 1


def test_reader_column_creates_committed_readings(tmp_path):
    study, notes = create_study_from_rows(
        tmp_path,
        [
            {"image": "a.png", "outline": "big.png"},
            {"image": "a.png", "outline": "big.png", "reader": "AB", "shape": "oval"},
            {"image": "a.png", "outline": "small.png", "reader": "ab \0"},
            {"image": "a.png", "outline": "small.png", "reader": "AB", "Round": "2"},
            {"image": "a.png", "outline": "blank.png", "reader": "CD"},
            {"image": "b.png", "outline": "", "reader": "CD"},
        ],
    )
    readings = {(item.reader.name, item.round): item for item in load_finished_readings(study)}
    assert (readings.keys(), notes) == ({("AB", 1), ("AB", 2), ("CD", 1)}, [])
    first, second = readings["AB", 1].lesions
    assert (first.outline.area, first.findings.shape, first.origin) == (400, "oval", "imported")
    assert second.outline.area == 100
    assert readings["CD", 1].answer == "no lesion"
    assert len(study.load_reference(study.cases[0]).lesions) == 1


def test_reading_with_rejected_row_is_excluded(tmp_path):
    study, notes = create_study_from_rows(
        tmp_path,
        [
            {"image": "a.png", "outline": "big.png", "reader": "AB"},
            {"image": "a.png", "outline": "small.png", "reader": "AB", "mm_per_pixel": "wide"},
        ],
    )
    assert (study.load_readings(), len(notes)) == ([], 1)


def test_collecting_manifest_is_idempotent(tmp_path):
    study, _ = create_study_from_rows(tmp_path, [{"image": "a.png"}, {"image": "b.png"}])
    shutil.copy(tmp_path / "a.png", tmp_path / "renamed.png")
    rows = [
        {"image": name, "outline": "big.png", "reader": "AB"} for name in ("renamed.png", "c.png")
    ]
    manifest = save_manifest(tmp_path / "outlines.csv", rows)
    first, second = collect(study, [manifest, manifest])
    assert (first.added, second.added) == ({"AB": 1}, {})
    assert "c.png is not one of the study’s images" in first.problems[0]

    save_mask(tmp_path / "big.png", 5, 5, 10, 10)
    collect(study, [manifest])
    assert [item.lesions[0].outline.area for item in study.find_conflicts()[0].versions] == [
        400,
        25,
    ]


def test_sample_is_random_and_seeded(tmp_path):
    manifest = save_identifying_manifest(tmp_path / "scans", 12)
    samples = [
        [
            case.name
            for case in create_research_study(
                tmp_path / name, manifest, sample=5, seed=seed
            ).study.cases
        ]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    ]
    assert len(samples[0]) == 5
    assert samples[0] == samples[1] != samples[2]


@pytest.mark.parametrize("steps", [2, 6])
def test_cancelled_creation_leaves_no_files(tmp_path, steps):
    manifest, call_counter = save_identifying_manifest(tmp_path / "scans"), iter(range(99))

    def cancel_at_step(completed, total):
        if next(call_counter) == steps:
            raise Cancelled

    with pytest.raises(Cancelled):
        create_research_study(tmp_path, manifest, progress=cancel_at_step)
    assert [path.name for path in tmp_path.iterdir()] == ["scans"]


def test_existing_study_is_not_replaced(tmp_path):
    study = make_study(tmp_path)
    before = read_directory_contents(study.directory)
    with pytest.raises(InputError, match="exists already"):
        create_research_study(tmp_path, tmp_path / "images" / "cases.csv")
    assert read_directory_contents(study.directory) == before


def test_breast_dataset_creates_expected_study(tmp_path, data):
    study, notes = create_research_study(tmp_path, data / "BrEaST")
    references = [study.load_reference(case) for case in study.cases]
    assert (len(references), len(notes)) == (256, 5)
    assert sum("Filled" in note for note in notes) == 5
    assert sum(item.lesions == () for item in references) == 4
    assert sum(item.malignant is True for item in references) == 98
    masses = [lesion for item in references for lesion in item.lesions if lesion.is_mass]
    assert len(masses) == 252
    assert sum(mass.findings.shape == "round" for mass in masses) == 15
    assert study.cases[0].mm_per_pixel == (0.078125, 0.078125)
    assert "CC BY 4.0" in study.settings.credit
