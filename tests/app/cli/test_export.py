import pypdf
import pytest

from lobula_app.main import main
from tests.export.factories import make_manifest, make_study, read_csv


@pytest.fixture
def run_export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["export", *arguments]), *capsys.readouterr())


def test_dicom_export_warns_of_identifiers_and_pdf_omits_them(run_export, tmp_path):
    make_study(tmp_path)
    exit_code, stdout, stderr = run_export("study", "--out", "out", "--format", "sr,seg", "PDF")
    assert (exit_code, stdout.strip()) == (0, "Exported 1 lesion in 3 files: out")
    assert "patient's name" in stderr
    report = pypdf.PdfReader(tmp_path / "out/pdf/A001_=1+1.pdf")
    text = report.pages[0].extract_text() + str(report.metadata)
    assert "Case A001" in text
    assert "Example" not in text
    assert "ID4711" not in text


def test_single_table_export_reports_invalid_row(run_export, tmp_path):
    make_manifest(tmp_path, "gone.png,masks/oval.png")
    exit_code, _, stderr = run_export("list.csv", "--out", "all.csv")
    assert (exit_code, [bool(row["error"]) for row in read_csv(tmp_path / "all.csv")]) == (
        1,
        [0, 0, 1],
    )
    assert "gone.png: there is no such file" in stderr
    assert "--replace" in run_export("list.csv", "--out", "all.csv")[2]


@pytest.mark.parametrize(
    ("name", "expected_message"), [("stl", "Choose from: csv"), ("seg", "none of the images")]
)
def test_unsupported_format_is_rejected(run_export, tmp_path, name, expected_message):
    make_manifest(tmp_path)
    exit_code, _, stderr = run_export("list.csv", "--out", "out", "--format", name)
    assert exit_code == 1
    assert expected_message in stderr
    assert not (tmp_path / "out").exists()
