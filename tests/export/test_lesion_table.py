"""The table of lesions, from a manifest and from a study of the same images."""

import math
from dataclasses import replace

import pytest

from lobula.annotations.readings import Caliper, Delineation, Findings
from lobula.batch import analyze_dataset
from lobula.datasets.studies import load_study_dataset
from lobula.export.writing import export_dataset
from lobula.io.image_loading import open_image
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.lesions.editing import apply_edits, join_lesions, set_prior
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.lesions import load_lesions
from lobula.study.sources import open_source
from lobula.study.study import Study
from lobula_app.main import main
from tests.export.factories import READER, get_example, read_csv
from tests.io.factories import save_image
from tests.lesions.factories import make_ellipse_mm

IMAGES = {
    "radial": ("oval", (15, 8)),
    "antiradial": ("round", (12, 7)),
    "prior": ("lobulated", (12, 7)),
}
HEADER = "image,outline,modality,mm_per_pixel,Patient ID,lesion,Exam date,View,Margin,side\n"
EXPECTED = {"length_mm": 15, "width_mm": 12, "height_mm": 8, "length_change_percent": 25}


def write_manifest(directory, current_date="2026-09-14", prior_date="2026-03-14"):
    lines = []
    for name, (shape, diameters) in IMAGES.items():
        image = open_image(save_image(directory / f"{name}.png", get_example(shape).pixels))
        outline = make_ellipse_mm(*diameters, centre=(280, 185))
        (directory / f"{name}.geojson").write_bytes(encode_geojson([outline], image))
        date, view = (prior_date, "radial") if name == "prior" else (current_date, name)
        margin = "Angular; spiculated" if name == "antiradial" else ""
        lines.append(f"{name}.png,{name}.geojson,US,0.1,P1,1,{date},{view},{margin},L\n")
    (directory / "list.csv").write_text(HEADER + "".join(lines))
    return directory / "list.csv"


def assert_expected_sizes(record):
    assert {name: float(record[name]) for name in EXPECTED} == pytest.approx(EXPECTED, rel=1e-3)
    assert float(record["volume_mm3"]) == pytest.approx(math.pi / 6 * 15 * 12 * 8, rel=1e-3)
    assert int(record["view_count"]) == 2


def test_probability_is_the_mean_log_odds_of_the_views_without_the_prior(tmp_path):
    manifest = write_manifest(tmp_path)
    first, second, earlier = (row["malignancy_probability"] for row in analyze_dataset(manifest))
    current, prior = analyze_dataset(manifest, by_lesion=True)
    odds = math.sqrt(first / (1 - first) * second / (1 - second))
    assert current["malignancy_probability"] == pytest.approx(odds / (1 + odds))
    assert prior["malignancy_probability"] == pytest.approx(earlier)


@pytest.mark.parametrize("command", ["analyze", "export"])
@pytest.mark.parametrize("is_study", [False, True])
def test_commands_give_the_same_lesions(tmp_path, command, is_study):
    data = write_manifest(tmp_path, "14/09/2026", "01/03/2026")
    if is_study:
        data = create_study(tmp_path / "study", open_source(data), Settings()).study.directory
    table = tmp_path / "out.csv"
    assert main([command, str(data), "--by-lesion", "--out", str(table), "--jobs", "1"]) == 0
    current, prior = read_csv(table)
    assert_expected_sizes(current)
    assert (current["exam_date"], prior["exam_date"]) == ("2026-09-14", "2026-03-01")
    assert (current["interval_days"], current["side"]) == ("197", "left")
    assert (current["margin"], prior["margin"]) == ("angular, spiculated", "")
    assert (prior["view_count"], prior["width_mm"], prior["length_change_percent"]) == ("1", "", "")


def test_ambiguous_dates_stop_only_the_table_of_lesions(tmp_path, capsys):
    manifest, table = write_manifest(tmp_path, "04/09/2026", "01/03/2026"), tmp_path / "out.csv"
    assert main(["export", str(manifest), "--by-lesion", "--out", str(table)]) != 0
    assert "row 2: 'exam_date' is '04/09/2026', which may be" in capsys.readouterr().err
    assert not table.exists()
    assert main(["export", str(manifest), "--out", str(table)]) == 0


def test_missing_view_is_reported_on_its_lesion(tmp_path):
    manifest = write_manifest(tmp_path)
    (tmp_path / "antiradial.png").unlink()
    current, _, failed = analyze_dataset(manifest, by_lesion=True)
    assert (current["view_count"], current["width_mm"]) == (1, None)
    assert "could not be loaded" in current["warnings"][0]
    assert "antiradial.png" in failed["error"]


def test_pictures_that_a_reader_joined_export_as_one_lesion_from_one_case(tmp_path):
    write_manifest(tmp_path)
    study, readings = Study.create(tmp_path / "study", Settings()), []
    for name, (_, diameters) in IMAGES.items():
        case = study.get_or_create_case(open_image(tmp_path / f"{name}.png"))
        delineation = Delineation(make_ellipse_mm(*diameters), findings=Findings(side="left"))
        reading = replace(study.load_reading(case, READER), mm_per_pixel=(0.1, 0.1))
        reading = reading.with_caliper(Caliper((200, 0), (200, 110), "Skin", "depth"))
        readings.append(study.save_reading(reading.with_lesion(delineation)))

    def edit_lesions(edit):
        stored = [study.load_reading(case, READER) for case in study.cases]
        lesions, _ = load_lesions(study, stored, None)
        for changed in apply_edits(edit(lesions[0], lesions[1]), stored):
            study.save_reading(changed)

    edit_lesions(join_lesions)
    edit_lesions(set_prior)
    second = study.load_reading(study.cases[1], READER)
    lesions, _ = load_lesions(study, [second], lambda case: study.load_reading(case, READER))
    assert [len(lesion.views) for lesion in lesions] == [2, 1]
    assert len({row.patient for row in load_study_dataset(study).rows}) == 1
    dataset = load_study_dataset(study, case_ids={readings[1].case})
    export_dataset(dataset, tmp_path / "out", by_lesion=True)
    (record,) = read_csv(tmp_path / "out" / "lesions.csv")
    assert_expected_sizes(record)
    assert (record["images"], float(record["depth_from_skin_mm"])) == ("A001 | A002", 11)


def test_unknown_term_beside_a_known_one_is_reported(tmp_path):
    manifest = write_manifest(tmp_path)
    manifest.write_text(manifest.read_text().replace("spiculated", "spiky"))
    current, _ = analyze_dataset(manifest, by_lesion=True)
    assert (current["margin"], "'spiky'" in current["warnings"][0]) == ("angular", True)
