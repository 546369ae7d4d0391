"""Training of the ResNet on film. Needs PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from lobula.features.crops import Box, crop_box, scale_box
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.validation import repair_outline
from lobula.io.manifests.rows import Row
from lobula.lexicon import SHAPES
from lobula.models.layers import Network
from lobula.models.mammography.film_network import INPUT_SIZE, build_film_input
from lobula.training.layer_export_torch import from_torch
from lobula.training.networks.augmentation import sample_uniform
from lobula.training.networks.backbone import TORCHVISION_WEIGHTS, build_pooled_head, build_resnet18
from lobula.training.networks.fitting import fit_network, load_or_train

WEIGHTS = TORCHVISION_WEIGHTS
# Auxiliary targets, which add supervision on a small data set. They are never displayed.
MARGINS = ("CIRCUMSCRIBED", "OBSCURED", "MICROLOBULATED", "ILL_DEFINED", "SPICULATED")
_OUTPUT_COUNT = len(SHAPES) + 1 + len(MARGINS)
_CONTEXT_FACTOR = 1.5
_PATCH_SIZE = 160
# In mass diameters. The data set's crops end just below each mass.
_SIDE, _BELOW_CENTRE = 1.15, 0.48


@dataclass(frozen=True)
class Cycle:
    """The settings of one learning-rate cycle."""

    epochs: int
    learning_rate: float
    balance: float  # 1 would weigh every shape alike; round masses are rare
    max_zoom: float
    narrow_windows: bool


SEED = 0
FIRST_CYCLE = Cycle(28, 5e-4, balance=0.7, max_zoom=1.15, narrow_windows=False)
SECOND_CYCLE = Cycle(18, 4e-4, balance=0.55, max_zoom=1.3, narrow_windows=True)


@dataclass(frozen=True)
class Masses:
    planes: torch.Tensor  # (n, 2, _PATCH_SIZE, _PATCH_SIZE): grey from 0 to 1, and on the image
    shapes: torch.Tensor  # each class's fraction of the published label; zeros if none
    findings: torch.Tensor  # malignant, then the margins

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> "Masses":
        planes, shapes, findings = [], [], []
        for row in rows:
            image, (outline, *_) = row.load()
            crop_bounds = scale_box(
                _compute_training_bounds(measure(repair_outline(outline))), _CONTEXT_FACTOR
            )
            grey, valid_mask = crop_box(image.grey, crop_bounds, _PATCH_SIZE)
            planes.append(np.array([grey / 255, valid_mask], np.float32))
            terms, margins = (
                row.extra[key].split("-") for key in ("shape_as_published", "margins")
            )
            shapes.append([shape.upper() in terms for shape in SHAPES])
            findings.append([bool(row.malignant), *(margin in margins for margin in MARGINS)])
        shape_fractions = functional.normalize(torch.tensor(shapes).float(), p=1)
        return cls(
            torch.from_numpy(np.array(planes)), shape_fractions, torch.tensor(findings).float()
        )

    def sample_batch(self, indices: torch.Tensor, cycle: Cycle) -> torch.Tensor:
        """Return shifted, zoomed, rotated, flipped and windowed inputs.

        They are never stretched, which would change the shape.
        """
        count = len(indices)
        angle = math.pi / 2 * torch.randint(4, (count,)) + 0.35 * (2 * torch.rand(count) - 1)
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(
            -1, 2, 2
        )
        rotation[:, :, 0] *= torch.randint(2, (count, 1)) * 2 - 1
        # Readers outline more tightly than this set does.
        zoom = sample_uniform(count, math.log(0.72), math.log(cycle.max_zoom)).exp()[:, 0]
        warp = (
            torch.cat([rotation * zoom, 0.08 * torch.randn(count, 2, 1)], dim=2) / _CONTEXT_FACTOR
        )
        grid = functional.affine_grid(
            warp, [count, 2, 2 * INPUT_SIZE, 2 * INPUT_SIZE], align_corners=False
        )
        warped = functional.grid_sample(self.planes[indices], grid, "bilinear", "border", False)
        grey, valid_mask = functional.avg_pool2d(warped, 2).split(1, dim=1)
        if cycle.narrow_windows:
            grey = torch.where(sample_uniform(count, 0, 1) < 0.5, _apply_narrow_window(grey), grey)
        grey = grey.clamp(min=1e-3) ** sample_uniform(count, -0.7, 0.7).exp()
        inputs = build_film_input(255 * grey.numpy(), valid_mask.numpy() > 0.5)
        return torch.from_numpy(inputs).contiguous(memory_format=torch.channels_last)


def _compute_training_bounds(geometry: Geometry) -> Box:
    ellipse = geometry.equivalent_ellipse
    diameter = 2 * math.sqrt(
        ellipse.semi_major * math.sqrt(ellipse.semi_major * ellipse.semi_minor)
    )
    x, y = ellipse.centre
    side, bottom = _SIDE * diameter, y + _BELOW_CENTRE * diameter
    return x - side / 2, bottom - side, x + side / 2, bottom


def _apply_narrow_window(grey: torch.Tensor) -> torch.Tensor:
    """Apply a window about as wide as each image's range, which may clip either end."""
    low, high = grey.amin((2, 3), keepdim=True), grey.amax((2, 3), keepdim=True)
    black, white = sample_uniform(len(grey), -0.25, 0.12), sample_uniform(len(grey), 0.85, 1.1)
    return (((grey - low) / (high - low + 1e-3) - black) / (white - black)).clamp(0, 1)


def build_shape_network() -> nn.Sequential:
    """Return a network whose outputs are the shapes, malignancy and the margins."""
    return nn.Sequential(
        build_resnet18(stage_count=3, weights=WEIGHTS),
        build_pooled_head(256, _OUTPUT_COUNT, dropout=0.3),
    )


def train_shape_network(network: nn.Module, masses: Masses, cycle: Cycle) -> None:
    weights = masses.shapes.mean(dim=0) ** -cycle.balance
    weights /= (masses.shapes @ weights).mean()

    def compute_loss(indices: torch.Tensor) -> torch.Tensor:
        shapes, findings = network(masses.sample_batch(indices, cycle)).tensor_split(
            [len(SHAPES)], dim=1
        )
        shape_loss = functional.cross_entropy(shapes, masses.shapes[indices], weights)
        auxiliary_loss = functional.binary_cross_entropy_with_logits(
            findings, masses.findings[indices]
        )
        return shape_loss + 3 * auxiliary_loss

    fit_network(network, compute_loss, len(masses.planes), cycle.epochs, 32, cycle.learning_rate)


def train_film_network(rows: Sequence[Row], work_directory: Path) -> Network:
    masses = Masses.from_rows(rows)
    first = load_or_train(
        build_shape_network,
        lambda network: train_shape_network(network, masses, FIRST_CYCLE),
        work_directory / "resnet.pt",
        SEED,
    )
    refined = load_or_train(
        lambda: first,
        lambda network: train_shape_network(network, masses, SECOND_CYCLE),
        work_directory / "resnet-refined.pt",
        SEED + 1,
    )
    return from_torch(refined)
