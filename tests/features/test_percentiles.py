import numpy as np
import pytest
from scipy.stats import percentileofscore

from lobula.features.catalogue import FEATURES
from lobula.features.percentiles import get_reference_population
from lobula.training.percentiles_recipe import build_population


@pytest.mark.parametrize("decimals", [0, 2])
def test_percentiles_match_scipy_with_and_without_ties(decimals):
    generator = np.random.default_rng(0)
    samples = {
        "benign": generator.gamma(2, 1, 900).round(decimals),
        "malignant": generator.gamma(6, 1, 500).round(decimals),
    }
    features = {key: [{"nspd": value} for value in values] for key, values in samples.items()}
    population = build_population("synthetic", features, ["nspd"])
    for value in (-1, 0, 1, 2, 3.5, 6, 40):
        expected = {
            key: percentileofscore(values, value, "mean") for key, values in samples.items()
        }
        assert population.get_percentiles("nspd", value) == pytest.approx(expected, abs=0.51)


def test_bundled_population_has_every_scale_free_feature():
    population = get_reference_population("ultrasound")
    assert population.counts == {"benign": 1268, "malignant": 607}
    assert set(FEATURES) - set(population.quantiles) == {"area_px"}
    percentiles = population.get_percentiles("nspd", 6)
    assert percentiles["benign"] > percentiles["malignant"]
    assert population.get_percentiles("area_px", 100) == {}
    assert get_reference_population("other") is get_reference_population(None) is None
