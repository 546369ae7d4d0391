import pickle
from dataclasses import replace

import pytest

from lobula import InputError
from lobula.annotations.readings import Delineation, Findings
from lobula.datasets.loading import load_dataset
from lobula.study.cases import Reference
from tests.export.factories import READER, get_example, make_ellipse, make_study


def test_pathology_applies_only_to_outlines_of_reference_mass(tmp_path):
    study = make_study(tmp_path)
    (case,) = study.cases
    study.set_reference(case, Reference((Delineation(get_example().outline),), malignant=True))
    reading = study.load_reading(case, READER).with_lesion(
        Delineation(make_ellipse(60, 60, 30, 20))
    )
    node = Delineation(make_ellipse(480, 60, 30, 20), findings=Findings(kind="lymph node"))
    study.save_reading(replace(reading.with_lesion(node), mm_per_pixel=(0.2, 0.2)))

    rows = pickle.loads(pickle.dumps(load_dataset(study.directory).rows))
    assert [(row.reader, row.malignant) for row in rows] == [
        ("", True),
        ("=1+1", True),
        ("=1+1", None),
    ]
    assert [row.load()[0].mm_per_pixel[0] for row in rows] == pytest.approx([0.07, 0.2, 0.2])
    assert rows[1].load()[1] == [get_example().outline]
    assert len({row.patient for row in rows}) == 1
    assert len(load_dataset(study.directory, masses_only=False).rows) == 4


def test_blinded_study_lists_committed_readings_by_code(tmp_path):
    study = make_study(tmp_path, "exercise")
    assert load_dataset(study.directory).rows == []
    study.save_reading(study.load_reading(study.cases[0], READER).commit())
    assert [row.name for row in load_dataset(study.directory).rows] == ["A001"]
    study.update_settings(lambda settings: replace(settings, is_handout=True))
    with pytest.raises(InputError, match="still blinded"):
        load_dataset(study.directory)
