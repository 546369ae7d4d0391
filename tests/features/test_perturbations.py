import numpy as np
import pytest
import shapely

from lobula.features import perturbations
from lobula.features.perturbations import PERTURBATIONS
from tests.features.synthetic_scans import make_oval


def compute_radii(outline):
    return np.hypot(*(outline.points - (200, 150)).T)


@pytest.mark.parametrize("perturbation", PERTURBATIONS.values(), ids=PERTURBATIONS)
def test_perturbation_is_simple_overlapping_and_deterministic(perturbation):
    outline = make_oval(spikes=0.15)
    perturbed = perturbation(outline, np.random.default_rng(1))
    first, second = shapely.polygons(outline.points), shapely.polygons(perturbed.points)
    assert second.is_valid
    assert 0.85 < 2 * (first & second).area / (first.area + second.area) < 0.999
    assert perturbed == perturbation(outline, np.random.default_rng(1))


def test_perturbation_magnitudes_match_parameters():
    circle, rng = make_oval(width=80, depth=80), np.random.default_rng(0)
    assert len(perturbations.simplify_to_polygon(circle, rng).points) == 14
    assert compute_radii(perturbations.add_vertex_noise(circle, rng)).std() == pytest.approx(
        1.2, rel=0.25
    )
    shrunk = 80 * np.exp(-0.5 * (2 * np.pi * 5 / 256) ** 2)
    assert compute_radii(perturbations.round_corners(circle, rng)) == pytest.approx(
        shrunk, abs=0.02
    )
    assert compute_radii(perturbations.approximate_with_spline(circle, rng)) == pytest.approx(
        80, abs=3
    )
    assert compute_radii(
        perturbations.add_radial_offset(circle, rng, bias=0.2)
    ).mean() == pytest.approx(96, abs=2.5)
