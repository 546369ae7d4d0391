"""Training builds the network's inputs in PyTorch, and inference in numpy: they must agree."""

import numpy as np
import pytest

from lobula.features.crops import standardise_crops
from lobula.geometry.raster import rasterize
from lobula.models.assist import inputs
from lobula.training.assist.examples import Example
from lobula.training.assist.surrounds import build_tissue_mosaic, embed_in_tissue
from tests.models.assist.sweeps import SHAPE, generate_frames, get_section

torch = pytest.importorskip("torch")
samples = pytest.importorskip("lobula.training.assist.samples")
image_bank = pytest.importorskip("lobula.training.assist.image_bank")

GREY, MASK = generate_frames()[6], rasterize(get_section(6), SHAPE)


def test_prompt_planes_match_inference():
    corners = np.array([[10.5, 20], [90, 77.25]], np.float32)
    box = samples.render_boxes(torch.tensor(corners)[:, None])[0, 0]
    clicks = samples.render_clicks(torch.tensor(corners)).amax(0)[0]
    np.testing.assert_allclose(box, inputs.render_box(corners), atol=1e-5)
    np.testing.assert_allclose(clicks, inputs.render_clicks(corners), atol=1e-5)


def test_standardisation_matches_inference():
    grey = GREY.astype(np.float32)
    result = samples.standardise(*(torch.tensor(a)[None, None].float() for a in (grey, ~MASK)))
    np.testing.assert_allclose(result[0, 0], standardise_crops(grey, ~MASK), atol=1e-3)


def test_sampled_click_is_in_mask_only_if_sample_has_mass():
    torch.manual_seed(0)
    bank = image_bank.build_image_bank([Example(GREY, MASK, False, 1)], seed=0)
    batch = samples.sample_batch(bank, torch.zeros(32, dtype=torch.long))
    peaks, indices = inputs.InputPlanes(*batch.inputs.unbind(1)).inside.flatten(1).max(1)
    is_in_mask = batch.masks.flatten(1)[torch.arange(32), indices] > 0.5
    assert set(batch.has_mass[peaks > 0].tolist()) == {True, False}
    assert (is_in_mask == batch.has_mass)[peaks > 0].float().mean() > 0.9


def test_embedding_in_tissue_keeps_pixels_of_mass():
    rng = np.random.default_rng(0)
    canvas, (x, y) = embed_in_tissue(GREY, MASK, build_tissue_mosaic([(GREY, MASK)], rng), 448, rng)
    assert np.array_equal(canvas[y : y + SHAPE[0], x : x + SHAPE[1]][MASK], GREY[MASK])
