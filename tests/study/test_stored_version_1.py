"""Compatibility with version_1/, which the first release wrote. Never regenerate it."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lobula.annotations.readings import Delineation, Findings, Link, Reader, Reading, Suggestions
from lobula.io.calibration import Region
from lobula.study import blinding
from lobula.study.blanking import Blanking, Margins, load_redaction
from lobula.study.cases import Reference, Settings
from lobula.study.collecting import collect
from lobula.study.exchange.receiving import import_archive
from lobula.study.study import Study
from tests.study.factories import make_box

VERSION_1_DIRECTORY = Path(__file__).with_name("version_1")
ANN, BEN, CLEO = Reader("a" * 16), Reader("b" * 16), Reader("c" * 16)


@pytest.fixture
def study(tmp_path):
    return Study(shutil.copytree(VERSION_1_DIRECTORY / "study", tmp_path / "study"))


def test_settings_cases_and_references_load(study):
    assert study.settings == Settings(
        title="Synthetic sample",
        mode="exercise",
        instructions="Outline the mass.",
        credit="Synthetic pictures.",
        edition="fifth",
        allow_assistance=True,
        organisers=("f" * 16,),
        roster=("AŻ", "Ben", "Cleo"),
        round=2,
        released_round=1,
        revision=3,
    )
    first, second, _ = study.cases
    assert (first.patient, first.lesion, first.side) == ("d" * 16, "e" * 16, "left")
    assert second.regions == (Region((0, 4, 32, 24), (0.05, 0.05)),)
    images = [study.open_case_image(case) for case in study.cases]
    assert [image.pixels[0, 1] for image in images] == [1, 2, 3]
    assert (images[0].mm_per_pixel, images[0].pixel_aspect) == ((0.1, 0.2), 2)
    mass = Delineation(make_box(8, 8, 20, 18), "imported", Findings(shape="oval"), id="9" * 16)
    assert list(map(study.load_reference, study.cases)) == [
        Reference((mass,), True, "synthetic"),
        Reference(),
        Reference((), None, "synthetic"),
    ]
    assert load_redaction(study) == Blanking(Margins(top=0.125), {first.id: ((1, 20, 9, 23),)})


def test_every_reading_field_loads(study):
    findings = Findings(
        kind="mass",
        side="left",
        clock=1.5,
        nipple_distance_mm=30,
        shape="irregular",
        orientation="not parallel",
        margins=("angular", "spiculated"),
        echo_pattern="hypoechoic",
        posterior="shadowing",
        category="4C",
        probability=0.8,
        note="Zażółć",
        accepted=("shape",),
    )
    lesion = Delineation(
        make_box(8.25, 8.5, 20, 18, label="mass", frame=0),
        "assisted",
        findings,
        Suggestions("model 1", 0.72, {"shape": "irregular"}),
        Link("2" * 16, "8" * 16),
        "7" * 16,
    )
    expected = Reading(
        "1" * 16,
        ANN,
        lesions=(lesion,),
        done=True,
        committed=datetime(2027, 1, 5, 9, 30, tzinfo=UTC),
        seconds=41.5,
        mm_per_pixel=(0.11, 0.22),
        modality="ultrasound",
        edition="fifth",
    )
    assert study.load_reading(study.cases[0], ANN, round=1) == expected


def test_rounds_conflicts_and_set_aside_versions_load(study):
    first, second, third = study.cases
    assert [reader.name for reader in study.list_readers()] == ["AŻ", "Ben"]
    assert (len(study.load_readings()), study.problems) == (5, [])
    assert study.load_reading(third, ANN, 1).answer == "no lesion"
    assert study.load_reading(second, BEN, 1).answer == "cannot assess"
    assert [conflict.key for conflict in study.find_conflicts()] == [(BEN.id, 1, second.id)]
    assert study.load_reading(first, BEN, 1).lesions[0].outline == make_box(2, 2, 12, 12)
    study.save_reading(study.load_reading(first, ANN).commit())
    assert study.get_statuses(ANN) == {first.id: "committed"}
    assert len(study.find_conflicts()) == 1


def test_case_codes_and_reading_order_are_stable(study):
    assert blinding.get_case_codes(study) == {"2" * 16: "B001", "3" * 16: "B002", "1" * 16: "B003"}
    assert [case.id[0] for case in blinding.get_reading_order(study, ANN)] == ["3", "1", "2"]


def test_exchange_archives_load(study):
    copy = import_archive(VERSION_1_DIRECTORY / "sample.lobula-study")
    pixels = copy.open_case_image(copy.cases[0]).pixels
    assert (pixels[2, 1], pixels[3, 1]) == (0, 97)
    assert copy.load_reference(copy.cases[0]) == Reference()
    assert (
        import_archive(VERSION_1_DIRECTORY / "sample.lobula-answers")
        .load_reference(copy.cases[0])
        .malignant
    )
    assert collect(study, [VERSION_1_DIRECTORY / "sample.lobula-readings"])[0].added == {"Cleo": 1}
    assert study.load_reading(study.cases[0], CLEO, 1).lesions[0].outline == make_box(9, 9, 19, 17)
