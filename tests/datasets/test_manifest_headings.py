"""Alternative headings, implausible scales and sparse workbooks as manifests."""

import tracemalloc

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from lobula.io.manifests.parser import load_manifest


def load_rows(tmp_path, text):
    (tmp_path / "cases.csv").write_text(text)
    return load_manifest(tmp_path / "cases.csv").rows


@pytest.mark.parametrize(
    "heading", ["Patient ID", "PatientID", "patient_no.", "Patient #", "Subject", "MRN", "Pt. ID"]
)
def test_patient_heading_synonyms(tmp_path, heading):
    header = f"image,outline,{heading}\n"
    rows = load_rows(tmp_path, f"{header}a.png,m.png,P1\n{header}b.png,n.png,p1\n")
    assert [row.patient for row in rows] == ["P1", "P1"]


@pytest.mark.parametrize("headings", ["Patient ID,patient", "Patient name,Patient ID"])
def test_preferred_patient_heading_is_used_and_the_other_passes_through(tmp_path, headings):
    (row,) = load_rows(tmp_path, f"image,outline,{headings}\na.png,m.png,other,P1\n")
    assert (row.patient, list(row.extra.values())) == ("P1", ["other"])


@pytest.mark.parametrize("cell", ["80", "8", "0.0008"])
def test_implausible_scale_is_a_row_error(tmp_path, cell):
    (row,) = load_rows(tmp_path, f"image,outline,mm/px\na.png,m.png,{cell}\n")
    assert row.mm_per_pixel is None
    assert f"row 2: 'mm_per_pixel' is '{cell}'" in row.file_error


def test_workbook_memory_is_proportional_to_filled_cells(tmp_path):
    workbook = Workbook()
    sheet = workbook.active
    for cells in (["image", "outline", "patient"], ["a.png", "m.png", "P1"], ["b.png", "n.png"]):
        sheet.append(cells)
    sheet["XFD1"].font = sheet["A5000"].font = Font(bold=True)
    sheet.merged_cells.add("C2:C1048576")
    workbook.save(tmp_path / "cases.xlsx")
    tracemalloc.start()
    rows = load_manifest(tmp_path / "cases.xlsx").rows
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(row.name, row.patient) for row in rows] == [("a.png", "P1"), ("b.png", "P1")]
    assert peak_bytes < 20_000_000
