from datetime import date

import pytest

from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.hanging_protocol import get_related_entries, plan_hanging


def make_entries(names, modality):
    """Return entries for names such as "left CC 2026": side, view (or "-") and year."""
    entries = []
    for index, name in enumerate(names):
        side, view, year = name.split()[:3]
        entry = CaseEntry(name, name, index=index, patient_key="P", examination_key=year)
        entry.side, entry.view, entry.modality = side, view.strip("-"), modality
        entry.exam_date = date(int(year), 1, 1)
        entries.append(entry)
    return entries


def plan_names(entries, index, layout):
    related = get_related_entries(entries[index], entries, layout)
    return [entry and entry.name for entry in plan_hanging(entries[index], related, layout)]


SCREENING = ["left MLO 2026", "right MLO 2026", "left CC 2026", "right CC 2026"]


@pytest.mark.parametrize(
    ("names", "index", "layout", "expected_indices"),
    [
        (SCREENING, 0, 0, [2, 0]),
        (SCREENING, 0, 1, [0]),
        (SCREENING, 0, 4, [3, 2, 1, 0]),
        ([*SCREENING, "left MLO 2025", "left CC 2025"], 0, 4, [2, 0, 5, 4]),
        (["left CC 2026", "right CC 2025", "left CC 2025", "left CC 2024"], 0, 0, [0, 2]),
    ],
)
def test_mammograms_hang_by_side_view_and_date(names, index, layout, expected_indices):
    entries = make_entries(names, "mammography")
    assert plan_names(entries, index, layout) == [names[i] for i in expected_indices]


def test_ultrasound_planes_pair_in_order_of_acquisition():
    names = [f"left {view} 2026 {lesion}" for lesion in "ab" for view in ("RAD", "ARAD")]
    entries = make_entries(names, "ultrasound")
    assert [plan_names(entries, index, 0) for index in range(4)] == [names[:2]] * 2 + [
        names[2:]
    ] * 2


def test_unlabelled_images_pair_only_if_the_breast_has_two():
    names = ["left - 2026 a", "left - 2026 b", "right - 2026 c", "left - 2026 d"]
    assert plan_names(make_entries(names[:3], "ultrasound"), 1, 0) == names[:2]
    assert plan_names(make_entries(names, "ultrasound"), 1, 0) == [names[1]]


def test_pictures_hang_alone_or_in_pages():
    entries = [CaseEntry(name, name, index=index) for index, name in enumerate("abc")]
    assert plan_names(entries, 1, 0) == ["b"]
    assert [plan_names(entries, index, 2) for index in (1, 2)] == [["a", "b"], ["c", None]]
