import io

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

from lobula.datasets.loading import load_dataset
from lobula.io.image import Image
from lobula.models.card import ModelCard


def make_layered_scan(seed):
    """Return a synthetic scan. All seeds share the tissue planes and the fall with depth."""
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(300, 400)), (3, 6))
    rows = np.arange(300)[:, None]
    return np.clip(150 - 0.3 * rows + 30 * np.sin(rows / 9) + 250 * texture, 0, 255).astype("u1")


def compress_jpeg(grey):
    PIL.Image.fromarray(grey).save(file := io.BytesIO(), "JPEG", quality=50)
    return np.asarray(PIL.Image.open(file))


def resize_image(grey, factor):
    size = (round(grey.shape[1] * factor), round(grey.shape[0] * factor))
    return np.asarray(PIL.Image.fromarray(grey).resize(size))


def redact_borders(grey):
    redacted = grey.copy()
    redacted[: len(grey) // 7] = redacted[-len(grey) // 9 :] = redacted[:, :45] = 0
    return redacted


ALTERATIONS = {
    "jpeg": compress_jpeg,
    "reduced": lambda grey: resize_image(grey, 0.43),
    "enlarged": lambda grey: resize_image(grey, 1.7),
    "redacted": redact_borders,
    "all": lambda grey: compress_jpeg(resize_image(redact_borders(grey), 0.6)),
}


def build_card(scans):
    hashes = frozenset(Image.from_array(scan).perceptual_hash.text for scan in scans)
    card = ModelCard("Test", "1", "malignancy", "ultrasound", training_hashes=hashes)
    return ModelCard.from_json({**card.to_json(), "classes": [], "credit": []})


@pytest.mark.parametrize("alter", ALTERATIONS.values(), ids=ALTERATIONS)
def test_altered_copy_matches_and_other_scan_does_not(alter):
    card = build_card(map(make_layered_scan, range(5)))
    matches = [card.was_trained_on(Image.from_array(alter(make_layered_scan(n)))) for n in (3, 7)]
    assert matches == [True, False]


def test_shared_screen_layout_is_not_a_match():
    first, second = make_layered_scan(0), make_layered_scan(0)
    second[60:260, 80:320] = make_layered_scan(1)[60:260, 80:320]
    assert not build_card([first]).was_trained_on(Image.from_array(second))


def test_flat_image_matches_nothing():
    flat = np.full((100, 100), 80, np.uint8)
    assert not build_card([flat]).was_trained_on(Image.from_array(flat[:50]))


def test_malformed_hash_is_rejected():
    record = {"name": "", "version": "", "task": "", "modality": "", "training_hashes": ["0a"]}
    with pytest.raises(ValueError, match="72 bytes"):
        ModelCard.from_json(record)


def test_real_scans_match_only_their_own_copies(data):
    scans = [row.open_image().grey for row in load_dataset(data / "BrEaST").rows[::6]]
    card = build_card(scans[:21])
    matches = [card.was_trained_on(Image.from_array(ALTERATIONS["all"](scan))) for scan in scans]
    assert matches == [True] * 21 + [False] * 21
