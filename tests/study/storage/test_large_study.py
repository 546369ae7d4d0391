"""Adding cases to a large study, which does not rewrite study.json each time."""

import json

import pytest

from lobula.annotations.ids import derive_id
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.study.cases import Settings
from lobula.study.study import Study
from tests.study.factories import ANN, make_box, make_outlined_reading, make_speckle


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study", Settings(), [Case(derive_id(n)) for n in range(100)])


def add_case(study, seed):
    case = study.get_or_create_case(Image.from_array(make_speckle(seed, (4, 4))))
    study.save_reading(make_outlined_reading(study, case, ANN))
    return case


def read_study_file(study):
    return json.loads((study.directory / "study.json").read_bytes())


def test_added_cases_keep_their_order_with_few_rewrites(study):
    case_counts, expected = set(), study.cases
    for seed in range(40):
        expected.append(add_case(study, seed))
        assert Study(study.directory).cases == expected
        assert study.find_cases(expected[-1].fingerprints[0]) == [expected[-1]]
        case_counts.add(len(read_study_file(study)["cases"]))
    assert len(case_counts) == 2
    assert read_study_file(study)["version"] == 2  # Version 1 would not see the newest cases.
    study.update_settings(lambda settings: settings)
    assert (len(read_study_file(study)["cases"]), read_study_file(study)["version"]) == (140, 1)
    assert not any((study.directory / "cases").iterdir())


def test_two_windows_see_each_others_cases(study):
    other = Study(study.directory)
    expected = [add_case(study if seed % 4 else other, seed) for seed in range(12)]
    assert len(other.load_readings()) == 12
    assert other.cases[100:] == Study(study.directory).cases[100:] == expected


def test_damaged_case_file_is_reported_and_kept(study):
    for seed in range(2):
        add_case(study, seed)
    (path,) = (study.directory / "cases").iterdir()
    path.write_text("{")
    reopened = Study(study.directory)
    reopened.update_settings(lambda settings: settings)
    assert (path.name in reopened.problems[0], path.read_text()) == (True, "{")


def test_cached_listing_follows_saves_by_either_window(study):
    case = study.cases[0]
    reading = study.save_reading(make_outlined_reading(study, case, ANN))
    for number in range(300):
        study.store.get_path(reading.key, f"{number}.txt").touch()
    windows = [study, Study(study.directory)]
    for step in range(8):
        window, expected = windows[step // 2 % 2], make_box(x0=step)
        window.save_reading(make_outlined_reading(window, case, ANN, expected))
        assert [item.load_reading(case, ANN).lesions[0].outline for item in windows] == [
            expected
        ] * 2
    assert not study.find_conflicts()
