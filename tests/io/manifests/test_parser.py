import openpyxl
import pytest

from lobula import InputError
from lobula.datasets.loading import load_dataset
from lobula.io.tables.table_writer import write_table
from tests.io.factories import make_box_points, make_dicom, make_speckle, save_dicom, save_polygon

CLEAN_MANIFEST = """image,outline,mm_per_pixel,pathology,modality,Site
i/é.png,m/a.png,0.08,malignant,ultrasound,x
"""


def load_manifest_rows(tmp_path, content, **options):
    (tmp_path / "m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(tmp_path / "m.csv", **options).rows


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN_MANIFEST.replace(",", ";").replace("0.08", "0,08").replace("\n", "\r\n"),
        "sep=;\n" + CLEAN_MANIFEST.replace(",", ";"),
        CLEAN_MANIFEST.replace(",", "\t").replace("0.08", "8,00E-02"),
        "Cases of 2024, draft,,,,\n,,,,,\n" + CLEAN_MANIFEST + ",,,,,\n\n",
        CLEAN_MANIFEST.replace("0.08", '"0,08"').replace("/", "\\").replace("malignant", "M"),
        CLEAN_MANIFEST.replace("i/é.png", '"""i/é.png"""'),
        CLEAN_MANIFEST.replace("image,outline,mm_per_pixel", "Image , OUTLINE,mm per pixel"),
        CLEAN_MANIFEST.replace("malignant,ultrasound", " Malignant ,US").replace("0.08", "0.08 mm"),
    ],
)
def test_manifest_locale_variants_parse_identically(tmp_path, text):
    (row,) = load_manifest_rows(tmp_path, text)
    assert [row] == load_manifest_rows(tmp_path, CLEAN_MANIFEST)
    assert (row.image, row.mm_per_pixel, row.malignant) == (tmp_path / "i/é.png", 0.08, True)
    assert (row.modality, row.extra, row.error) == ("ultrasound", {"Site": "x"}, "")


def test_xlsx_and_csv_manifests_parse_identically(tmp_path):
    cells = dict(zip(*(line.split(",") for line in CLEAN_MANIFEST.splitlines()), strict=True))
    write_table(tmp_path / "m.xlsx", [cells | {"mm_per_pixel": 0.08}])
    assert load_dataset(tmp_path / "m.xlsx").rows == load_manifest_rows(tmp_path, CLEAN_MANIFEST)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN_MANIFEST.replace("outline", "mask"), "no column named 'outline'"),
        (CLEAN_MANIFEST.replace("Site", "Image"), "two columns are named 'image'"),
        (CLEAN_MANIFEST.splitlines()[0], "no rows below the header"),
        (CLEAN_MANIFEST.encode("cp1252"), "CSV UTF-8"),
        (
            CLEAN_MANIFEST.replace(",x", ',"x') + CLEAN_MANIFEST.splitlines()[1],
            "quotation mark in row 2",
        ),
        (b"\xd0\xcf\x11\xe0 old", "Save it as .xlsx"),
    ],
)
def test_unreadable_table_error_names_reason(tmp_path, content, message):
    with pytest.raises(InputError, match=f"m.csv: .*{message}"):
        load_manifest_rows(tmp_path, content)


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "message"),
    [
        ("0.08", "0,08", "more cells than the header"),
        ("0.08", "80", "'mm_per_pixel' is '80'"),
        ("malignant", "1", "'pathology' is '1'"),
        ("m/a.png", "", "'outline' is empty"),
    ],
)
def test_ambiguous_cell_sets_row_error(tmp_path, valid_text, invalid_text, message):
    (row,) = load_manifest_rows(tmp_path, CLEAN_MANIFEST.replace(valid_text, invalid_text))
    assert "row 2: " in row.error
    assert message in row.error


def test_patient_ids_are_unicode_normalized(tmp_path):
    rows = load_manifest_rows(tmp_path, "image,outline,patient\na,b,Zo\xeb 1\nc,d,Zoe\u0308\xa01")
    assert rows[0].patient == rows[1].patient


def test_outline_column_is_optional_with_every_image(tmp_path):
    (row,) = load_manifest_rows(tmp_path, "image\na.png\n", every_image=True)
    assert (row.outline, row.error) == (None, "")


def test_multiframe_image_requires_frame(tmp_path):
    save_dicom(tmp_path / "loop", make_dicom(make_speckle((3, 60, 80))))
    save_polygon(tmp_path / "o.json", make_box_points(5, 5, 30, 30))
    row_without_frame, row_with_frame = load_manifest_rows(
        tmp_path, "image,outline,frame\nloop,o.json,\nloop,o.json,2\n"
    )
    image, (outline,) = row_with_frame.load()
    assert image.frame == outline.frame == 2
    with pytest.raises(InputError, match="does not say which"):
        row_without_frame.load()


@pytest.mark.parametrize(
    ("directory", "lesion_count", "malignant_count"),
    [("BUSBRA", 1875, 607), ("BrEaST", 252, 98), ("CBIS-DDSM-masses", 1604, None)],
)
def test_public_datasets_match_published_counts(data, directory, lesion_count, malignant_count):
    rows = load_dataset(data / directory).rows
    assert len(rows) == lesion_count
    assert malignant_count in (None, sum(row.malignant for row in rows))
    assert not any(row.error for row in rows)
    assert len(rows[-1].load()[1]) == 1


@pytest.mark.parametrize("raw_text", ["4a", "BI-RADS 4 A", "IVa", "birads: 4A"])
def test_category_spelling_is_normalized(tmp_path, raw_text):
    assert (
        load_manifest_rows(tmp_path, f"image,outline,category\na,b,{raw_text}")[0].category == "4A"
    )


def save_workbook(path, *sheets):
    workbook = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"Site {number + 1}")
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


def test_vertically_merged_cell_fills_each_row(tmp_path):
    table = [("image", "outline", "patient"), ("a", "a", "P1"), ("b", "b"), ("c", "c")]
    workbook = save_workbook(tmp_path / "m.xlsx", table)
    workbook["Site 1"].merge_cells("C2:C3")
    workbook.save(tmp_path / "m.xlsx")
    assert [row.patient for row in load_dataset(tmp_path / "m.xlsx").rows] == ["P1", "P1", ""]


def test_workbook_with_two_data_sheets_is_rejected(tmp_path):
    table = [("image", "outline"), ("a", "a")]
    save_workbook(tmp_path / "m.xlsx", table, table)
    with pytest.raises(InputError, match="'Site 1' and 'Site 2' both"):
        load_dataset(tmp_path / "m.xlsx")
