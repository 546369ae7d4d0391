import numpy as np
import pytest

from lobula.models.layers import Convolution, Dense, GlobalAverage, Network, Relu
from lobula.models.mammography.film_network import compute_film_maps


def test_maps_locate_evidence_in_every_rotation_and_sum_to_output():
    kernel = np.ones((1, 1, 1, 1), np.float32)
    dense = Dense(np.array([[1, 0, 0, 0, 0]], np.float32), np.array([0, 3, 0, 0, 0], np.float32))
    brightness = Network((Convolution(kernel, np.float32([-1])), Relu(), GlobalAverage(), dense))
    crop = np.zeros((126, 126), np.float32)
    crop[29:41, 71:83] = 200  # Within the token at row 2, column 5.
    maps = compute_film_maps(brightness, crop, np.ones(crop.shape, bool))
    assert maps[2, 5, 0] > 0.9 * maps[..., 0].sum() > 0
    assert maps[..., 1].sum() == pytest.approx(3, abs=1e-4)
