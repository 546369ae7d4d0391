from dataclasses import replace

import pytest

import lobula
from lobula.agreement import scoring
from lobula.agreement.references import adopt_reference
from lobula.agreement.results import compare, compare_outlines
from lobula.agreement.sources.study_panel import build_study_panel
from lobula.agreement.sources.synthetic import open_synthetic_study
from lobula.annotations.readings import Delineation, Findings, Reader, Reading
from lobula.utils.progress import Cancelled
from lobula.utils.user_directories import get_cache_directory
from tests.agreement.panels import STUDENTS, create_small_study
from tests.agreement.shapes import make_box

LATE_READER = Reader(initials="Late")


@pytest.fixture
def study(tmp_path):
    return create_small_study(tmp_path / "study")


def make_late_reading(study, **fields):
    return Reading(
        study.cases[0].id,
        LATE_READER,
        lesions=(Delineation(make_box(220, 120, 340, 250), **fields),),
    )


def test_draft_counts_only_after_commit_with_warm_cache(study):
    draft = study.save_reading(make_late_reading(study))
    assert compare_outlines(study)["coverage"]["Late"]["unread"] == 2
    study.save_reading(draft.commit())
    assert len(compare_outlines(study.directory)["pairs"]) == 6 + 3


def test_unblinded_study_uses_drafts_and_reader_scale(tmp_path):
    study = create_small_study(tmp_path / "study", "open")
    study.save_reading(replace(make_late_reading(study), mm_per_pixel=(0.2, 0.2)))
    agreement = compare_outlines(study)
    assert (len(agreement["pairs"]), agreement.panel.cases[0].mm_per_pixel) == (9, (0.2, 0.2))
    assert "not blinded" in agreement.methods


def test_scores_match_analyze_and_are_cached(study, monkeypatch):
    first = compare(study)
    outline = study.load_reading(study.cases[0], STUDENTS[0]).lesions[0].outline
    expected = lobula.analyze(study.open_case_image(study.cases[0]), outline)
    row = next(row for row in first["readings"] if row["reader"] == STUDENTS[0].name)
    assert row["malignancy_probability"] == pytest.approx(expected.malignancy.probability)
    assert row["ens"] == pytest.approx(expected.features["ens"])
    monkeypatch.setattr(scoring, "measure", None)
    assert compare(study)["readings"].rows == first["readings"].rows


def test_corrupt_cache_does_not_change_results(study):
    expected = compare_outlines(study)["pairs"].rows
    (get_cache_directory() / "agreement.sqlite").write_bytes(b"rubbish" * 999)
    assert compare_outlines(study)["pairs"].rows == expected


def test_corrupt_reading_is_reported_on_every_run(study):
    next(study.directory.glob("readings/*/1/*.json")).write_text("{")
    for _ in range(2):
        agreement = compare_outlines(study.directory)
        assert "damaged" in agreement.panel.problems[0]
        assert len(agreement["pairs"]) == 4


def test_missing_image_omits_probability_without_caching_failure(study):
    image = study.directory / study.cases[0].name
    moved_path = image.rename(image.with_name("away"))
    row = compare(study)["readings"].rows[0]
    assert (row["malignancy_probability"], row["declined"]) == (None, "The image cannot be opened.")
    assert row["enc"] > 1
    moved_path.rename(image)
    assert compare(study)["readings"].rows[0]["malignancy_probability"] is not None


def test_only_masses_are_scored(study):
    study.save_reading(make_late_reading(study, findings=Findings(kind="calcifications")).commit())
    row = next(row for row in compare(study)["readings"] if row["reader"] == "Late")
    assert row["declined"] == "Only masses are scored."


def test_panel_uses_case_codes_when_names_are_hidden(study):
    assert sorted(case.name for case in build_study_panel(study, names=False).cases) == [
        "A001",
        "A002",
    ]


def test_adopting_consensus_changes_only_reference_outline(study):
    lesion = compare_outlines(study).lesions[0]
    votes = lesion.build_votes()
    adopt_reference(
        study, lesion, consensus := votes.trace_smooth_outline(votes.majority), "majority"
    )
    reference = study.load_reference(study.cases[0])
    (reference_lesion,) = reference.lesions
    assert (reference.malignant, reference_lesion.findings.shape) == (True, "irregular")
    assert reference_lesion.outline.area == pytest.approx(consensus.area)
    assert consensus.area == pytest.approx(votes.majority.sum() * votes.cell_size**2, rel=0.01)
    assert any(
        "own outlines" in note for note in compare_outlines(study)["outlines_reference"].notes
    )


def test_synthetic_study_is_labelled_and_includes_missing_responses(tmp_path):
    def cancel(completed, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        open_synthetic_study(tmp_path / "study", cancel)
    assert not list(tmp_path.iterdir())
    study = open_synthetic_study(tmp_path / "study")
    agreement = compare_outlines(study)
    assert open_synthetic_study(study.directory).id == study.id
    assert agreement.methods.startswith(
        "Illustration only: synthetic images and simulated readers."
    )
    assert "1 “no lesion” and 1 “cannot assess”; 1 missing" in agreement.summary
    assert all(agreement[name].rows for name in ("outlines_within", "kappa", "diagnosis_category"))
    assert agreement["readers"]["Simulated (generous)"]["area_percent"].interval[0] > 0
    assert study.open_case_image(study.cases[0]).synthetic
