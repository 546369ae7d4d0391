import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lobula.training.evaluation.folds import (
    assign_patient_folds,
    sample_patients,
    validate_dataset_folds,
)

CASES = st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1, max_size=80)


@given(CASES, st.sampled_from([None, 2, 5]), st.integers(0, 9))
def test_patient_has_one_fold_regardless_of_case_order(cases, fold_count, seed):
    patients, labels = np.array(cases).T
    folds = assign_patient_folds(patients, labels, fold_count, seed)
    assert len(set(zip(patients, folds, strict=True))) == len(set(patients))
    assert set(folds) == set(range(min(fold_count or 99, len(set(patients)))))
    assert (
        assign_patient_folds(patients[::-1], labels[::-1], fold_count, seed) == folds[::-1]
    ).all()


def test_folds_stratify_rare_class():
    labels = np.arange(100) < 10
    assert np.bincount(assign_patient_folds(np.arange(100), labels, 5)[labels]).tolist() == [2] * 5


@given(CASES)
def test_sample_has_one_case_per_patient(cases):
    patients, labels = np.array(cases).T
    selected = sample_patients(patients, labels, {0: 4, 1: 6}, 0)
    assert len(set(patients[selected])) == len(selected)
    assert (np.bincount(labels[selected], minlength=2) <= (4, 6)).all()


def test_dataset_folds_are_accepted_only_if_patient_disjoint():
    labels = [0, 1, 0, 1]
    assert validate_dataset_folds([1, 1, 2, 2], list("abcd"), labels).tolist() == [0, 0, 1, 1]
    assert validate_dataset_folds([1, 1, 2, 2], list("abad"), labels) is None
    assert validate_dataset_folds([1, 1, 2, None], list("abcd"), labels) is None
    assert validate_dataset_folds([1, 2, 1, 2], list("abcd"), labels) is None
