"""The first stages of an ImageNet ResNet-18, for greyscale images. Needs PyTorch.

Networks are plain `nn.Sequential`s of the modules that `layer_export_torch` can convert.
"""

import torch
from torch import nn

TIMM_WEIGHTS = "timm/resnet18.a1_in1k"
TORCHVISION_WEIGHTS = "timm/resnet18.tv_in1k"
WEIGHTS_CREDIT = {
    TIMM_WEIGHTS: (
        "Initial weights: timm's resnet18.a1_in1k (Apache 2.0), trained on ImageNet. "
        "Wightman R, Touvron H, Jégou H. ResNet strikes back. arXiv:2110.00476"
    ),
    TORCHVISION_WEIGHTS: (
        "Initial weights: torchvision's ResNet-18 (BSD 3-Clause), trained on ImageNet. "
        "He K et al. Deep residual learning for image recognition. arXiv:1512.03385"
    ),
}
STAGE_WIDTHS = (64, 128, 256, 512)


class Residual(nn.Module):
    def __init__(self, main: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.main = main
        self.shortcut = nn.Sequential() if shortcut is None else shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.main(x) + self.shortcut(x)


def build_convolution(
    in_channels: int, out_channels: int, size: int = 3, stride: int = 1
) -> nn.Sequential:
    """Return a convolution followed by batch normalisation."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
    )


def build_resnet18(
    stage_count: int = 3, channels: int = 1, weights: str | None = TIMM_WEIGHTS
) -> nn.Sequential:
    """Return [stem, max pool, stage 1, stage 2, ...], each stage a Sequential of two blocks.

    The first input channel takes grey values of about zero mean and unit variance; further channels
    start with zero weights. The output has `STAGE_WIDTHS[stage_count - 1]` channels at 1 / 2 **
    (stage_count + 1) of the input size. If `weights` is None, the weights are random.
    """
    stem = build_convolution(channels, 64, 7, 2)
    network = nn.Sequential(nn.Sequential(stem, nn.ReLU(inplace=True)), nn.MaxPool2d(3, 2, 1))
    sources = {("conv1", "bn1"): stem}
    in_channels = 64
    for number, width in enumerate(STAGE_WIDTHS[:stage_count], start=1):
        stage = nn.Sequential()
        for index in range(2):
            name, stride = f"layer{number}.{index}", width // in_channels
            first, second = (
                build_convolution(in_channels, width, 3, stride),
                build_convolution(width, width),
            )
            sources[f"{name}.conv1", f"{name}.bn1"] = first
            sources[f"{name}.conv2", f"{name}.bn2"] = second
            shortcut = None
            if stride > 1:
                shortcut = build_convolution(in_channels, width, 1, stride)
                sources[f"{name}.downsample.0", f"{name}.downsample.1"] = shortcut
            main = nn.Sequential(first, nn.ReLU(inplace=True), second)
            stage.append(nn.Sequential(Residual(main, shortcut), nn.ReLU(inplace=True)))
            in_channels = width
        network.append(stage)
    if weights is not None:
        _load_pretrained(sources, channels, weights)
    return network


def build_pooled_head(in_channels: int, out_channels: int, dropout: float = 0.0) -> nn.Sequential:
    """Return a head that maps a feature map to one row of logits."""
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(in_channels, out_channels),
    )


def _load_pretrained(
    sources: dict[tuple[str, str], nn.Sequential], channels: int, hub_name: str
) -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    weights = load_file(hf_hub_download(hub_name, "model.safetensors"))
    # A grey image has equal red, green and blue channels, so their filters are summed.
    grey = weights["conv1.weight"].sum(dim=1, keepdim=True)
    weights["conv1.weight"] = torch.cat([grey, torch.zeros(64, channels - 1, 7, 7)], dim=1)
    for names, modules in sources.items():
        for name, module in zip(names, modules, strict=True):
            module.load_state_dict({key: weights[f"{name}.{key}"] for key in module.state_dict()})
