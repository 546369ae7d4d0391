from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lobula.errors import InputError
from lobula.io.manifests.rows import Row
from lobula.training.chen import experiments, tables
from lobula.training.chen.classifiers import GIGER_LDA, PROPOSED, STANDARD_SIZE
from lobula.training.chen.comparators import AUTOCORRELATION_FEATURES
from lobula.training.chen.design import Protocol, design_experiments
from lobula.training.chen.experiments import Trial, run_trials
from lobula.training.chen.lesions import LesionSet, find_common_readers

COLUMNS = (
    *experiments.SINGLE_FEATURES,
    *AUTOCORRELATION_FEATURES,
    *STANDARD_SIZE.features,
    *STANDARD_SIZE.nspd_candidates,
)


def make_lesions(name="A", patient_count=40, signal=0.0, view_count=2, **columns):
    """Return synthetic features, equal across a patient's views; only `ens` carries `signal`."""
    rng = np.random.default_rng(list(name.encode()))
    y_true = (np.arange(patient_count) % 2 == 0).repeat(view_count)
    table = {column: rng.normal(size=patient_count).repeat(view_count) for column in COLUMNS}
    table["ens"] = table["ens"] + signal * y_true
    rows = [
        Row(
            f"{name}{i}",
            Path(f"{name}{i}"),
            None,
            malignant=bool(is_malignant),
            **{key: get_value(i) for key, get_value in columns.items()},
        )
        for i, is_malignant in enumerate(y_true)
    ]
    names = np.array([f"{name}{i // view_count}" for i in range(len(rows))])
    return LesionSet(name, rows, np.array([row.name for row in rows]), names, {"drawn": table})


@pytest.mark.parametrize("protocol", [Protocol(folds=3), Protocol(leave_one_out=True)])
def test_training_folds_exclude_test_patients(protocol, monkeypatch):
    cases, training_values, fit = make_lesions(patient_count=12), [], experiments.fit_classifier

    def record_fit(method, table, y_true, inner, seed):
        training_values.append(set(table["coarseness"]))
        assert len(set(zip(table["coarseness"], inner, strict=True))) == len(training_values[-1])
        return fit(method, table, y_true, inner, seed)

    monkeypatch.setattr(experiments, "fit_classifier", record_fit)
    folds = protocol.split(cases)
    run_trials([Trial(GIGER_LDA, cases, folds)], protocol, jobs=1)
    all_values = cases.boundaries["drawn"]["coarseness"]
    assert len(training_values) == (protocol.folds or 12)
    assert training_values == [
        set(all_values) - set(all_values[folds == fold]) for fold in range(len(training_values))
    ]


def test_selection_on_noise_gives_chance_auc():
    cases, protocol = make_lesions(patient_count=150), Protocol()
    (outcome,) = run_trials([Trial(PROPOSED, cases, protocol.split(cases))], protocol, 1).values()
    assert outcome.estimate_auc().value < 0.5 + 2 * outcome.estimate_auc().standard_error


def test_all_five_experiments_run_on_two_sets():
    protocol = Protocol(folds=2)
    design = design_experiments(make_lesions(signal=5), make_lesions("B", 30, signal=-5), protocol)
    results = experiments.run_experiments(design, protocol, jobs=1)
    aucs = {record["run"]: record["a_z"] for record in tables.tabulate_performance(results)}

    assert min(aucs["C160"], aucs["second set"]) > 0.95
    # The two sets have opposite signals, so an AUC this low shows that the test set was unseen.
    assert max(aucs["C271f"], aucs["C271r"]) < 0.05
    assert [len(results.runs[run].lesions.rows) for run in ("C271f", "C271r", "C271LC")] == [
        60,
        80,
        140,
    ]
    tests = {record["test"]: record for record in tables.tabulate_hypothesis_tests(results)}
    assert len(tests) == 11
    assert tests["T6"]["delong_p"] < 0.001
    selection_rates = {
        x["feature"]: x["share"] for x in tables.tabulate_selections(results) if x["run"] == "C160"
    }
    assert selection_rates["ens"] == 1
    single_feature_aucs = {
        x["feature"]: x["a_z"]
        for x in tables.tabulate_single_features(results)
        if x["lesions"] == "A"
    }
    assert max(single_feature_aucs, key=single_feature_aucs.get) == "ens"


def test_changed_setting_uses_original_classifier():
    cases, protocol = make_lesions(signal=6), Protocol(folds=2)
    drawn = cases.boundaries["drawn"]
    cases = replace(cases, settings={"same": drawn, "shifted": drawn | {"ens": drawn["ens"] - 20}})
    (outcome,) = run_trials([Trial(PROPOSED, cases, protocol.split(cases))], protocol, 1).values()
    assert (outcome.scores["same"] == outcome.scores["drawn"]).all()
    assert outcome.predictions["drawn"].any()
    assert not outcome.predictions["shifted"].any()


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"split": lambda i: "train" if i < 61 else "test"}, "A (train)"),
        ({"scanner": lambda i: "GE" if i < 61 else f"other {i}"}, "A (GE)"),
        ({}, "A (random 60%)"),
    ],
)
def test_single_dataset_is_split_by_patient(columns, name):
    undivided = make_lesions(patient_count=60, **columns)
    design = design_experiments(undivided, None, Protocol())
    first, second = design.sets
    assert (design.main, design.pooled, first.name) == (undivided, undivided, name)
    assert set(first.patients).isdisjoint(second.patients)
    assert len(first.rows) + len(second.rows) == 120


def test_published_protocol_samples_published_set_sizes():
    protocol = Protocol(leave_one_out=True, sample=True)
    design = design_experiments(make_lesions(patient_count=200), make_lesions("B", 200), protocol)
    assert [np.bincount(lesion_set.y_true).tolist() for lesion_set in design.sets] == [
        [91, 69],
        [40, 71],
    ]
    assert len(set(design.pooled.patients)) == 271


def test_second_set_excludes_patients_of_first():
    first = make_lesions(patient_count=30)
    design = design_experiments(first, make_lesions(patient_count=60), Protocol())
    assert len(design.sets[1].rows) == 60
    with pytest.raises(InputError, match="repeats images"):
        design_experiments(first, first, Protocol())


def test_common_readers_must_share_lesions():
    rows = make_lesions(view_count=1).rows
    both = [replace(row, reader=name) for row in rows for name in "XY"]
    assert find_common_readers([*both, replace(rows[0], reader="Z")]) == ["X", "Y"]
    assert (
        find_common_readers([replace(row, reader="XY"[i // 20]) for i, row in enumerate(rows)])
        == []
    )
