"""Regenerate the encoder's expected tokens. Needs PyTorch and Hugging Face's transformers.

python -m tests.models.save_encoder_outputs
"""

from pathlib import Path

import numpy as np

EXPECTED_FILE = Path(__file__).with_name("encoder_outputs.npz")
CROP_SIZES = (126, 168)
TOKEN_INDICES = [0, 13, 40, 80]  # In row-major order.


def create_synthetic_crop(size):
    """A bright lobed mass on a textured gradient, without symmetry."""
    y, x = np.mgrid[:size, :size] / size
    offset = x - 0.45 + 1j * (y - 0.55)
    radius = np.abs(offset) / (0.28 + 0.04 * np.cos(5 * np.angle(offset)))
    texture = np.sin(90 * x * y) * np.cos(70 * x + 40 * y**2)
    return (0.2 + 0.2 * x + 0.4 / (1 + radius**12) + 0.08 * texture).astype(np.float32)


def main():
    import torch
    from transformers import Dinov2Model

    from lobula.models.encoder import OUTPUT_BLOCKS
    from lobula.training.encoder import export

    model = Dinov2Model.from_pretrained(export.SOURCE_REPOSITORY).eval().requires_grad_(False)
    expected = {}
    for precision in ("float32", "int8"):
        for size in CROP_SIZES:
            rgb = (create_synthetic_crop(size)[..., None] - export.RGB_MEAN) / export.RGB_STD
            output = model(torch.tensor(rgb).permute(2, 0, 1)[None], output_hidden_states=True)
            tokens = torch.stack([output.hidden_states[block][0, 1:] for block in OUTPUT_BLOCKS])
            tokens = torch.nn.functional.layer_norm(tokens, tokens.shape[-1:], eps=1e-6)
            expected[f"{precision}_{size}"] = tokens[:, TOKEN_INDICES].numpy().astype(np.float16)
        for module in model.modules():
            if isinstance(module, torch.nn.Linear):
                weight, scale = export.quantize_weight(module.weight.numpy())
                module.weight.copy_(torch.tensor(weight * scale[:, None]))
    np.savez_compressed(EXPECTED_FILE, **expected)


if __name__ == "__main__":
    main()
