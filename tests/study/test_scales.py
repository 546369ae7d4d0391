"""The scale that a study stores for a case, and hands out."""

from dataclasses import replace

import pytest

from lobula.agreement.sources.study_panel import build_study_panel
from lobula.annotations.ids import generate_id
from lobula.io.image_loading import open_image
from lobula.io.reading_overrides import apply_reading_overrides
from lobula.sizes import lesion_size
from lobula.study.cases import Settings
from lobula.study.exchange.receiving import import_archive
from lobula.study.handing_out import write_handout
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.study import Study
from tests.io.factories import save_dicom
from tests.io.test_dicom_scale import save_tomosynthesis
from tests.study.factories import ANN, BEN, commit_reading, make_box, make_outlined_reading


def create_study_of(path, mode="exercise", **stored_fields):
    directory = path.parent / "study"
    case = create_case(generate_id(), open_image(path))
    case = replace(case, files=(describe_file(path, directory),), **stored_fields)
    return Study.create(directory, Settings(mode=mode), [case])


@pytest.mark.parametrize("stored_fields", [{}, {"mm_per_pixel_by_frame": ()}])
def test_handout_keeps_the_spacing_of_each_frame(tmp_path, stored_fields):
    study = create_study_of(save_tomosynthesis(tmp_path / "slices.dcm"), **stored_fields)
    write_handout(study, tmp_path / "week.lobula")
    received = import_archive(tmp_path / "week.lobula")
    image = received.open_case_image(received.cases[0], frame=2)
    assert lesion_size(image, make_box(10, 10, 50, 40)).longest == pytest.approx(50 * 0.09)


@pytest.mark.parametrize(("second_frame", "expected"), [(2, (0.09, 0.09)), (0, None)])
def test_agreement_uses_the_spacing_of_the_outlined_frames(tmp_path, second_frame, expected):
    study = create_study_of(save_tomosynthesis(tmp_path / "slices.dcm"))
    commit_reading(study, study.cases[0], ANN, make_box(frame=2))
    commit_reading(study, study.cases[0], BEN, make_box(frame=second_frame))
    assert build_study_panel(study).cases[0].mm_per_pixel == expected


@pytest.mark.parametrize("mode", ["open", "exercise"])
@pytest.mark.parametrize("stored", [(1.0, 1.0), (8.0, 8.0)])
def test_stored_default_or_implausible_scale_is_not_applied(tmp_path, mode, stored):
    path = save_dicom(tmp_path / "converted.dcm", NominalScannedPixelSpacing=[1, 1])
    study = create_study_of(path, mode, mm_per_pixel=stored)
    (case,) = study.cases
    study.save_reading(replace(make_outlined_reading(study, case, ANN), mm_per_pixel=(80.0, 80.0)))
    reading = study.load_reading(case, ANN)
    assert reading.mm_per_pixel == (80, 80)
    assert apply_reading_overrides(study.open_case_image(case), reading).mm_per_pixel is None
