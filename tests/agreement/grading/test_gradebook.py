import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pypdf
import pytest

from lobula.agreement.grading.class_comparison import compare_with_class
from lobula.agreement.grading.gradebook import compute_gradebook
from lobula.agreement.grading.sheets import write_feedback_sheets
from lobula.agreement.grading.table import build_grade_rows
from lobula.annotations.readings import Delineation, Findings
from lobula.errors import InputError
from lobula.geometry.boundary_distances import compute_surface_dice
from lobula.geometry.outline import Outline
from lobula.study.cases import Reference
from lobula.study.exchange.class_outlines import load_class_outlines
from lobula.study.exchange.receiving import import_archive
from lobula.study.grading import Grading, load_comments, load_grading, save_comment, save_grading
from lobula.study.handing_out import write_answers, write_handout
from lobula.study.organising import release_answers
from lobula.study.readers import get_pseudonyms
from lobula.study.roster import merge_readers, unmerge_reader
from tests.study.factories import ANN, BEN, make_box, make_study

KEY = Findings(shape="irregular", margins=("angular", "spiculated"), category="4C")


@pytest.fixture
def study(tmp_path):
    """Four malignant cases at 0.1 mm per pixel, each with a 20 px square as its reference."""
    study = make_study(tmp_path)
    for case in study.cases:
        study.set_reference(case, Reference((Delineation(make_box(), findings=KEY),), True))
    return study


def commit_answer(study, case, reader, findings=KEY, outline=None, answer=None):
    lesions = () if answer else (Delineation(outline or make_box(), findings=findings),)
    study.save_reading(
        replace(study.load_reading(case, reader), lesions=lesions, answer=answer).commit()
    )


def get_rows(study):
    return {row["reader"]: row for row in build_grade_rows(compute_gradebook(study))}


@pytest.mark.parametrize("radius", [20, 200])
@pytest.mark.parametrize(("offset", "expected"), [(8, 1), (12, 0)])
def test_surface_dice_of_concentric_circles_depends_only_on_their_distance(
    radius, offset, expected
):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    inner, outer = Outline(radius * unit_circle), Outline((radius + offset) * unit_circle)
    assert compute_surface_dice(inner, outer, (0.1, 0.1), 1.0) == expected


def test_components_and_total_match_a_calculation_by_hand(study):
    findings = Findings(shape="irregular", margins=("angular",), category="4A")
    for case in study.cases:
        commit_answer(study, case, ANN, findings, make_box(x0=25))
    row = get_rows(study)["Ann"]
    dice = 2 * 300 / 700
    assert (row["outline"], row["boundary"], row["descriptors"], row["category"]) == (
        85.7,
        100,
        75,
        50,
    )
    assert row["total"] == pytest.approx(100 * (2 * dice + 2 + 2 * 0.75 + 3 * 0.5) / 9, abs=0.05)
    assert (row["outline_n"], row["on_time"]) == (4, None)


def test_skipping_scores_less_than_a_poor_attempt(study):
    for index, case in enumerate(study.cases):
        commit_answer(study, case, ANN, answer="cannot assess" if index else None)
        commit_answer(study, case, BEN, Findings(category="4A"), make_box(x0=28))
    rows = get_rows(study)
    assert (rows["Ann"]["total"], rows["Ann"]["outline_n"], rows["Ann"]["cancers_missed"]) == (
        25,
        4,
        3,
    )
    assert rows["Ben"]["total"] > rows["Ann"]["total"]


def test_lateness_and_readings_after_the_release(study):
    grading = Grading({"category": 1, "on_time": 1}, deadline=datetime.now(UTC) - timedelta(days=2))
    save_grading(study, grading)
    assert load_grading(study) == grading
    for case in study.cases:
        commit_answer(study, case, ANN)
    release_answers(study)
    commit_answer(study, study.cases[0], BEN)
    rows = get_rows(study)
    assert (rows["Ann"]["total"], rows["Ann"]["days_late"]) == (50, 2)
    assert (rows["Ben"]["total"], rows["Ben"]["cases_after_release"]) == (0, 1)


def test_sheet_leads_with_a_missed_cancer_and_names_nobody_else(study, tmp_path):
    for index, case in enumerate(study.cases):
        commit_answer(study, case, ANN, replace(KEY, category="2" if index == 2 else "4C"))
        commit_answer(study, case, BEN)
    save_comment(study, ANN, 1, study.cases[2].id, "Look at the $margin$. " * 400 + "The end.")
    with pytest.raises(InputError, match="Release"):
        write_feedback_sheets(compute_gradebook(study), tmp_path / "sheets")
    release_answers(study)
    ann_text, ben_text = (
        " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader(path).pages).split())
        for path in write_feedback_sheets(compute_gradebook(study), tmp_path / "sheets")
    )
    assert ann_text.index("You called a cancer BI-RADS 2") < ann_text.index("Overlap")
    assert "The end." in ann_text
    assert "Ben" not in ann_text and "Ann" not in ben_text and "$margin$" not in ben_text


def test_class_outlines_arrive_only_with_the_release_and_without_names(study, tmp_path):
    case = study.cases[0]
    commit_answer(study, case, ANN, replace(KEY, note="Ann’s note"))
    commit_answer(study, case, BEN, outline=make_box(x0=25, label="Ben’s label"))
    write_handout(study, tmp_path / "handout")
    assert load_class_outlines(import_archive(tmp_path / "handout"), case) == []
    release_answers(study)
    write_answers(study, tmp_path / "answers")
    with zipfile.ZipFile(tmp_path / "answers") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert not any(text in content for text in ("Ann", "Ben", ANN.id, BEN.id))

    copy = import_archive(tmp_path / "answers")
    image, class_outlines = copy.open_case_image(case), load_class_outlines(copy, case)
    comparison = compare_with_class(image, make_box(), [make_box()], class_outlines)
    assert [outline.area for outline in comparison.others] == [300]
    assert ("Depth to width", "1.00", "1.17 (1.00 to 1.33, n=2)") in comparison.rows


def test_comments_follow_a_merge_and_its_reversal(study):
    first, second = (case.id for case in study.cases[:2])
    save_comment(study, ANN, 1, first, "Too wide.")
    save_comment(study, BEN, 1, first, "Mind the shadow.")
    save_comment(study, BEN, 1, second, "Good.")
    merge_readers(study, BEN, ANN)
    assert load_comments(study, ANN, 1) == {first: "Too wide.\nMind the shadow.", second: "Good."}
    save_comment(study, ANN, 1, first, "Both.")
    assert load_comments(study, ANN, 1) == {first: "Both.", second: "Good."}
    unmerge_reader(study, BEN)
    assert load_comments(study, BEN, 1) == {second: "Good."}


def test_pseudonym_does_not_depend_on_row_order():
    ann, nobody, ben = get_pseudonyms([ANN, None, BEN])
    assert get_pseudonyms([BEN, ANN]) == [ben, ann]
    assert nobody == "Student 3"
