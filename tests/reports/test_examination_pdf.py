"""The PDF report of an examination."""

import io
from dataclasses import replace
from datetime import date

import numpy as np
import pypdf
import pytest

from lobula.annotations.readings import Findings
from lobula.datasets.studies import load_study_dataset
from lobula.export.writing import export_dataset
from lobula.io.image import Image
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from lobula.lesions.grouping import group_lesions
from lobula.lexicon import RESEARCH_NOTICE
from lobula.reports.clock_diagram import compute_clock_point
from lobula.reports.examination import ExaminationReport
from lobula.reports.examination_pdf import build_report_pages, encode_report_pdf
from lobula.reports.pages import measure_text_width, wrap_text
from tests.export.factories import FINDINGS, make_ellipse, make_view
from tests.reports.factories import IDENTIFIERS, load_report, make_examination_study


@pytest.fixture
def study(tmp_path):
    return make_examination_study(tmp_path)


def read_pdf(content):
    document = pypdf.PdfReader(io.BytesIO(content))
    text = " ".join(" ".join(page.extract_text() for page in document.pages).split())
    return document.pages, f"{text} {document.metadata}"


def make_single_view_report(findings=None):
    pixels = np.full((300, 400), 255, np.uint8)
    pixels[100:200, 145:255] = 60
    view = make_view(Image.from_array(pixels), make_ellipse(200, 150, 30, 20), findings=findings)
    return ExaminationReport(group_lesions([view]))


def test_report_has_the_whole_examination_with_the_reader_before_the_model(study):
    report = load_report(study).with_assessments(None)
    first, second = report.lesions
    _, text = read_pdf(encode_report_pdf(report))
    reader_text, model_text = text.split("Model's results")
    for expected in (
        *("Cases A001, A002, A004", "Åsa $1$", str(date.today()), RESEARCH_NOTICE, FINDINGS.note),
        *(
            measure_lesion(first).text,
            measure_lesion(first).volume_text,
            measure_lesion(second).text,
        ),
        *(compare_with_prior(first).text, "in 6 months", "Prior: Radial, A003", "Antiradial, A002"),
        *("Depth from skin", "Core $x$: 7.0 mm", "Duct: 5.0 mm (A005)", "Left breast, 9 o'clock"),
    ):
        assert expected in reader_text
    assessment = report.assessments[first]
    assert assessment.malignancy.view_count == 2
    assert assessment.malignancy.model not in reader_text
    explanation = assessment.explanations[first.views[0]]
    for expected in (
        assessment.malignancy.probability_text,
        assessment.malignancy.model,
        explanation.range_text,
    ):
        assert expected.casefold() in model_text.casefold()
    assert not [identifier for identifier in IDENTIFIERS if identifier in text]


def test_identity_appears_on_request_and_on_every_page(study):
    pages, text = read_pdf(encode_report_pdf(load_report(study, include_identity=True), None))
    assert all(identifier in text for identifier in IDENTIFIERS)
    assert all("ID4711" in page.extract_text() for page in pages)
    assert "Model's results" not in text


def test_views_and_the_prior_have_one_magnification(study):
    report = load_report(study)
    lesion = report.lesions[0]
    panels = [axes for axes in build_report_pages(report)[0].figure.axes if axes.images][:6]
    scales = [view.size.mm_per_pixel[0] for view in (*lesion.views, *lesion.prior.views)]
    spans = [
        np.ptp(axes.get_xlim()) * scale
        for axes, scale in zip(panels, np.repeat(scales, 2), strict=True)
    ]
    assert spans == pytest.approx([spans[0]] * 6)
    assert [bool(axes.collections) for axes in panels] == [True, False] * 3


def test_export_writes_one_report_for_each_examination(study, tmp_path):
    summary = export_dataset(study.directory, tmp_path / "all", ["pdf", "sr"], include_model=False)
    assert sorted(summary.files) == [
        f"{key}/A00{n}_Åsa $1$.{suffix}"
        for key, suffix in (("pdf", "pdf"), ("sr", "dcm"))
        for n in (1, 3)
    ]
    assert (summary.lesions, summary.problems) == (3, [])
    dataset = load_study_dataset(study, case_ids={study.cases[1].id})
    (name,) = export_dataset(dataset, tmp_path / "one", ["pdf"], include_model=False).files
    expected = read_pdf(encode_report_pdf(load_report(study)))[1].split("{")[0]
    assert read_pdf((tmp_path / "one" / name).read_bytes())[1].split("{")[0] == expected


def test_exported_report_says_that_an_image_is_missing(study, tmp_path):
    (tmp_path / "Example 1.dcm").unlink()
    summary = export_dataset(study.directory, tmp_path / "out", ["pdf"], include_model=False)
    assert len(summary.problems) == 1
    assert "Example" not in summary.problems[0]
    assert "may be incomplete" in read_pdf((tmp_path / "out" / summary.files[0]).read_bytes())[1]


def test_report_contains_no_pixels_outside_crop():
    report = make_single_view_report().with_assessments(None)
    pages, text = read_pdf(encode_report_pdf(report))
    images = [embedded.image.convert("L") for page in pages for embedded in page.images]
    assert {np.asarray(image).max() for image in images} == {60}
    assert "Not given." in text
    assert not any(page.images for page in read_pdf(encode_report_pdf(report, None))[0])


def test_long_note_continues_on_the_next_page():
    report = make_single_view_report(replace(FINDINGS, note="line\n" * 70 + "The end"))
    pages, text = read_pdf(encode_report_pdf(report, None))
    assert (len(pages), text.count("line "), "The end" in text) == (2, 71, True)


@pytest.mark.parametrize(
    ("clock", "distance_mm", "expected"),
    [(12, 90, (0, 1)), (3, 45, (0.5, 0)), (9, 45, (-0.5, 0)), (None, 0, (0, 0)), (None, 20, None)],
)
def test_clock_position_is_as_seen_facing_the_patient(clock, distance_mm, expected):
    point = compute_clock_point(Findings(clock=clock, nipple_distance_mm=distance_mm), 90)
    assert point == (expected and pytest.approx(expected))


def test_wrapping_preserves_text_within_width():
    text = "A few short words, then " + "W" * 90 + "\nand a new line"
    lines = wrap_text(text, 50)
    assert max(map(measure_text_width, lines)) <= 50
    assert "".join(lines).replace(" ", "") == "".join(text.split())
    assert lines[-1] == "and a new line"
