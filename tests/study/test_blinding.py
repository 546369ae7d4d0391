from dataclasses import asdict

import pytest

from lobula.errors import InputError
from lobula.io.image import Image
from lobula.study import blinding
from lobula.study.cases import Settings
from lobula.study.organising import release_answers, set_closed, start_next_round
from lobula.study.study import Study
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_outlined_reading,
    make_speckle,
    make_study,
)


def get_granted_permissions(study, case, reader=ANN):
    permissions = blinding.get_permissions(study, study.load_reading(case, reader))
    return {name for name, granted in asdict(permissions).items() if granted}


@pytest.mark.parametrize("mode", ["practice", "exercise", "research"])
def test_blinding_during_reading_applies_to_organiser(tmp_path, mode):
    study = make_study(tmp_path, mode)
    assert (
        get_granted_permissions(study, study.cases[0])
        == get_granted_permissions(study, study.cases[0], TEACHER)
        == {"edit"}
    )
    assert sorted(blinding.get_case_labels(study).values()) == ["A001", "A002", "A003", "A004"]
    assert not blinding.can_access_whole_study(study, ANN)


def test_practice_mode_reveals_answer_after_commit(tmp_path):
    study = make_study(tmp_path, "practice")
    commit_reading(study, study.cases[0], ANN)
    assert get_granted_permissions(study, study.cases[0]) == {"model", "reference"}
    assert get_granted_permissions(study, study.cases[1]) == {"edit"}


def test_exercise_reveals_answers_on_release_and_blinds_next_round(tmp_path):
    study = make_study(tmp_path, "exercise")
    read_case, unread_case, *_ = study.cases
    commit_reading(study, read_case, ANN)
    assert get_granted_permissions(study, read_case) == set()
    release_answers(study)
    assert get_granted_permissions(study, read_case) == {"model", "reference", "other_readers"}
    assert get_granted_permissions(study, unread_case) == {"edit"}
    assert not blinding.can_access_whole_study(study, ANN)
    start_next_round(study)
    assert get_granted_permissions(study, read_case) == {"edit"}
    assert study.load_reading(read_case, ANN).lesions == ()
    assert study.load_reading(read_case, ANN, round=1).committed


def test_research_mode_reveals_answers_only_when_closed(tmp_path):
    study = make_study(tmp_path, "research")
    for case in study.cases:
        commit_reading(study, case, ANN)
    with pytest.raises(InputError, match="closed"):
        release_answers(study)
    assert get_granted_permissions(study, study.cases[0]) == set()
    assert not blinding.can_access_whole_study(study, ANN)
    set_closed(study, True)
    assert get_granted_permissions(study, study.cases[0], BEN) == {
        "names",
        "model",
        "reference",
        "other_readers",
    }
    assert blinding.can_access_whole_study(study, ANN)


def test_orders_differ_by_reader_and_round_and_codes_by_round(tmp_path):
    study = make_study(tmp_path, count=20)
    orders = [
        tuple(blinding.get_reading_order(study, reader, round))
        for reader, round in ((ANN, 1), (BEN, 1), (ANN, 2))
    ]
    assert len({*orders, tuple(study.cases)}) == 4
    assert all(set(order) == set(study.cases) for order in orders)
    assert tuple(blinding.get_reading_order(Study(study.directory), ANN)) == orders[0]
    first, second = (blinding.get_case_codes(study, round) for round in (1, 2))
    assert {code[0] for code in second.values()} == {"B"}
    assert any(first[case][1:] != second[case][1:] for case in first)


def test_unblinded_case_codes_are_stable_as_cases_are_added(tmp_path):
    study = Study.create(tmp_path / "study", Settings())
    for seed in range(6):
        case = study.get_or_create_case(Image.from_array(make_speckle(seed)))
        study.save_reading(make_outlined_reading(study, case, ANN))
        assert blinding.get_case_codes(study)[case.id] == f"A00{seed + 1}"
