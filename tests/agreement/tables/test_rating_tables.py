import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from lobula.agreement.panel import Mark
from lobula.lexicon import DESCRIPTORS, SHAPES
from tests.agreement.panels import SQUARE, attach_scores, compare_panel_cases, make_panel_case

# Sampat, Bovik and Markey (2005), table 5: kappa 0.28.
PUBLISHED_MATRIX = np.array([[16, 5, 2, 7], [4, 15, 10, 7], [1, 4, 8, 4], [4, 1, 5, 7]])


def compare_ratings(field_name, edition="v2025", **readers):
    rows = zip(*readers.values(), strict=True)
    marks = ([Mark(SQUARE, **{field_name: term}) for term in row] for row in rows)
    cases = [
        make_panel_case(str(n), **dict(zip(readers, row, strict=True)))
        for n, row in enumerate(marks)
    ]
    return compare_panel_cases(*cases, edition=edition)


def test_kappa_matches_published_confusion_matrix():
    first, second = (
        np.repeat(np.take(SHAPES, i.ravel()), PUBLISHED_MATRIX.ravel()) for i in np.indices((4, 4))
    )
    agreement = compare_ratings("shape", A=first, B=second, A2=second)
    for against in ("between", "within"):
        row = agreement["kappa"][f"shape_{against}"]
        assert row["kappa"].value == pytest.approx(0.28, abs=0.005)
        assert row["agreement"].value == pytest.approx(0.46)
        counts = [cell["count"] for cell in agreement["confusion"] if cell["against"] == against]
        assert counts == PUBLISHED_MATRIX.ravel().tolist()
    assert agreement["kappa_pairs"]["A"]["shape"].value == pytest.approx(
        cohen_kappa_score(first, second)
    )
    assert agreement["class_counts"]["A"]["shape_round"] == 30


def test_model_is_excluded_from_inter_reader_kappa():
    shapes = ["oval", "round", "oval", "irregular"]
    agreement = attach_scores(
        compare_ratings("shape", A=shapes, B=shapes), lambda *_: {"shape": "oval"}
    )
    assert agreement["kappa"]["shape_between"]["kappa"].value == 1
    assert agreement["kappa"]["shape_model"]["kappa"].value == pytest.approx(0)


def test_kappa_excludes_ratings_accepted_from_model():
    accepted_mark, independent_mark = (
        Mark(SQUARE, "oval", accepted=("shape",)),
        Mark(SQUARE, "round"),
    )
    table = compare_panel_cases(
        make_panel_case("a", A=accepted_mark, B=accepted_mark),
        make_panel_case("b", A=independent_mark, B=independent_mark),
    )["kappa"]
    assert table["shape_between"]["lesions"] == 1
    assert "same class" in table["shape_between"]["kappa"].why
    assert "Ratings that were accepted from the model are left out: 2." in table.remarks


def test_weighted_kappa_excludes_categories_0_and_6():
    a, b = ["2", "3", "4A", "4C", "5", "3", "0", "6"], ["3", "3", "4B", "5", "4C", "2", "5", "2"]
    table, scale = (
        compare_ratings("category", A=a, B=b)["kappa"],
        ["1", "2", "3", "4A", "4B", "4C", "5"],
    )
    weighted = cohen_kappa_score(a[:6], b[:6], labels=scale, weights="linear")
    assert table["category_weighted_between"]["kappa"].value == pytest.approx(weighted)
    assert table["category_between"]["kappa"].value == pytest.approx(cohen_kappa_score(a, b))


def test_kappa_merges_subterms_into_parent_term():
    assert (
        compare_ratings("category", A=["4", "3"], B=["4B", "3"])["kappa"].rows[0]["kappa"].value
        == 1
    )
    fifth = compare_ratings("shape", "fifth", A=["lobulated", "round"], B=["oval", "round"])
    assert fifth["kappa"].rows[0]["kappa"].value == 1


def test_margin_is_compared_term_by_term():
    first = [
        "circumscribed",
        "angular spiculated",
        "angular",
        "indistinct",
        "spiculated",
        "angular",
    ]
    second = ["circumscribed", "spiculated", "angular", "circumscribed", "angular", None]
    cases = [
        make_panel_case(
            str(index),
            A=Mark(SQUARE, descriptors={"margin": a.split(), "orientation": "parallel"}),
            B=Mark(SQUARE, descriptors={"margin": b or "not circumscribed"}),
        )
        for index, (a, b) in enumerate(zip(first, second, strict=True))
    ]
    agreement = attach_scores(
        compare_panel_cases(*cases),
        lambda *_: {
            "descriptors": {"margin": "circumscribed"},
            "descriptors_trained_on_image": True,
        },
    )
    rows = {row["comparison"]: row for row in agreement["kappa"]}
    expected = cohen_kappa_score([0, 1, 1, 0, 0], [0, 0, 1, 0, 1])
    assert rows["margin_angular_between"]["kappa"].value == pytest.approx(expected)
    # "Not circumscribed" alone says nothing of the finer terms, for a reader or for the model.
    assert rows["margin_angular_between"]["agreement"].counts == (3, 5)
    assert rows["margin_circumscribed_between"]["agreement"].counts == (5, 6)
    assert [key for key in rows if key.endswith("_model")] == ["margin_circumscribed_model"]
    assert rows["margin_circumscribed_model"]["training_lesions"] == 6
    assert "trained on" in " ".join(agreement["kappa"].remarks)
    assert agreement["kappa_pairs"]["A"]["margin_angular"].value == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name in DESCRIPTORS if name != "shape"])
def test_every_descriptor_has_kappa_within_readers_and_against_reference(name):
    terms = DESCRIPTORS[name].get_offered_terms(
        None, "v2025", (DESCRIPTORS[name].kinds or ["mass"])[0]
    )
    marks = [Mark(SQUARE, descriptors={name: term}) for term in (terms[0], terms[-1])]
    cases = [make_panel_case("a", [mark], A=mark, B=mark, A2=mark) for mark in marks]
    rows = compare_panel_cases(*cases)["kappa"].rows
    assert {row["comparison"].rpartition("_")[2] for row in rows} == {
        "between",
        "within",
        "reference",
    }
    assert {(row["kappa"].value, row["ac1"].value) for row in rows} == {(1, 1)}
