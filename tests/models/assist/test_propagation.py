import pytest

import lobula
from lobula.geometry.regions import compute_dice
from lobula.models.assist.outliner import load_bundled_outliner
from lobula.models.assist.propagation import propagate_outline
from tests.models.assist.sweeps import LARGEST_FRAME, get_section, save_sweep


@pytest.mark.parametrize(("seed", "start_frame"), [(0, 4), (1, 8)])
def test_outline_follows_mass_in_both_directions_until_it_is_lost(tmp_path, seed, start_frame):
    image = lobula.open_image(save_sweep(tmp_path / "sweep.dcm", seed), frame=start_frame)
    outlines = list(propagate_outline(load_bundled_outliner(), image, get_section(start_frame)))
    assert sorted([start_frame, *(outline.frame for outline in outlines)]) == [3, 4, 5, 6, 7, 8, 9]
    assert min(compute_dice(outline, get_section(outline.frame)) for outline in outlines) > 0.85
    assert max(outlines, key=lambda outline: outline.area).frame == LARGEST_FRAME


def test_outline_of_plain_tissue_is_not_propagated(tmp_path):
    image = lobula.open_image(save_sweep(tmp_path / "sweep.dcm"), frame=0)
    assert list(propagate_outline(load_bundled_outliner(), image, get_section(6))) == []


def test_propagation_skips_outlined_frames_and_stops_at_another_lesion(tmp_path):
    image = lobula.open_image(save_sweep(tmp_path / "sweep.dcm"), frame=5)
    outlines = propagate_outline(
        load_bundled_outliner(), image, get_section(5), {6: get_section(6)}, [get_section(8)]
    )
    assert [outline.frame for outline in outlines] == [7, 4, 3]
