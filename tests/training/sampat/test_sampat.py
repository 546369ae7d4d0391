from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from lobula.datasets.loading import load_dataset
from lobula.io.manifests.rows import Dataset, Row
from lobula.lexicon import SHAPES
from lobula.models.sampat import compute_vote_fractions
from lobula.statistics.kappa import compute_cohen_kappa
from lobula.training.evaluation.cases import Case, CaseSet, measure_cases
from lobula.training.sampat import tables
from lobula.training.sampat.classifiers import (
    LabelledFeatures,
    classify_by_neighbours,
    find_neighbour_classes,
    select_k,
)
from lobula.training.sampat.experiments import (
    VARIANTS,
    find_feasible_tasks,
    label_round_oval_rows,
    measure_mass,
    run_tasks,
)
from lobula.training.sampat.synthetic import write_dataset


def make_cases(seed, patient_count=40, view_count=1):
    labels = np.arange(patient_count) % 2
    features = np.random.default_rng(seed).normal(size=(patient_count, 11)) + 0.5 * labels[:, None]
    return LabelledFeatures(
        *(
            array.repeat(view_count, axis=0)
            for array in (features, labels, np.arange(patient_count))
        ),
        2,
    )


def predict_leave_one_out(cases, k):
    return cross_val_predict(
        KNeighborsClassifier(k),
        cases.features,
        cases.labels,
        cv=LeaveOneOut(),
        method="predict_proba",
    )


def test_k_and_votes_match_scikit_learn_leave_one_out():
    training, test = make_cases(0, 16), make_cases(1, 16)
    correct_counts = {
        k: np.sum(predict_leave_one_out(training, k).argmax(1) == training.labels)
        for k in (7, 5, 3, 1)
    }
    probabilities, k = classify_by_neighbours(training, test)
    assert k == select_k(training) == max(correct_counts, key=correct_counts.get)
    assert probabilities == pytest.approx(predict_leave_one_out(test, k), abs=1e-5)


def test_neighbours_exclude_same_patient():
    assert (
        find_neighbour_classes(make_cases(0, view_count=2), 6)[::2, ::2]
        == find_neighbour_classes(make_cases(0), 3)
    ).all()


def test_vote_fractions_weight_rare_class_more():
    votes = np.array([[0, 0, 0, 0, 1]])
    assert compute_vote_fractions(votes, np.array([9, 9]))[0] == pytest.approx([0.8, 0.2], abs=1e-5)
    assert compute_vote_fractions(votes, np.array([40, 10]))[0] == pytest.approx(
        [0.5, 0.5], abs=1e-5
    )


def test_published_matrices_give_published_metrics():
    matrices = [np.array(matrix) for matrix in tables.PUBLISHED_MATRICES.values()]
    assert [tables.compute_mean_recall(matrix) for matrix in matrices] == pytest.approx(
        [0.78, 0.72, 0.46]
    )
    # The paper prints 0.52 for the first.
    assert [compute_cohen_kappa(matrix) for matrix in matrices] == pytest.approx([0.56, 0.44, 0.28])


@pytest.fixture(scope="module")
def tasks():
    """Run the tasks on synthetic features: only the outline's are informative, and at density 1."""
    rng, cases = np.random.default_rng(0), []
    for number in range(240):
        code, density = number % 4, "1" if number < 180 else "4"
        values = {variant.source: rng.normal(size=11) for variant in VARIANTS}
        values["outline", ""] += 4 * code if density == "1" else 4 * rng.integers(4)
        row = Row(str(number), Path(), None, shape=SHAPES[code], extra={"Density": density})
        cases.append(Case(row, str(number), True, values))
    return run_tasks(CaseSet("synthetic", cases, [], np.arange(240).astype(str)), sample_count=2)


def test_three_tasks_use_fifty_masses_per_class(tasks):
    assert [task.classes for task in tasks] == list(tables.PUBLISHED_MATRICES)
    for task in tasks:
        assert (task.outcomes["as published"].sample_confusions.sum(axis=2) == 25).all()


def test_metrics_and_effects_on_all_masses_match_scikit_learn(tasks):
    task = tasks[-1]
    records = {record["variant"]: record for record in tables.tabulate_all_masses(task)}
    y_pred = task.outcomes["outline"].class_probabilities.argmax(axis=1)
    outline = records["outline"]
    assert outline["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(task.labels, y_pred)
    )
    assert outline["kappa"] == pytest.approx(cohen_kappa_score(task.labels, y_pred))
    assert outline["effect_low"] > 0.3
    assert records["outline, decision tree"]["balanced_accuracy"] > 0.55
    assert records["as published"]["balanced_accuracy"] < 0.35


def test_breakdown_separates_density_levels(tasks):
    records = {
        x["level"]: x for x in tables.tabulate_breakdowns(tasks[-1]) if x["variant"] == "outline"
    }
    assert (records["1"]["masses"], records["4"]["masses"]) == (180, 60)
    assert records["1"]["balanced_accuracy"] > 0.9 > 0.5 > records["4"]["balanced_accuracy"]


def test_votes_have_lower_brier_score_than_labels_on_noise(tasks):
    published = next(tables.tabulate_brier_scores(tasks[-1]))
    assert published["brier_guessing"] == pytest.approx(0.75)
    assert published["brier_votes"] <= published["brier_label_only"]


def test_shape_with_too_few_patients_is_excluded():
    rows = [Row("", Path(), None, shape=shape) for shape in SHAPES for _ in range(10)]
    patients = ["one" if row.shape == "round" else str(i) for i, row in enumerate(rows)]
    assert find_feasible_tasks(rows, patients) == {"all shapes": SHAPES[1:]}


def test_published_variant_classifies_the_synthetic_positive_control(tmp_path):
    write_dataset(tmp_path / "control", masses_per_shape=12)
    dataset = load_dataset(tmp_path / "control")
    rows = [row for row in dataset.rows if row.shape in ("round", "oval")]
    masses = measure_cases(Dataset("control", rows), "shape", measure_mass, jobs=1)
    (task,) = run_tasks(masses, sample_count=1)
    assert tables.compute_mean_recall(tables.compute_full_confusion(task, "as published")) > 0.9


def test_round_oval_class_is_taken_from_the_published_shape_column():
    labels = [("", "round/oval"), ("lobulated", "lobular"), ("", "polygonal")] * 10
    rows = [
        Row("", Path(), None, shape=shape, extra={"shape_as_published": published})
        for shape, published in labels
    ]
    labelled_rows = label_round_oval_rows(Dataset("synthetic", rows)).rows
    tasks = find_feasible_tasks(labelled_rows, [str(index) for index in range(len(rows))])
    assert tasks == {"round-oval or lobulated": ("round/oval", "lobulated")}
