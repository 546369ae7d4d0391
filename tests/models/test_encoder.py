import numpy as np
import pytest

from lobula.models.encoder import load_encoder
from lobula.models.token_pooling import REGIONS, compute_region_weights, pool_tokens
from tests.models.save_encoder_outputs import (
    CROP_SIZES,
    EXPECTED_FILE,
    TOKEN_INDICES,
    create_synthetic_crop,
)

CROP = create_synthetic_crop(126)
ANGLES = np.linspace(0, 2 * np.pi, 100, endpoint=False)
UNIT_CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.mark.parametrize("size", CROP_SIZES)
def test_tokens_match_pytorch(size):
    tokens = load_encoder().encode([create_synthetic_crop(size)])
    assert (tokens.shape, tokens.dtype) == ((1, 3, size // 14, size // 14, 384), np.float32)
    actual = tokens.reshape(3, -1, 384)[:, TOKEN_INDICES]
    with np.load(EXPECTED_FILE) as expected:
        np.testing.assert_allclose(actual, expected[f"int8_{size}"], atol=0.03)
        # Tokens have zero mean and unit variance, so this is their correlation.
        assert (actual * expected[f"float32_{size}"]).mean(axis=-1).min() > 0.99


def test_tokens_do_not_depend_on_batch_or_later_blocks():
    batch = load_encoder().encode([CROP.T, CROP], block_count=4)
    np.testing.assert_allclose(batch[1], load_encoder().encode_cached(CROP)[:1], atol=1e-3)


def test_cache_is_keyed_by_crop_content():
    tokens = load_encoder().encode_cached(CROP)
    assert load_encoder().encode_cached(CROP.copy()) is tokens
    assert not tokens.flags.writeable
    assert not np.allclose(load_encoder().encode_cached(CROP.T), tokens)


def test_adapter_equals_change_of_weight():
    encoder, rng = load_encoder(), np.random.default_rng(0)
    down, up = (rng.integers(-2, 3, shape).astype(np.float32) for shape in [(384, 2), (2, 1536)])
    scaled_up = up * encoder.arrays["block1.fc1.scale"]
    adapted = encoder.with_adapters({"block1.fc1.down": down, "block1.fc1.up": scaled_up})
    weight = encoder.arrays["block1.fc1.weight"] + down @ up
    expected = encoder.with_adapters({"block1.fc1.weight": weight}).encode([CROP], 4)
    np.testing.assert_allclose(adapted.encode([CROP], 4), expected, atol=1e-3)
    assert np.abs(expected - encoder.encode([CROP], 4)).max() > 0.01


def test_unsupported_crop_size_is_rejected():
    with pytest.raises(ValueError, match=r"got \(1, 128, 128\)"):
        load_encoder().encode(np.zeros((1, 128, 128)))


def test_regions_lie_where_their_names_say():
    weights = compute_region_weights((300, 150) + UNIT_CIRCLE * (40, 20), (210, 105, 390, 195), 9)
    y, x = np.mgrid[-4:5, -4:5] / 2  # In lesion radii.
    coordinates = np.stack([x, y, np.hypot(x, y)], axis=-1).astype(np.float32)
    means = dict(zip(REGIONS, pool_tokens(coordinates, weights), strict=True))
    np.testing.assert_allclose(weights.sum(axis=(1, 2)), 1, atol=1e-5)
    np.testing.assert_allclose(means["inside"], (0, 0, 0.5), atol=0.06)
    np.testing.assert_allclose(means["rim"], (0, 0, 1), atol=0.06)
    assert means["below"][1] > 1.5 and means["around"][1] < 0 and means["around"][2] > 1.5


def test_empty_region_falls_back_to_whole_crop():
    weights = compute_region_weights(50 + 50 * UNIT_CIRCLE, (0, 0, 100, 80), 9)
    np.testing.assert_allclose(weights[REGIONS.index("below")], 1 / 81, atol=1e-6)
