import numpy as np
import openpyxl
import PIL.Image
import pytest

from lobula import InputError, open_image, read_outlines
from lobula.export.writing import export_dataset
from lobula.io.staging import ExistingFilesError
from lobula.utils.progress import Cancelled
from tests.export.factories import FINDINGS, get_example, make_manifest, make_study, read_csv
from tests.io.factories import make_box_points, make_dicom, make_speckle, save_dicom, save_polygon

NON_DICOM_FORMATS = ["csv", "xlsx", "masks", "geojson", "labelme", "imagej"]


def read_directory_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_outline_formats_round_trip(tmp_path):
    output_directory = tmp_path / "out"
    summary = export_dataset(make_manifest(tmp_path), output_directory, NON_DICOM_FORMATS)
    assert (summary.lesions, summary.problems) == (2, [])
    assert sorted(output_directory / name for name in summary.files) == sorted(
        read_directory_contents(output_directory)
    )
    image, mask = open_image(tmp_path / "images/oval.png"), tmp_path / "masks/oval.png"
    assert np.array_equal(PIL.Image.open(output_directory / "masks/oval.png"), PIL.Image.open(mask))
    for name in ("geojson/oval.geojson", "labelme/oval.json", "imagej/oval.zip"):
        assert np.array_equal(
            read_outlines(output_directory / name, image)[0].points, read_outlines(mask)[0].points
        )
    row = read_csv(output_directory / "lesions.csv")[1]
    assert (row["file_stem"], row["pathology"], row["site"]) == ("oval", "benign", "A")
    pixels = np.count_nonzero(PIL.Image.open(mask))
    assert float(row["area_mm2"]) == pytest.approx(pixels * 0.07**2)


def test_study_export_uses_codes_and_omits_header_identifiers(tmp_path):
    study, output_directory = make_study(tmp_path), tmp_path / "out"
    export_dataset(study.directory, output_directory, NON_DICOM_FORMATS)
    workbook = openpyxl.load_workbook(output_directory / "lesions.xlsx")
    headings, cells = workbook["Lesions"].rows
    row = {heading.value: cell for heading, cell in zip(headings, cells, strict=True)}
    assert [
        (row[name].value, row[name].data_type) for name in ("image", "reader", "reader_note")
    ] == [
        ("A001", "s"),
        ("=1+1", "s"),
        (FINDINGS.note, "s"),
    ]
    assert ("area_mm2", "mm²") in [line[:2] for line in workbook["Columns"].values]
    assert (
        read_outlines(output_directory / "geojson/A001_=1+1.geojson")[0].area
        == get_example().outline.area
    )
    for path, content in read_directory_contents(output_directory).items():
        for identifier in ("Example", "ID4711", tmp_path.name):
            assert identifier.encode() not in content + path.name.encode()
    named_summary = export_dataset(study.directory, output_directory, ["masks"], file_names=True)
    assert named_summary.files == ["masks/Example Patient_=1+1.png"]


def test_missing_image_is_reported_without_file_name(tmp_path):
    study = make_study(tmp_path)
    (tmp_path / "Example Patient.dcm").unlink()
    summary = export_dataset(study.directory, tmp_path / "out")
    assert "A001 cannot be opened" in summary.problems[0]
    assert "Example" not in (tmp_path / "out/lesions.csv").read_text()


def test_multiframe_export_writes_one_image_per_frame(tmp_path):
    save_dicom(tmp_path / "loop", make_dicom(make_speckle((3, 60, 80))))
    save_polygon(tmp_path / "o.json", make_box_points(5, 5, 30, 30))
    (tmp_path / "m.csv").write_text("image,outline,frame\nloop,o.json,2\nloop,o.json,0")
    summary = export_dataset(tmp_path / "m.csv", tmp_path, ["masks", "labelme"])
    assert summary.files[:2] == ["masks/loop--frame0.png", "masks/loop--frame2.png"]
    annotation, png_path = (tmp_path / f"labelme/loop--frame2.{end}" for end in ("json", "png"))
    assert read_outlines(annotation, open_image(tmp_path / "loop"))[0].frame == 2
    assert read_outlines(annotation, open_image(png_path))[0].frame is None
    assert np.array_equal(open_image(png_path).display, make_speckle((3, 60, 80))[2])


def test_export_overwrites_only_with_replace_and_never_sources(tmp_path):
    manifest, output_directory = make_manifest(tmp_path), tmp_path / "out"
    (output_directory / "labelme").mkdir(parents=True)
    (output_directory / "labelme/oval.png").write_text("mine")
    before = read_directory_contents(tmp_path)
    with pytest.raises(ExistingFilesError, match=r"oval\.png exists"):
        export_dataset(manifest, output_directory, ["csv", "labelme"])
    with pytest.raises(InputError, match="files being read"):
        export_dataset(manifest, tmp_path, ["masks"], replace=True)
    assert read_directory_contents(tmp_path) == before
    export_dataset(manifest, output_directory, ["labelme"], replace=True)
    assert open_image(output_directory / "labelme/oval.png").shape == (440, 560)


def test_cancelled_export_writes_no_files(tmp_path):
    def cancel(completed, total):
        if completed == total:
            raise Cancelled

    with pytest.raises(Cancelled):
        export_dataset(make_manifest(tmp_path), tmp_path / "out", ["masks"], progress=cancel)
    assert not (tmp_path / "out").exists()
