import pytest

from lobula import InputError
from lobula.datasets.loading import load_dataset
from lobula.datasets.pairing import pair_files, save_manifest
from tests.io.factories import make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    POINTS,
    SHAPE,
    make_coco,
    make_mask,
    make_segmentation,
    make_source_dicom,
    save_itk_image,
    save_json,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def save_files(directory, images, masks):
    for names, pixels in ((images, make_speckle(SHAPE)), (masks, make_mask())):
        for name in names:
            (save_itk_image if name.endswith(".gz") else save_image)(directory / name, pixels)


def list_pairs(pairing, directory):
    return {
        pair.outline.relative_to(directory).as_posix(): pair.image.relative_to(directory).as_posix()
        for pair in pairing.pairs
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"o/1.png": "i/1.jpg", "o/10.png": "i/10.jpg", "o/Case 2_MASK.png": "i/case-2.png"},
        {"o/mask_0001-l.png": "i/bus_0001-l.png", "o/mask_0001-r.png": "i/bus_0001-r.png"},
        {"i/case001_tumor.png": "i/case001.png", "i/case001_other2.png": "i/case001.png"},
        {"i/b/b (1)_mask_1.png": "i/b/b (1).png", "i/b/b (11)_mask.png": "i/b/b (11).png"},
        {"o/us_007.nii.gz": "i/us_007_0000.nii.gz", "o/us_008.nii.gz": "i/us_008_0000.nii.gz"},
        {"i/p1/mask.nii.gz": "i/p1/image.nii.gz", "i/p2/mask.nii.gz": "i/p2/image.nii.gz"},
        {"o/p1/1.png": "i/p1/1.png", "o/p2/1.png": "i/p2/1.png"},
        {"i/truth/1.png": "i/1.png", "i/truth/2.png": "i/2.png"},
    ],
    ids=["stem", "prefix", "suffix", "numbered", "nnunet", "cases", "patients", "nested"],
)
def test_common_layouts_are_paired(tmp_path, expected):
    save_files(tmp_path, expected.values(), expected)
    first = next(iter(expected))
    source = tmp_path / ("i/truth" if "truth" in first else first[0])
    pairing = pair_files(tmp_path / "i", [source])
    assert list_pairs(pairing, tmp_path) == expected
    assert (pairing.sources, pairing.unmatched_images, pairing.unmatched_outlines) == (
        [source],
        [],
        [],
    )


def test_each_unmatched_file_has_its_reason(tmp_path):
    images = ["i/a.png", "i/a.jpg", "i/p1/b.png", "i/c.png", "i/case1.png", "i/d.png"]
    save_files(tmp_path, images, ["o/a.png", "o/p2/b.png", "o/case1_2.png"])
    save_image(tmp_path / "o/c.png", make_mask((50, 50)))
    save_image(tmp_path / "o/d.png", 0 * make_mask())
    (tmp_path / "o/notes.txt").write_text("notes")
    pairing = pair_files(tmp_path / "i", [tmp_path / "o"])
    reasons = {file.path.name: file.reason for file in pairing.unmatched_outlines}
    assert reasons.keys() == {"a.png", "b.png", "c.png", "case1_2.png"}
    assert "several images" in reasons["a.png"] and "another size" in reasons["c.png"]
    assert reasons["b.png"] == reasons["case1_2.png"] == "No image has a matching name."
    assert [(pair.image.name, pair.lesion_count) for pair in pairing.pairs] == [("d.png", 0)]


def test_reader_directories_and_coco_file_give_a_manifest_that_loads(tmp_path):
    save_files(tmp_path, ["=i/1.png", "=i/2.png"], ["o/AB/1_AB.png", "o/AB/2.png", "o/CD/1.png"])
    polygon = [[value for point in POINTS for value in point]]
    coco = save_json(tmp_path / "coco.json", make_coco({"2.png": polygon, "3.png": polygon}))
    pairing = pair_files(tmp_path / "=i", [tmp_path / "o", coco])
    assert [source.name for source in pairing.sources] == ["AB", "CD", "coco.json"]
    assert [file.reason for file in pairing.unmatched_outlines] == [
        "It lists 3.png, which is not among the images."
    ]
    readers = dict(zip(pairing.sources, ("AB", "CD", "EF"), strict=True))
    save_manifest(tmp_path / "manifest.csv", pairing, readers, "ultrasound")
    rows = load_dataset(tmp_path).rows
    assert [(row.image.stem, row.reader) for row in rows] == [
        ("1", "AB"),
        ("1", "CD"),
        ("2", "AB"),
        ("2", "EF"),
    ]
    assert {(row.modality, row.load()[1][0].area) for row in rows} == {("ultrasound", 625)}
    with pytest.raises(InputError, match="reader “ab”"):
        save_manifest(tmp_path / "other.csv", pairing, readers | {coco: "ab"})


def test_segmentation_is_paired_by_reference_and_no_patient_id_is_saved(tmp_path):
    first, second = make_source_dicom(), make_source_dicom(PatientID="ID0815")
    for name, source, other_name in (("1", first, "2"), ("2", second, "1")):
        save_dicom(tmp_path / "i" / name, source)
        save_dicom(tmp_path / "o" / other_name, make_segmentation([source], make_mask()))
    pairing = pair_files(tmp_path / "i", [tmp_path / "o"])
    assert list_pairs(pairing, tmp_path) == {"o/2": "i/1", "o/1": "i/2"}
    save_manifest(tmp_path / "manifest.csv", pairing, {tmp_path / "o": ""})
    assert {row.patient for row in load_dataset(tmp_path).rows} == {"P0001", "P0002"}
