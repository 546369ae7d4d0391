import pytest

from lobula import InputError
from lobula.agreement.panel import Exclusion, Mark, Panel, PanelCase, Response
from lobula.agreement.results import compare_outlines
from lobula.agreement.selection import apply_exclusions, hide_reader_names
from lobula.study.analysis_log import load_decisions, record_decision
from tests.agreement.panels import SQUARE, STUDENTS, create_small_study, make_panel_case
from tests.agreement.shapes import make_box


def make_panel(readers="ABCD", case_indices=range(8)):
    cases = [
        PanelCase(
            f"scans/{index}.png",
            [
                Response(
                    reader,
                    [Mark(make_box(0, 0, 30 * (index + 1) + 3 * "ABCD".index(reader), 20))],
                    attributes={"experience": "junior" if reader < "D" else "Senior"},
                )
                for reader in readers
            ],
            mm_per_pixel=(0.1, 0.1),
            malignant=index > 4,
            attributes={
                "site": "XY"[index % 2],
                "name": f"Patient {index}",
                "age": str(40 + index),
            },
        )
        for index in case_indices
    ]
    return Panel("Test", cases)


@pytest.mark.parametrize(
    ("factor", "level", "panel"),
    [
        ("pathology", "Malignant", make_panel(case_indices=range(5, 8))),
        ("site", "y", make_panel(case_indices=range(1, 8, 2))),
        ("age", "up to 43.5", make_panel(case_indices=range(4))),
        ("size", "over 20 mm", make_panel(case_indices=range(6, 8))),
        ("Experience", "junior", make_panel("ABC")),
    ],
)
def test_subgroup_equals_analysis_of_only_its_data(factor, level, panel):
    subgroup = compare_outlines(make_panel()).select_subgroup(factor, level)
    assert str(subgroup["outlines"]) == str(compare_outlines(panel)["outlines"])


def test_identifying_column_forms_no_subgroups():
    agreement = compare_outlines(make_panel())
    assert "Patient" not in str(agreement["subgroups"])
    assert "“name” has too many" in str(agreement["subgroups"])
    with pytest.raises(InputError, match="site=X, site=Y"):
        agreement.select_subgroup("site", "Z")


def test_exclusions_are_recorded_and_keep_case_codes():
    exclusions = [Exclusion("reader", "d", "trainee"), Exclusion("case", "0.png", "blurred")]
    agreement = compare_outlines(apply_exclusions(make_panel(), exclusions))
    expected = compare_outlines(make_panel("ABC", range(1, 8)))
    assert str(agreement["outlines"]) == str(expected["outlines"])
    assert agreement["lesions"].rows[0]["case"] == "002"
    assert "A reader was excluded (8 readings): trainee." in agreement.methods
    assert agreement["exclusions"]["001"]["reason"] == "blurred"
    with pytest.raises(InputError, match="no reader 'E'"):
        apply_exclusions(make_panel(), [Exclusion("reader", "E", "absent")])


def test_study_keeps_record_of_reversed_exclusion(tmp_path):
    study = create_small_study(tmp_path / "study")
    record_decision(study, "exclude", STUDENTS[0], "did not train")
    record_decision(study, "exclude", study.cases[0], "no consent")
    panel = compare_outlines(study.directory).panel
    assert (len(panel.readers), len(panel.cases), len(panel.exclusions)) == (2, 1, 2)
    record_decision(study, "include", STUDENTS[0])
    record_decision(study, "experience", STUDENTS[0], "resident")
    assert "resident (n = 1)" in compare_outlines(study.directory).methods
    assert [decision.text for decision in load_decisions(study)][:2] == [
        "did not train",
        "no consent",
    ]
    with pytest.raises(InputError, match="needs a reason"):
        record_decision(study, "exclude", STUDENTS[1], " ")


def test_hidden_names_cover_exclusions_and_problems():
    case = make_panel_case("a", Ann=SQUARE, Bob=SQUARE, Cy=SQUARE)
    panel = Panel("Test", [case], problems=["Bob’s file is damaged."])
    hidden = hide_reader_names(apply_exclusions(panel, [Exclusion("reader", "Cy", "late")]))
    names = {*hidden.readers, hidden.exclusions[0].name}
    assert names == {"Reader 1", "Reader 2", "Reader 3"}
    assert "Bob" not in hidden.problems[0]


def test_skipped_cases_are_counted_beside_reader_means():
    cases = [
        make_panel_case(n, [Mark(SQUARE)], A=SQUARE, B=SQUARE if n == "a" else None) for n in "abc"
    ]
    row = compare_outlines(Panel("Test", cases))["readers"]["B"]
    assert (row["missed"], row["not_assessed"], row["reference_n"]) == (0, 2, 1)
