import numpy as np
import pytest
from PIL import Image as Picture

from lobula import InputError
from lobula.agreement.results import compare_outlines

CLEAN_MANIFEST = "image,outline,reader,mm_per_pixel\na.png,20.png,AB,0.5\na.png,30.png,CD,0.5\n"


def write_masks(directory):
    Picture.new("L", (64, 48), 90).save(directory / "a.png")
    Picture.new("L", (64, 48), 90).save(directory / "b.png")
    for width in (0, 20, 30):
        mask = np.zeros((48, 64), np.uint8)
        mask[10:30, 10 : 10 + width] = 255
        Picture.fromarray(mask).save(directory / f"{width}.png")


@pytest.fixture
def compare_manifest(tmp_path):
    def compare(text):
        (tmp_path / "manifest.csv").write_text(text, encoding="utf-8")
        return compare_outlines(tmp_path / "manifest.csv")

    write_masks(tmp_path)
    return compare


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_MANIFEST,
        CLEAN_MANIFEST + "a.png,30.png, cd ,0.5\n",
        "\ufeffOur study\n\nImage;Outline;READER;mm per pixel\n"
        "a.png;20.png;AB;\n;;;\n.\\a.png;30.png;CD;0,5\n",
    ],
)
def test_manifest_variants_give_same_agreement(compare_manifest, text):
    agreement = compare_manifest(text)
    (pair,) = agreement["pairs"]
    assert list(pair.values())[:5] == ["a.png", "AB", "CD", pytest.approx(0.8), pytest.approx(5)]
    assert (len(agreement.lesions), agreement.panel.problems) == (1, [])


def test_changed_outline_file_invalidates_cache(compare_manifest, tmp_path):
    compare_manifest(CLEAN_MANIFEST)
    (tmp_path / "30.png").write_bytes((tmp_path / "20.png").read_bytes())
    assert compare_manifest(CLEAN_MANIFEST)["pairs"].rows[0]["dice"] == 1


def test_manifest_provides_rounds_answers_references_and_ratings(compare_manifest):
    agreement = compare_manifest(
        "image,outline,reader,round,answer,category,probability,pathology\n"
        "a.png,20.png,AB,1,,4 a,70,M\na.png,30.png,AB,2,,,1,\na.png,0.png,CD,,,,,\n"
        "a.png,30.png,,,,,,\nb.png,,AB,,Cannot assess,,,\nb.png,,CD,,no lesion,,,\n"
        "b.png,20.png,Reference,,,,,\n"
    )
    rows = [row for row in agreement["readings"] if row["answer"] != "unread"]
    assert [(row["answer"], row.get("reader_probability")) for row in rows] == [
        *[("outlined", 0.7), ("no lesion", None), ("outlined", 0.01)],
        *[("cannot assess", None), ("no lesion", None)],
    ]
    assert (rows[0]["category"], rows[0]["pathology"]) == ("4A", "malignant")
    assert [len(case.reference) for case in agreement.panel.cases] == [1, 1]
    assert (agreement.panel.readers, agreement.panel.problems) == (["AB", "CD"], [])


def test_unreadable_row_is_reported_and_not_counted_as_miss(compare_manifest):
    agreement = compare_manifest(CLEAN_MANIFEST + "a.png,gone.png,EF,\nlost.png,20.png,AB,\n")
    assert [
        "gone.png" in agreement.panel.problems[0],
        "lost.png" in agreement.panel.problems[1],
    ] == [True] * 2
    assert (agreement.lesions[0].missed_by, agreement["coverage"]["EF"]["unread"]) == ([], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,outline\na.png,20.png\n", "does not say who drew"),
        (CLEAN_MANIFEST + "a.png,20.png,EF,0.1\n", "'mm_per_pixel' as both 0.5 and 0.1"),
    ],
)
def test_invalid_manifest_error_names_reason(compare_manifest, text, message):
    with pytest.raises(InputError, match=message):
        compare_manifest(text)


def test_small_mask_component_is_not_a_lesion(compare_manifest, tmp_path):
    mask = np.array(Picture.open(tmp_path / "30.png"))
    mask[40:42, 55:57] = 255
    Picture.fromarray(mask).save(tmp_path / "30.png")
    agreement = compare_manifest(CLEAN_MANIFEST)
    assert (len(agreement.lesions), agreement["pairs"].rows[0]["dice"]) == (1, pytest.approx(0.8))
    assert "30.png: Passed over 1 speck" in agreement.panel.notes[0]


def test_manifest_provides_aided_readings_dates_descriptors_and_other_columns(compare_manifest):
    agreement = compare_manifest(
        "image,outline,reader,Aided,round,category,pathology,Margin,Read date,Site,Years\n"
        "a.png,20.png,AB,No,1,3,M,angular + Spiculated,01/02/2026,North,2\n"
        "a.png,,AB,YES,1,4A,,,,,\n"
        "a.png,30.png,AB,,2,3,,angular,14/02/2026,,2\n"
        "a.png,30.png,CD,no,1,5,,spiculated,,,10\n"
        "b.png,20.png,CD,maybe,1,2,B,,,South,10\n"
    )
    assert "'aided' is 'maybe', but must be yes or no" in agreement.panel.problems[0]
    assert agreement["mrmc_decisions"]["All readers"]["better"] == 1
    assert agreement["washout"]["All readers"]["median_days"] == 13
    assert agreement["kappa"]["margin_spiculated_between"]["agreement"].counts == (1, 1)
    row = agreement["readings"].rows[0]
    assert (row["Site"], row["Years"], row["aided"]) == ("North", "2", "no")
    assert {"Years: 2", "Years: 10"} == {row["title"] for row in agreement["subgroups"]}
