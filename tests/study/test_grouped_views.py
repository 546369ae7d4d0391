"""A blinded study that presents several views of a lesion as one case."""

import json
import zipfile

import pytest

from lobula.annotations.readings import Findings
from lobula.datasets.studies import load_study_dataset
from lobula.errors import InputError
from lobula.lesions.editing import apply_edits, set_findings
from lobula.study import blinding
from lobula.study.cases import Settings
from lobula.study.collecting import collect
from lobula.study.creating import create_study
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_handout
from lobula.study.lesions import load_lesions
from lobula.study.sources import open_source
from tests.study.factories import (
    ANN,
    commit_reading,
    make_outlined_reading,
    make_speckle,
    save_image,
    save_manifest,
)

ROWS = [
    ("MRN-1", "2026-09-14", "RAD"),
    ("MRN-1", "2026-09-14", "Kowalska"),
    ("MRN-1", "2026-03-14", "radial"),
    ("MRN-2", "2026-09-14", "radial"),
    ("MRN-2", "2026-09-14", "antiradial"),
]


def make_grouped_study(directory, **options):
    rows = []
    for index, (patient, date, view) in enumerate(ROWS):
        save_image(directory / f"{index}.png", make_speckle(index))
        cells = {"patient": patient, "lesion": 1, "exam_date": date, "view": view}
        rows.append({"image": f"{index}.png", "mm_per_pixel": 0.1, **cells})
    source = open_source(save_manifest(directory / "cases.csv", rows))
    settings = Settings("Views", "practice")
    return create_study(directory / "study", source, settings, group_views=True, **options).study


def test_views_of_one_date_share_a_number_and_are_adjacent(tmp_path):
    study = make_grouped_study(tmp_path)
    codes = blinding.get_case_codes(study)
    first, second, prior, third, fourth = (codes[case.id] for case in study.cases)
    assert (first[:4], third[:4]) == (second[:4], fourth[:4])
    assert ({first[4:], second[4:]}, len(prior)) == ({"a", "b"}, 4)
    assert {first[:4], prior, third[:4]} == {"A001", "A002", "A003"}
    order = [codes[case.id] for case in blinding.get_reading_order(study, ANN)]
    assert order.index(f"{first[:4]}b") == order.index(f"{first[:4]}a") + 1


@pytest.mark.parametrize("seed", range(3))
def test_sample_keeps_whole_groups(tmp_path, seed):
    names = {case.name[0] for case in make_grouped_study(tmp_path, sample=1, seed=seed).cases}
    assert names in ({"0", "1"}, {"2"}, {"3", "4"})


def test_feedback_waits_for_every_view(tmp_path):
    study = make_grouped_study(tmp_path)
    first, second = study.cases[:2]
    drafts = [make_outlined_reading(study, first, ANN), study.load_reading(second, ANN)]
    with pytest.raises(InputError, match="every view"):
        blinding.commit_group(drafts)
    reading = commit_reading(study, first, ANN)
    assert not blinding.get_permissions(study, reading).reference
    commit_reading(study, second, ANN)
    assert blinding.get_permissions(study, reading).reference


def test_handout_keeps_groups_without_patient_date_or_free_text(tmp_path):
    study = make_grouped_study(tmp_path)
    write_handout(study, tmp_path / "handout")
    text = zipfile.ZipFile(tmp_path / "handout").read("handout.json").decode()
    assert not any(secret in text for secret in ("MRN", "2026-", "Kowalska"))
    assert json.loads(text)["version"] == 2
    copy = import_archive(tmp_path / "handout")
    assert blinding.get_case_codes(copy) == blinding.get_case_codes(study)
    cases = blinding.get_group_cases(copy, copy.get_case(study.cases[0].id))
    drafts = [make_outlined_reading(copy, case, ANN) for case in cases]
    (lesion,), _ = load_lesions(copy, drafts, lambda case: copy.load_reading(case, ANN))
    edited = apply_edits(set_findings(lesion, Findings(category="4A")), drafts)
    for reading in blinding.commit_group(edited):
        copy.save_reading(reading)
    write_submission(copy, ANN, tmp_path / "submission")
    collect(study, [tmp_path / "submission"])
    rows = load_study_dataset(study).rows
    assert ([row.category for row in rows], len({row.lesion for row in rows})) == (["4A"] * 2, 1)
