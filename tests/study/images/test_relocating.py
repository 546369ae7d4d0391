import shutil

import numpy as np
import pytest

from lobula.io.image_loading import open_image
from lobula.study.cases import Settings
from lobula.study.images.case_images import MissingImageError
from lobula.study.images.relocating import find_missing_cases, relocate_images
from lobula.study.study import Study
from tests.study.factories import ANN, make_outlined_reading, make_speckle, make_study, save_image


def has_original_pixels(study):
    pixel_arrays = [study.open_case_image(case).pixels for case in study.cases]
    return all(
        np.array_equal(pixels, make_speckle(seed)) for seed, pixels in enumerate(pixel_arrays)
    )


def test_study_moved_with_images_opens(tmp_path):
    make_study(tmp_path / "old")
    (tmp_path / "old").rename(tmp_path / "Nowy ż")
    assert has_original_pixels(Study(tmp_path / "Nowy ż" / "study"))


def test_study_moved_without_images_opens(tmp_path):
    make_study(tmp_path / "old").directory.rename(tmp_path / "new")
    assert has_original_pixels(Study(tmp_path / "new"))


def test_images_with_swapped_names_keep_their_cases(tmp_path):
    study = make_study(tmp_path)
    first, second = (tmp_path / "images" / "benign" / f"Kowalska_{n}.png" for n in (0, 2))
    first.rename(tmp_path / "spare")
    second.rename(first)
    (tmp_path / "spare").rename(second)
    assert has_original_pixels(study)


def test_replaced_image_is_rejected_without_revealing_name(tmp_path):
    study = make_study(tmp_path)
    save_image(tmp_path / "images" / "benign" / "Kowalska_0.png", make_speckle(99))
    with pytest.raises(MissingImageError, match="different picture") as error:
        study.open_case_image(study.cases[0])
    assert "Kowalska" not in str(error.value)
    assert find_missing_cases(study) == study.cases[:1]


def test_relocation_finds_moved_renamed_and_reencoded_images(tmp_path):
    study = make_study(tmp_path)
    archive = tmp_path / "archive"
    shutil.move(tmp_path / "images" / "benign", archive / "deep" / "down")
    shutil.rmtree(tmp_path / "images")
    save_image(archive / "exported again.bmp", make_speckle(1))
    (archive / "notes.txt").write_text("not an image")

    relocation = relocate_images(study, archive)
    assert (len(relocation.relocated), [case.id for case in relocation.missing]) == (
        3,
        [study.cases[3].id],
    )
    save_image(tmp_path / "stick" / "IM0001.tif", make_speckle(3))
    assert relocate_images(study, tmp_path / "stick").missing == []
    assert has_original_pixels(Study(study.directory))


def test_relocation_distinguishes_files_differing_in_one_pixel(tmp_path):
    plain = make_speckle(0, (900, 900))
    marked = plain.copy()
    marked[450, 450] = 0
    study = Study.create(tmp_path / "study", Settings())
    for name, pixels in (("a.bmp", plain), ("b.bmp", marked)):
        image = open_image(save_image(tmp_path / "old" / name, pixels))
        study.save_reading(make_outlined_reading(study, study.get_or_create_case(image), ANN))
    assert len({case.files[0].sample for case in study.cases}) == 1
    (tmp_path / "old").rename(tmp_path / "new")
    assert relocate_images(study, tmp_path / "new").missing == []
    assert [study.open_case_image(case).path.name for case in study.cases] == ["a.bmp", "b.bmp"]


def test_opening_moved_image_restores_its_reading(tmp_path):
    study = Study.create(tmp_path / "study", Settings())
    path = save_image(tmp_path / "a.png", make_speckle(0))
    reading = study.save_reading(
        make_outlined_reading(study, study.get_or_create_case(open_image(path)), ANN)
    )
    moved = open_image(path.rename(tmp_path / "b"))
    reopened = Study(study.directory)
    assert reopened.load_reading(reopened.get_or_create_case(moved), ANN) == reading
