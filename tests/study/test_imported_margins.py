import pytest

from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from tests.study.factories import make_speckle, save_image, save_manifest, save_mask


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("angular, spiculated", ("angular", "spiculated")), ("circumscribed, spiculated", ())],
)
def test_contradictory_margin_terms_are_reported_and_dropped(tmp_path, cell, expected):
    save_image(tmp_path / "scan.png", make_speckle(0))
    save_mask(tmp_path / "mask.png")
    row = {"image": "scan.png", "outline": "mask.png", "margin": cell}
    source = open_source(save_manifest(tmp_path / "cases.csv", [row]))
    study, notes = create_study(tmp_path / "study", source, Settings(mode="exercise"))
    assert study.load_reference(study.cases[0]).lesions[0].findings.margins == expected
    assert any("contradict" in note for note in notes) == (not expected)
