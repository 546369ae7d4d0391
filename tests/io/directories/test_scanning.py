import numpy as np
import pytest
from pydicom import uid

from lobula import InputError
from lobula.io.directories.scanning import scan_directory, scan_files
from lobula.io.directories.thumbnails import load_thumbnail
from tests.io.factories import make_dicom, make_speckle, save_dicom, save_image

MASK = np.pad(np.full((20, 30), 255, np.uint8), 20)


def test_pacs_export_is_sorted_by_patient_examination_and_number(tmp_path):
    def add_dicom(name, patient, date, number, study="1.2.1", **header):
        header |= {"PatientName": patient, "PatientID": patient[0], "StudyInstanceUID": study}
        save_dicom(tmp_path / name, StudyDate=date, InstanceNumber=number, **header)

    add_dicom("A/1", "Zeta^Ann", "20240301", 1, ImageLaterality="L", ViewPosition="MLO")
    add_dicom("B/x/1", "Alpha^Bea", "20240301", 10)
    add_dicom("B/x/2", "Alpha^Bea", "20240301", 2)
    add_dicom("B/y/1", "Alpha^Bea", "20240301", 1, study="1.2.2")
    add_dicom("C/1", "Alpha^Bea", "20230101", 5, study="1.2.3", StudyDescription="Breast")
    add_dicom("C/seg", "Alpha^Bea", "20230101", 6, SOPClassUID=uid.SegmentationStorage)
    (tmp_path / "DICOMDIR").write_bytes(b"stale")
    (tmp_path / "viewer.exe").write_bytes(b"MZ")
    save_image(tmp_path / "viewer" / "logo.png", make_speckle())

    scan = scan_directory(tmp_path / "DICOMDIR")
    listing = [(e.path.relative_to(tmp_path).as_posix(), e.examination) for e in scan.entries]
    assert listing == [
        ("C/1", "2023-01-01 Breast"),
        ("B/x/2", "2024-03-01"),
        ("B/x/1", "2024-03-01"),
        ("B/y/1", "2024-03-01 (2)"),
        ("A/1", "2024-03-01"),
    ]
    last = scan.entries[-1]
    assert (last.patient_name, last.patient_id, last.side, last.view) == (
        "Zeta, Ann",
        "Z",
        "left",
        "MLO",
    )
    assert (len(scan.skipped), scan.problems) == (4, [])
    assert "Zeta" not in repr(scan)


def test_scan_skips_masks_but_not_images_with_mask_names(tmp_path):
    for name in ("im10.png", "im2.png", "tumour.png", ".hidden.png"):
        save_image(tmp_path / name, make_speckle())
    for name in ("im2_mask.png", "im2_tumor.png", "Labels/im10.png"):
        save_image(tmp_path / name, MASK)
    (tmp_path / "broken.png").write_text("not a picture")
    scan = scan_directory(tmp_path)
    assert [entry.path.name for entry in scan.entries] == ["im2.png", "im10.png", "tumour.png"]
    assert len(scan.problems) == 1
    assert "broken.png" in scan.problems[0]


def test_selected_files_are_listed_or_reported(tmp_path):
    mask = save_image(tmp_path / "mask.png", MASK)
    assert len(scan_files([mask]).entries) == 1
    scan = scan_files([save_dicom(tmp_path / "a"), mask, tmp_path / "gone"])
    assert [entry.patient_id for entry in scan.entries] == ["ID4711"]
    assert "no such file" in scan.problems[0]
    with pytest.raises(InputError, match="no such folder"):
        scan_directory(tmp_path / "gone")


def test_public_dataset_scan_lists_only_images(data):
    assert len(scan_directory(data / "BrEaST").entries) == 256


def test_thumbnail_keeps_aspect_ratio_and_invalidates_cache(tmp_path, lobula_home):
    path = save_dicom(
        tmp_path / "a", make_dicom(np.full((60, 80), 70, np.uint8), PixelAspectRatio=[2, 1])
    )
    assert np.array_equal(load_thumbnail(path, 30), np.full((30, 20), 70))
    (cached,) = lobula_home.rglob("*.png")
    save_image(cached, MASK)
    assert np.array_equal(load_thumbnail(path, 30), MASK)
    cached.write_bytes(b"damaged")
    assert load_thumbnail(path, 30).shape == (30, 20)
    save_image(path, np.full((40, 40), 9, np.uint8), format="PNG")
    assert np.array_equal(load_thumbnail(path, 30), np.full((30, 30), 9))
