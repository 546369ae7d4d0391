import numpy as np
import PIL.Image

import lobula
from tests.models.mammography.synthetic_masses import make_mass


def test_traced_mass_shows_probability_with_assumed_prevalence(driver, tmp_path):
    values, outline = make_mass(is_spiculated=True)
    PIL.Image.fromarray(np.rint(255 * values).astype(np.uint8)).save(tmp_path / "mass.png")
    driver.open_path(tmp_path / "mass.png", modality="mammography")
    driver.drag_mouse(outline.points[::3])
    driver.wait_for_result()
    expected = lobula.analyze(lobula.open_image(tmp_path / "mass.png"), outline, "mammography")
    displayed_percent = int(driver.card.probability.text().strip("over %"))
    assert abs(displayed_percent - 100 * expected.malignancy.probability) < 10
    assert "one in three" in driver.card.note.text()
