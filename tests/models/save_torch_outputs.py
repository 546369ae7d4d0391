"""Regenerate the small model file that holds PyTorch's reference outputs. Needs PyTorch.

python -m tests.models.save_torch_outputs
"""

from pathlib import Path

import torch
from torch import nn

from lobula.models.archive import Model, save_model
from lobula.models.card import ModelCard
from lobula.training.layer_export_torch import from_torch
from lobula.training.networks.backbone import Residual, build_convolution, build_pooled_head


def build_example_networks():
    block = Residual(
        nn.Sequential(build_convolution(4, 6, 3, 2), nn.ReLU(), build_convolution(6, 6)),
        build_convolution(4, 6, 1, 2),
    )
    stem = nn.Sequential(build_convolution(2, 4, 7, 2), nn.MaxPool2d(3, 2, 1))
    level = Residual(
        nn.Sequential(build_convolution(3, 3, 3, 2), nn.Tanh(), nn.Upsample(scale_factor=2))
    )
    return {
        "classifier": (
            nn.Sequential(stem, block, build_pooled_head(6, 3, 0.5), nn.Softmax(dim=1)),
            (2, 2, 21, 18),
        ),
        "segmenter": (
            nn.Sequential(level, nn.Conv2d(3, 2, 5, padding=2), nn.Sigmoid()),
            (2, 3, 6, 8),
        ),
        "pool": (nn.MaxPool2d(3, 2, 1), (1, 2, 5, 6)),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    networks, arrays = {}, {}
    for name, (module, shape) in build_example_networks().items():
        for part in module.modules():
            if isinstance(part, nn.BatchNorm2d):
                for values in (part.weight, part.bias, part.running_mean, part.running_var):
                    nn.init.uniform_(values, 0.2, 1.5)
        x = torch.randn(shape)
        networks[name] = from_torch(module)
        arrays[f"{name} input"] = x.movedim(1, -1).contiguous().numpy()
        arrays[f"{name} output"] = module.eval()(x).detach().movedim(1, -1).contiguous().numpy()
    card = ModelCard("PyTorch outputs", "1", "test", "other")
    save_model(
        Path(__file__).with_name("torch_outputs.lobula-model"), Model(card, networks, arrays)
    )
