"""Fine-tuning the convolutional network that reads the lesion's patch. Needs PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image as PILImage
from PIL import ImageDraw
from torch import nn
from torch.nn import functional

from lobula.features.crops import FloatImage
from lobula.features.patch import MAX_VALUE, LesionBox, extract_patch
from lobula.features.shape import compute_shape_features
from lobula.models.layers import Network
from lobula.models.malignancy.image_network import (
    INPUT_SIZE,
    get_region_weights,
    scale_patch_values,
)
from lobula.training.layer_export_torch import from_torch
from lobula.training.malignancy import image_perturbations
from lobula.training.malignancy.lesions import Lesion, get_column
from lobula.training.networks import backbone
from lobula.training.networks.augmentation import augment_grey_levels
from lobula.training.networks.fitting import fit_network, run_channels_last

EPOCHS = 20
BATCH_SIZE = 16
LEARNING_RATE = 4e-4
# The stem, its pooling and the first stage: edges and textures need no retraining.
FROZEN_MODULE_COUNT = 3
AUXILIARY_LOSS_WEIGHT = 0.5
SEGMENTATION_LOSS_WEIGHT = 2.0
MIXUP_ALPHA = 0.3
_MASK_CELLS = 4  # per side of one cell of the network's map
_IRREGULARITY_FEATURES = ("hull_detour_2", "indentation_2", "hull_gap_2", "oval_detour_2")


class _RegionMeans(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weights = torch.from_numpy(get_region_weights())

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return torch.einsum("nchw,hwr->nrc", maps, self.weights).flatten(1)


def train_network(lesions: Sequence[Lesion], seed: int, epochs: int = EPOCHS) -> Network:
    """Train a network from a patch to each region's `IMAGE_OUTPUTS`, for `run_image_network`."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    body = backbone.build_resnet18(stage_count=3, weights=backbone.TORCHVISION_WEIGHTS).to(
        memory_format=torch.channels_last
    )
    frozen, tuned = (
        body[:FROZEN_MODULE_COUNT].eval().requires_grad_(False),
        body[FROZEN_MODULE_COUNT:],
    )
    targets, region_count = _build_targets(lesions), get_region_weights().shape[-1]
    width = region_count * backbone.STAGE_WIDTHS[2]
    head = nn.Sequential(nn.BatchNorm1d(width), nn.Dropout(0.3), nn.Linear(width, targets.shape[1]))
    nn.init.zeros_(head[-1].weight)
    # An auxiliary head, not shipped: segmenting the lesion makes the network attend to its margin.
    segmentation_head = nn.Sequential(
        nn.Conv2d(backbone.STAGE_WIDTHS[2], _MASK_CELLS**2, 1), nn.PixelShuffle(_MASK_CELLS)
    )
    network, region_means = nn.ModuleList([tuned, head, segmentation_head]), _RegionMeans()

    def compute_loss(indices: torch.Tensor) -> torch.Tensor:
        patches = np.array([_augment_patch(lesions[index], rng) for index in indices.tolist()])
        images, masks = _augment_batch(torch.from_numpy(patches))
        mixup_weight = float(rng.beta(MIXUP_ALPHA, MIXUP_ALPHA))
        images, masks, batch_targets = (
            torch.lerp(tensor, tensor.roll(1, 0), mixup_weight)
            for tensor in (images, masks, targets[indices])
        )
        maps = tuned(run_channels_last(frozen, images))
        outputs = head(region_means(maps))
        return (
            functional.binary_cross_entropy_with_logits(outputs[:, 0], batch_targets[:, 0])
            + AUXILIARY_LOSS_WEIGHT * functional.mse_loss(outputs[:, 1:], batch_targets[:, 1:])
            + SEGMENTATION_LOSS_WEIGHT
            * functional.binary_cross_entropy_with_logits(segmentation_head(maps), masks)
        )

    fit_network(network, compute_loss, len(lesions), epochs, BATCH_SIZE, LEARNING_RATE)
    return from_torch(nn.Sequential(body, _convert_head_to_convolution(head, region_count)))


def _build_targets(lesions: Sequence[Lesion]) -> torch.Tensor:
    """Return the pathology and two graded auxiliary targets, which carry more signal per image."""
    shapes = [compute_shape_features(lesion.geometry) for lesion in lesions]
    measures = np.array([[shape[name] for name in _IRREGULARITY_FEATURES] for shape in shapes])
    irregularity = ((measures - measures.mean(axis=0)) / measures.std(axis=0)).mean(axis=1)
    category = get_column(lesions, "category").astype(float)
    columns = [get_column(lesions, "malignant"), category - category.mean(), irregularity]
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)


def _augment_patch(lesion: Lesion, rng: np.random.Generator) -> FloatImage:
    """Return an augmented patch and its mask. Markings are independent of the pathology."""
    scan, box = (lesion.image.grey, lesion.outline), LesionBox.from_geometry(lesion.geometry)
    if rng.random() < 0.3:
        scan = image_perturbations.add_calipers(*scan, rng)
    if rng.random() < 0.15:
        scan = image_perturbations.add_text(*scan, rng)
    zoom = rng.uniform(0.45, 0.9) if rng.random() < 0.2 else 1.0
    if zoom < 1:
        scan = image_perturbations.resize_scan(*scan, rng, zoom)
    grey, outline = image_perturbations.adjust_gain_and_gamma(
        *scan, rng, *np.exp(rng.normal(0, (0.2, 0.15)))
    )
    box_scale = zoom * math.exp(rng.normal(0, 0.06))
    box = replace(
        box,
        x=zoom * rng.normal(box.x, 0.04 * box.half_width),
        y=zoom * rng.normal(box.y, 0.04 * box.half_height),
        half_width=box_scale * rng.normal(1, 0.04) * box.half_width,
        half_height=box_scale * rng.normal(1, 0.04) * box.half_height,
    )
    if rng.random() < 0.15:  # A shallower, narrower field of view.
        _, _, right, bottom = box.expand(rng.uniform(0.2, 1), 0, rng.uniform(0.4, 1.3))
        grey = grey[: round(bottom), : round(right)]
    patch, mask = extract_patch(grey, box, INPUT_SIZE), PILImage.new("F", (INPUT_SIZE,) * 2)
    ImageDraw.Draw(mask).polygon(patch.from_image(outline.points).ravel().tolist(), 1.0)
    planes = np.stack([patch.values, np.asarray(mask)])
    return planes[..., ::-1] if rng.random() < 0.5 else planes


def _augment_batch(planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    values, masks = planes.split(1, dim=1)
    values = torch.cat(
        [torch.lerp(values, MAX_VALUE * augment_grey_levels(values / MAX_VALUE), 0.7), masks], dim=1
    )
    shear = torch.eye(2, 3).repeat(len(values), 1, 1)
    shear[:, 0, 1], shear[:, 1, 0] = torch.randn(2, len(values)) * torch.tensor([[0.06], [0.1]])
    grid = functional.affine_grid(shear, values.shape, align_corners=False)
    sheared = functional.grid_sample(values, grid, padding_mode="reflection", align_corners=False)
    return scale_patch_values(sheared[:, :1]), functional.avg_pool2d(
        sheared[:, 1:], 16 // _MASK_CELLS
    )


@torch.no_grad()
def _convert_head_to_convolution(head: nn.Sequential, region_count: int) -> nn.Conv2d:
    """Return the linear `head` as a 1 x 1 convolution, applied before the regions are pooled."""
    width = head[0].num_features
    bias = head(torch.zeros(1, width))[0]
    weight = (head(torch.eye(width)) - bias).reshape(region_count, width // region_count, len(bias))
    layer = nn.Conv2d(width // region_count, region_count * len(bias), 1)
    layer.weight.copy_(weight.transpose(1, 2).reshape(layer.weight.shape))
    layer.bias.copy_(bias.repeat(region_count) / region_count)
    return layer
