"""Every entry point scores the same lesions, and validates `modality` and `edition`."""

from dataclasses import replace

import pytest

import lobula
from lobula.agreement.results import compare
from lobula.agreement.sources.study_panel import build_study_panel
from lobula.analysis import explain
from lobula.annotations.readings import Delineation, Reader, Reading
from lobula.batch import analyze_dataset
from lobula.datasets.loading import load_dataset
from lobula.io.image import Image
from lobula.models.applicability import SkipReason
from lobula.models.published import PUBLISHED_FILES, open_model
from lobula.reports.assessment import assess_view
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from lobula.study.study import Study
from lobula.training.evaluation.cases import measure_cases
from lobula.training.user.training import train_model
from lobula_app.main import main
from tests.export.factories import get_example, make_view
from tests.io.factories import make_dicom, save_dicom, save_image, save_polygon

NOT_BREAST = SkipReason.NOT_BREAST.format_message()
UNCONFIRMED_ORGAN = SkipReason.UNCONFIRMED_ORGAN.format_message()
OUTLINE = get_example().outline


def write_scan(directory, **header):
    """Return the image and the path of a manifest that lists it for two readers."""
    dataset = make_dicom(get_example().pixels, SpecificCharacterSet="ISO_IR 192", **header)
    image = lobula.open_image(save_dicom(directory / "scan.dcm", dataset))
    save_polygon(directory / "lesion.geojson", OUTLINE.points)
    rows = [f"scan.dcm,lesion.geojson,malignant,{reader}" for reader in ("AB", "CD")]
    manifest_path = directory / "cases.csv"
    manifest_path.write_text("\n".join(["image,outline,pathology,reader", *rows]))
    return image, manifest_path


@pytest.mark.parametrize(
    ("header", "modality", "expected_reason"),
    [
        ({"BodyPartExamined": "BREAST"}, None, None),
        ({}, None, UNCONFIRMED_ORGAN),
        ({"BodyPartExamined": "SUPERFICIAL"}, None, UNCONFIRMED_ORGAN),
        ({"BodyPartExamined": "SUPERFICIAL"}, "ultrasound", None),
        ({"StudyDescription": "Sono Schilddrüse"}, None, NOT_BREAST),
        ({"StudyDescription": "US OVARY"}, "ultrasound", NOT_BREAST),
    ],
)
def test_entry_points_apply_one_rule(tmp_path, header, modality, expected_reason):
    image, manifest_path = write_scan(tmp_path, **header)
    result = lobula.analyze(image, OUTLINE, modality)
    report_result, _ = assess_view(make_view(image, OUTLINE), None, modality, False)
    batch_row = next(analyze_dataset(manifest_path, modality, jobs=1))
    agreement_row = compare(manifest_path, modality=modality)["readings"].rows[0]
    dataset = load_dataset(manifest_path).with_modality(modality)
    training_cases = measure_cases(dataset, "pathology", lambda *_: 0, "ultrasound", jobs=1)

    reasons = {result.declined, report_result.declined, batch_row["declined"]}
    assert reasons | {agreement_row["declined"] or None} == {expected_reason}
    probabilities = [row["malignancy_probability"] for row in (batch_row, agreement_row)]
    outputs = [result.malignancy, result.shape, report_result.malignancy, *probabilities]
    assert {output is None for output in outputs} == {expected_reason is not None}
    assert len(training_cases.excluded) == (2 if expected_reason else 0)


def test_command_line_names_the_option_that_confirms_the_organ(tmp_path, capsys):
    write_scan(tmp_path)
    main(["analyze", str(tmp_path / "scan.dcm"), "--outline", str(tmp_path / "lesion.geojson")])
    assert "add --modality ultrasound" in capsys.readouterr().err


def test_agreement_skips_an_image_that_any_reader_marked_as_another_organ(tmp_path):
    image, _ = write_scan(tmp_path)
    study = Study.create(tmp_path / "study", Settings())
    case = study.get_or_create_case(image)
    for modality in ("other", "ultrasound"):
        reading = study.load_reading(case, Reader(initials=modality)).with_lesion(
            Delineation(OUTLINE)
        )
        study.save_reading(replace(reading, modality=modality))
    rows = compare(study, modality="ultrasound")["readings"].rows
    assert [(row["malignancy_probability"], row["declined"]) for row in rows] == [
        (None, NOT_BREAST)
    ] * 2


def test_modality_argument_does_not_overrule_the_organiser(tmp_path):
    save_image(tmp_path / "scan.png", get_example().pixels)
    save_polygon(tmp_path / "lesion.geojson", OUTLINE.points)
    (tmp_path / "cases.csv").write_text("image,outline\nscan.png,lesion.geojson")
    source = open_source(tmp_path / "cases.csv")
    study, _ = create_study(tmp_path / "study", source, Settings(mode="exercise"), "other")
    (row,) = analyze_dataset(study.directory, "ultrasound", jobs=1)
    assert (row["malignancy_probability"], row["declined"]) == (None, NOT_BREAST)


def test_invalid_modality_is_rejected_at_every_entry_point(tmp_path):
    image, manifest_path = write_scan(tmp_path, BodyPartExamined="THYROID")
    study = Study.create(tmp_path / "study", Settings())
    for call in (
        lambda: Image.from_array(get_example().pixels, "US"),
        lambda: image.with_modality("US"),
        lambda: lobula.analyze(image, lobula.Outline([(0, 0), (1, 0), (0, 1)]), "US"),
        lambda: analyze_dataset(manifest_path, "US"),
        lambda: compare(manifest_path, modality="US"),
        lambda: build_study_panel(study, modality="US"),
        lambda: train_model(load_dataset(manifest_path), modality="US"),
        lambda: create_study(tmp_path / "new", None, Settings(), "US"),
        lambda: Reading("case", Reader(), modality="US"),
    ):
        with pytest.raises(lobula.InputError, match=r"modality must be .*; got 'US'"):
            call()


def test_invalid_edition_is_rejected_at_every_entry_point():
    image = Image.from_array(get_example().pixels)
    for call in (
        lambda: lobula.analyze(image, OUTLINE, edition="5th"),
        lambda: Settings(edition="5th"),
        lambda: Reading("case", Reader(), edition="5th"),
    ):
        with pytest.raises(lobula.InputError, match=r"edition must be .*; got '5th'"):
            call()


def test_analyze_accepts_a_model_name_or_path():
    image = Image.from_array(get_example().pixels, "ultrasound")
    expected = lobula.analyze(image, OUTLINE, model=open_model("chen"))
    for model in ("chen", PUBLISHED_FILES["chen"], str(PUBLISHED_FILES["chen"])):
        assert lobula.analyze(image, OUTLINE, model=model).malignancy == expected.malignancy
    assert explain(image, expected, "chen") == explain(image, expected, open_model("chen"))
    mammogram = Image.from_array(get_example().pixels, "mammography")
    shape = lobula.analyze(mammogram, OUTLINE, model="sampat").shape
    assert shape.model == open_model("sampat").card.title
    with pytest.raises(lobula.InputError, match="no such model"):
        lobula.analyze(image, OUTLINE, model="unknown")
