"""The outlining network and its training. Needs PyTorch."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lobula.models.assist.inputs import OUTPUT_CHANNEL_COUNT, SUBPIXEL_COUNT, InputPlanes
from lobula.training.assist.examples import Example
from lobula.training.assist.image_bank import ImageBank, build_image_bank
from lobula.training.assist.samples import Batch, blur, sample_batch, sample_corrections
from lobula.training.networks.backbone import Residual, build_convolution, build_resnet18

log = logging.getLogger(__name__)

SEED = 0
BATCH_SIZE, LEARNING_RATE = 16, 1e-3
# The extra loss weight of spicules and notches: the pixels that smoothing the mask would flip.
_DETAIL_WEIGHT = 4.0
_WARM_UP_STEP_COUNT = 50
_LOG_INTERVAL = 100


class Stage(NamedTuple):
    step_count: int
    mammogram_fraction: float
    decays: bool

    def compute_learning_rate(self, step: int) -> float:
        """Return the rate at `step`: a warm-up, then a plateau or a linear decay to zero."""
        remaining_fraction = (self.step_count + 1 - step) / self.step_count if self.decays else 1
        return LEARNING_RATE * min(step / _WARM_UP_STEP_COUNT, remaining_fraction)


def build_network(initial_weights: str | None = None) -> nn.Sequential:
    """Return a U-Net on three stages of a ResNet-18; `assist.inputs` describes its channels."""
    stem, pool, first, second, third = build_resnet18(3, len(InputPlanes._fields), initial_weights)
    eighth = _build_unet_level(nn.Sequential(third, nn.Dropout2d(0.1)), 256, 128, 128, 96)
    quarter = _build_unet_level(nn.Sequential(second, eighth), 96, 64, 64, 48)
    half = _build_unet_level(nn.Sequential(pool, first, quarter), 48, 64, 32, 24)
    return nn.Sequential(stem, half, nn.Conv2d(24, OUTPUT_CHANNEL_COUNT, 1))


def save_checkpoint(network: nn.Module, path: Path) -> None:
    torch.save({name: value.half() for name, value in network.state_dict().items()}, path)


def load_checkpoint(path: Path) -> nn.Sequential:
    network = build_network()
    network.load_state_dict(torch.load(path, weights_only=True))
    return network.eval()


def train_network(network: nn.Module, examples: list[Example], stage: Stage) -> None:
    """Train on `examples`. Each step also corrects some of the last step's predictions."""
    torch.set_flush_denormal(True)
    torch.manual_seed(SEED)
    bank = build_image_bank(examples, SEED)
    network.to(memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    thresholds = _compute_image_weights(bank, stage.mammogram_fraction).cumsum(0)
    corrections, start, loss_sums = None, time.perf_counter(), torch.zeros(4)
    for step in range(1, stage.step_count + 1):
        optimiser.param_groups[0]["lr"] = stage.compute_learning_rate(step)
        indices = torch.searchsorted(thresholds, torch.rand(BATCH_SIZE) * thresholds[-1])
        batch = sample_batch(bank, indices)
        if corrections is not None:
            batch = Batch(*map(torch.cat, zip(batch, corrections, strict=True)))
        outputs = network(batch.inputs.contiguous(memory_format=torch.channels_last))
        logits, scores = split_outputs(outputs)
        losses = _compute_losses(logits, scores, batch)
        optimiser.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        # Correct a random subset of the masses, preferring fitted crops as inference does.
        is_fitted = InputPlanes(*batch.inputs[:, :, 0, 0].T).is_fitted
        priority = batch.has_mass * (torch.rand(len(logits)) + 0.3 * is_fitted)
        selected = priority.topk(BATCH_SIZE * 3 // 8).indices
        corrections = sample_corrections(
            Batch(*(values[selected] for values in batch)), logits.detach()[selected]
        )
        loss_sums += losses.detach()
        if step % _LOG_INTERVAL == 0:
            means = (loss_sums / _LOG_INTERVAL).round(decimals=3)
            log.info("step %d, %.0f s: %s", step, time.perf_counter() - start, means)
            loss_sums.zero_()
    network.eval()


def _compute_image_weights(bank: ImageBank, mammogram_fraction: float) -> Tensor:
    ultrasound_weights, mammogram_weights = (
        is_selected / is_selected.sum().clamp(min=1)
        for is_selected in (~bank.is_mammogram, bank.is_mammogram)
    )
    return ultrasound_weights.lerp(mammogram_weights, mammogram_fraction)


def split_outputs(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mask logits at the input's size, and (n, 2) logits of Dice and presence."""
    logits = functional.pixel_shuffle(outputs[:, :SUBPIXEL_COUNT], 2)
    return logits, outputs[:, SUBPIXEL_COUNT:].mean((2, 3))


def _compute_losses(logits: Tensor, scores: Tensor, batch: Batch) -> Tensor:
    """Return the weighted losses of the mask (two), the expected Dice and the presence."""
    masks, axes, has_mass = batch.masks, (1, 2, 3), batch.has_mass.float()
    compute_entropy = functional.binary_cross_entropy_with_logits
    is_fitted = InputPlanes(*batch.inputs.split(1, 1)).is_fitted
    detail = (2 * (masks - blur(masks, 3)).abs() - 0.8).clamp(min=0)
    weights = 1 + _DETAIL_WEIGHT * is_fitted * detail
    entropy = compute_entropy(logits, masks, weights, reduction="none").mean(axes)
    probabilities, predicted = logits.sigmoid(), logits > 0
    soft_dice = 2 * (probabilities * masks).sum(axes) / ((probabilities + masks).sum(axes) + 1)
    total_area = (predicted + masks).sum(axes) + batch.cropped_areas + 1
    dice = 2 * (predicted * masks).sum(axes) / total_area
    return torch.stack(
        [
            (entropy * has_mass).mean(),
            ((1 - soft_dice) * has_mass).mean(),
            0.5 * compute_entropy(scores[:, 0], dice, has_mass),
            0.3 * compute_entropy(scores[:, 1], 0.005 + 0.99 * has_mass),
        ]
    )


def _build_unet_level(
    deeper: nn.Module,
    deeper_channels: int,
    skip_channels: int,
    merged_channels: int,
    out_channels: int,
) -> nn.Sequential:
    """Return one U-Net level; `deeper` halves the resolution and outputs `deeper_channels`."""
    up = nn.Sequential(
        deeper, build_convolution(deeper_channels, merged_channels, 1), nn.Upsample(scale_factor=2)
    )
    return nn.Sequential(
        Residual(up, build_convolution(skip_channels, merged_channels, 1)),
        nn.ReLU(inplace=True),
        build_convolution(merged_channels, out_channels),
        nn.ReLU(inplace=True),
    )
