import json
from dataclasses import replace

import pytest

from lobula import InputError
from lobula.agreement.results import compare_outlines
from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Delineation, Findings, Reader, Reading, SecondDecision
from lobula.io.cases import Case
from lobula.study.aided import is_reading_aided
from lobula.study.blinding import commit_case, get_permissions
from lobula.study.cases import Settings
from lobula.study.collecting import collect
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.handing_out import write_handout
from tests.agreement.panels import SQUARE, create_small_study

READER = Reader(derive_id("aided"), "AB")
LESION = Delineation(SQUARE, findings=Findings(category="3"))


def test_crossover_aids_each_case_in_exactly_one_of_two_rounds():
    settings = Settings("", "research", aid="crossover")
    cases = [Case(derive_id(index), ("",)) for index in range(200)]
    first, second = (
        [is_reading_aided(settings, case, Reading(case.id, READER, round)) for case in cases]
        for round in (1, 2)
    )
    assert first == [not is_aided for is_aided in second]
    assert 80 < sum(first) < 120


def test_aid_needs_blinded_mode():
    with pytest.raises(InputError, match="needs a blinded mode"):
        Settings(aid="sequential")


def test_second_decision_travels_from_handout_to_mrmc_table(tmp_path):
    study = create_small_study(tmp_path / "study", "research", aid="sequential")
    assert json.loads((study.directory / "study.json").read_text())["version"] == 2
    write_handout(study, tmp_path / "class.lobula-study")
    copy = import_archive(tmp_path / "class.lobula-study")
    malignant, benign = (copy.get_case(case.id) for case in study.cases)

    draft = copy.load_reading(malignant, READER).with_lesion(LESION)
    assert not get_permissions(copy, draft).model
    copy.save_reading(*commit_case(copy, [draft], unblinded=False))
    locked = copy.load_reading(malignant, READER)
    permissions = get_permissions(copy, locked)
    assert (permissions.edit, permissions.model, permissions.reference) == (False, True, False)
    with pytest.raises(InputError, match="cannot be changed"):
        locked.with_lesion(replace(LESION, findings=Findings(category="5")))
    copy.save_reading(locked.decide_again(SecondDecision("4C")))
    normal = copy.load_reading(benign, READER).with_answer("no lesion")
    copy.save_reading(*commit_case(copy, [normal], unblinded=False))

    write_submission(copy, READER, tmp_path / "ab.lobula-readings")
    collect(study, [tmp_path / "ab.lobula-readings"])
    agreement = compare_outlines(study)
    row = agreement["mrmc_decisions"]["AB"]
    assert (row["pairs"], row["better"], row["worse"]) == (2, 1, 0)
    assert "locked an unaided reading" in agreement.methods
    assert "each other, the model" not in agreement.methods
