"""Augmented training crops with simulated clicks, boxes and corrections. Needs PyTorch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lobula.models.assist.inputs import (
    CLICK_HEIGHT,
    CLICK_SIGMA_PX,
    CONTEXT_FACTOR,
    INPUT_SIZE,
    InputPlanes,
)
from lobula.training.assist.examples import CANVAS_SIZE
from lobula.training.assist.image_bank import CLICK_COUNT, ImageBank
from lobula.training.networks.augmentation import sample_smooth_noise, sample_uniform

# The fractions of a batch with a crop centred on a click, and with a box. The rest have a click
# in a crop fitted to a rough estimate of the mass.
_CENTRED_FRACTION, _BOX_FRACTION = 0.42, 0.33
_TISSUE_CLICK_FRACTION = 0.16


class Batch(NamedTuple):
    inputs: Tensor  # (n, channels, INPUT_SIZE, INPUT_SIZE)
    masks: Tensor  # (n, 1, INPUT_SIZE, INPUT_SIZE): each pixel's fraction of mass
    has_mass: Tensor  # (n,): False for a click on other tissue
    cropped_areas: Tensor  # (n,): the mass's area outside the crop, in input pixels


def sample_batch(bank: ImageBank, indices: Tensor) -> Batch:
    """Return one randomly augmented and prompted crop of each image in `indices`."""
    count = len(indices)
    is_mammogram = bank.is_mammogram[indices]
    mode = torch.rand(count)
    is_centred, has_box = mode < _CENTRED_FRACTION, mode > 1 - _BOX_FRACTION
    has_mass = has_box | (torch.rand(count) > _TISSUE_CLICK_FRACTION)
    click = bank.clicks[indices, has_mass.long(), torch.randint(CLICK_COUNT, (count,))]

    # The crop is an upright rectangle in a warped space whose origin is the click.
    warp = _sample_warps(is_mammogram)
    low, high = ((bank.hulls[indices] - click[:, None]) @ warp).aminmax(dim=1)
    mass_size = high - low
    box_errors = (torch.rand(2, count, 2) * 2 - 1) * torch.where(
        torch.rand(count, 1) < 0.72, 0.1, 0.25
    )
    estimate_errors = torch.randn(2, count, 2) * _sample_log_uniform((count, 1), 0.06, 0.3)
    errors = torch.where(has_box[:, None], box_errors, estimate_errors.clamp(-0.4, 0.4))
    low, high = torch.stack([low, high]) + errors * mass_size
    low, high = low.clamp(max=-0.05 * mass_size), high.clamp(min=0.05 * mass_size)
    fitted_size = torch.where(
        has_mass[:, None], high - low, mass_size * _sample_log_uniform((count, 2), 0.4, 1.3)
    )
    fitted_centre = torch.where(
        has_mass[:, None], (low + high) / 2, fitted_size * (torch.rand(count, 2) - 0.5) * 0.6
    )
    centred_size = mass_size.amax(1, keepdim=True) * _sample_log_uniform((count, 1), 0.8, 7)
    fitted_size = fitted_size * CONTEXT_FACTOR * _sample_log_uniform((count, 1), 0.92, 1.12)
    crop_size = torch.where(is_centred[:, None], centred_size.clamp(max=900), fitted_size)
    centre = fitted_centre * ~is_centred[:, None]

    # Sampling at twice the resolution antialiases.
    elastic = sample_smooth_noise(count, 2, 7, 2 * INPUT_SIZE).permute(0, 2, 3, 1)
    elastic_size = torch.minimum(mass_size, crop_size) * torch.rand(count, 1) * 0.05
    warped = (
        _build_unit_grid(2 * INPUT_SIZE) * crop_size[:, None, None] / 2
        + elastic * elastic_size[:, None, None]
        + centre[:, None, None]
    )
    inverse = torch.linalg.inv_ex(warp).inverse
    positions = (
        warped[..., :1] * inverse[:, None, None, 0]
        + warped[..., 1:] * inverse[:, None, None, 1]
        + click[:, None, None]
    )
    planes = bank.planes[indices].float()
    pixel_area = crop_size.prod(1) / INPUT_SIZE**2 * _compute_determinants(inverse).abs()
    mass_area = planes[:, 1].sum((1, 2)) / 255 / pixel_area
    sampled = functional.grid_sample(planes, positions * (2 / CANVAS_SIZE) - 1, align_corners=False)
    text = _sample_screen_text(bank.screen_text, positions)
    grey, masks, text = functional.avg_pool2d(torch.cat([sampled / 255, text], 1), 2).split(1, 1)
    cropped_areas = (mass_area - masks.sum((1, 2, 3))).clamp(min=0) * is_centred
    positions = (positions[:, ::2, ::2] + positions[:, 1::2, 1::2]) / 2
    in_image = _sample_image_region(bank, indices, click, positions)
    masks = masks * in_image

    is_ultrasound = ~is_mammogram[:, None, None, None]
    grey = _augment_grey(grey, masks, in_image, is_ultrasound)
    # A bright mass on ultrasound stands for the rare echogenic ones, and for unknown modalities.
    grey = torch.where(is_ultrasound & _sample_flags(count, 0.03), 0.9 - 0.8 * grey, grey)
    has_surround = _sample_flags(count, 0.45) & (is_ultrasound | _sample_flags(count, 0.3))
    surround = torch.maximum(sample_uniform(count, -0.3, 0.2), text * _sample_flags(count, 0.7))
    grey = torch.where(in_image, grey, surround)
    grey = torch.maximum(grey, text * (is_ultrasound & _sample_flags(count, 0.15)))
    valid_mask = (in_image | has_surround).float()
    modality = (2.0 * is_ultrasound - 1) * _sample_flags(count, 0.8)

    zeros, is_boxed = torch.zeros_like(grey), has_box[:, None, None, None]
    inputs = InputPlanes(
        grey=standardise(255 * grey, valid_mask) * torch.where(modality < 0, -1, 1),
        valid_mask=valid_mask,
        modality=zeros + modality,
        is_fitted=zeros + ~is_centred[:, None, None, None],
        box=render_boxes(_jitter_mask_bounds(masks, box_errors)) * is_boxed,
        inside=render_clicks((0.5 - centre / crop_size) * INPUT_SIZE) * ~is_boxed,
        outside=zeros,
        previous_mask=zeros,
    )
    return Batch(torch.cat(inputs, 1), masks, has_mass, cropped_areas)


def sample_corrections(batch: Batch, logits: Tensor) -> Batch:
    """Return `batch` with the predicted `logits` as the outline to correct, and one more click.

    The prediction is distorted, because the network errs less on its training set than in use, and
    because readers also correct outlines that they drew.
    """
    count, planes = len(logits), InputPlanes(*batch.inputs.split(1, 1))
    grid = _build_unit_grid(INPUT_SIZE)
    strength = sample_uniform(count, -0.08, 0.16).clamp(min=0) * _sample_flags(count, 0.8)
    drift = sample_smooth_noise(count, 2, 5, INPUT_SIZE).permute(0, 2, 3, 1)
    drift = drift + grid * sample_uniform(count, -2, 2)
    previous = (
        functional.grid_sample(logits, grid + strength * drift, "bilinear", "border", False) > 0
    )
    offsets = (grid - (torch.rand(count, 1, 1, 2) * 1.4 - 0.7)) / (
        0.15 + 0.5 * torch.rand(count, 1, 1, 2)
    )
    in_ellipse = (offsets.square().sum(3)[:, None] < 1) & _sample_flags(count, 0.25)
    previous = torch.where(in_ellipse, _sample_flags(count, 0.5), previous) * planes.valid_mask

    errors = (batch.masks > 0.5).float() - previous
    thickness = (errors * (blur(errors, 2) + 2 * blur(errors, 6))).clamp(min=0)
    noise = torch.rand_like(errors) * _sample_log_uniform((count, 1, 1, 1), 0.03, 2)
    pixel_indices = (thickness * (1 + noise)).flatten(1).argmax(1)
    is_inside = batch.masks.flatten(1).gather(1, pixel_indices[:, None])[..., None, None] > 0.5
    click = render_clicks(
        torch.stack([pixel_indices % INPUT_SIZE, pixel_indices // INPUT_SIZE], 1) + 0.5
    )
    keeps_clicks = _sample_flags(count, 0.75)
    inputs = planes._replace(
        is_fitted=torch.ones_like(click),
        box=planes.box * _sample_flags(count, 0.5),
        inside=torch.maximum(planes.inside * keeps_clicks, click * is_inside),
        outside=torch.maximum(planes.outside * keeps_clicks, click * ~is_inside),
        previous_mask=2 * previous - 1,
    )
    return batch._replace(inputs=torch.cat(inputs, 1))


def standardise(grey: Tensor, valid_mask: Tensor) -> Tensor:
    """The batched equivalent of `features.crops.standardise_crops`."""
    weights = valid_mask / valid_mask.sum((2, 3), keepdim=True).clamp(min=1)
    centred = grey - (grey * weights).sum((2, 3), keepdim=True)
    return centred * valid_mask / ((centred**2 * weights).sum((2, 3), keepdim=True) + 1).sqrt()


def render_clicks(clicks: Tensor) -> Tensor:
    """The equivalent of `assist.inputs.render_clicks` for one click per sample, (n, 2)."""
    distances = torch.arange(INPUT_SIZE) + 0.5 - clicks[:, :, None]
    profiles = torch.exp(-0.5 * (distances / CLICK_SIGMA_PX) ** 2)
    profiles = profiles * (profiles >= 1e-4)
    return CLICK_HEIGHT * profiles[:, 1, None, :, None] * profiles[:, 0, None, None, :]


def render_boxes(corners: Tensor) -> Tensor:
    """The equivalent of `assist.inputs.render_box` for `corners` of shape (2, n, 2)."""
    centre, half_size = corners.mean(0), ((corners[1] - corners[0]) / 2).clamp(min=1)
    distances = (torch.arange(INPUT_SIZE) + 0.5 - centre[..., None]).abs() / half_size[..., None]
    farthest = torch.maximum(distances[:, 1, None, :, None], distances[:, 0, None, None, :])
    return torch.tanh(4 * (1 - farthest))


def blur(images: Tensor, sigma: float) -> Tensor:
    """Apply a Gaussian filter to square `images`."""
    steps = torch.arange(images.shape[-1])
    kernel = torch.exp(-0.5 * ((steps - steps[:, None]) / sigma) ** 2)
    kernel = kernel * (kernel > 1e-4)
    kernel = kernel / kernel.sum(1, keepdim=True)
    return kernel @ images @ kernel.T


def _sample_warps(is_mammogram: Tensor) -> Tensor:
    """Return 2 x 2 matrices that flip, rotate, shear and stretch. Ultrasound stays upright."""
    count = len(is_mammogram)
    angle = torch.where(is_mammogram, torch.rand(count) * 2 * math.pi, torch.randn(count) * 0.17)
    cosine, sine = angle.cos(), angle.sin()
    rotation = torch.stack([cosine, sine, -sine, cosine], 1).view(count, 2, 2)
    scales = _sample_log_uniform((count, 1, 2), 0.82, 1.22)
    scales[:, 0, 0] *= torch.randint(2, (count,)) * 2 - 1
    shear = (0.1 * torch.randn(count, 2, 2)).clamp(-0.25, 0.25) * (1 - torch.eye(2))
    return rotation @ (torch.eye(2) + shear) * scales


def _sample_image_region(
    bank: ImageBank, indices: Tensor, click: Tensor, positions: Tensor
) -> Tensor:
    """Return the mask of `positions` in the image, whose sides are randomly moved inwards."""
    count = len(indices)
    sides = torch.stack([torch.ones(count, 2), bank.sizes[indices] - 1])
    low, high = bank.hulls[indices].aminmax(dim=1)
    limits = torch.stack([torch.minimum(low, click - 4), torch.maximum(high, click + 4)])
    cuts_mass = torch.rand(2, count, 2) < 0.02
    limits = torch.where(cuts_mass, torch.lerp(limits, click, 0.7), limits)
    fractions = torch.rand(2, count, 2) * (torch.rand(2, count, 2) < 0.2)
    low, high = torch.lerp(sides, limits, torch.maximum(fractions, cuts_mass))[:, :, None, None]
    return ((positions > low) & (positions < high)).all(3)[:, None]


def _sample_screen_text(screen_text: Tensor, positions: Tensor) -> Tensor:
    count = len(positions)
    grid = positions * sample_uniform(count, 1.2, 3) / 1024 + torch.rand(count, 1, 1, 2) * 4
    return functional.grid_sample(
        screen_text.expand(count, -1, -1, -1), grid, padding_mode="reflection", align_corners=False
    )


def _augment_grey(grey: Tensor, masks: Tensor, in_image: Tensor, is_ultrasound: Tensor) -> Tensor:
    """Imitate other scanners, settings and harder masses; `grey` is from 0 to 1."""
    count = len(grey)

    def sample_strength(probability: float, maximum: float) -> Tensor:
        return sample_uniform(count, 0, maximum) * _sample_flags(count, probability)

    def sample_noise(knot_count: int) -> Tensor:
        return sample_smooth_noise(count, 1, knot_count, INPUT_SIZE)

    # Off the image, continue the mean, so that the filters below add no dark rim.
    area = in_image.sum((2, 3), keepdim=True).clamp(min=1)
    mean = (grey * in_image).sum((2, 3), keepdim=True) / area
    grey = torch.where(in_image, grey, mean)
    soft_mask = blur(masks, 3)
    # Another sample's texture, lower contrast of the mass, and a shadow or enhancement below it.
    texture = (grey - blur(grey, 6)).roll(1, 0)
    grey = grey + texture * sample_strength(0.35, 0.6) * torch.where(is_ultrasound, 1, 0.3)
    grey = grey + soft_mask * (mean - blur(grey, 6)) * sample_strength(0.25, 0.55) * is_ultrasound
    below = soft_mask.cumsum(2) / soft_mask.sum(2, keepdim=True).amax(3, keepdim=True).clamp(min=1)
    below = below ** sample_uniform(count, 1, 3)
    shadow = sample_strength(0.2, 0.85) - sample_strength(0.1, 0.5)
    grey = grey * (1 - below * shadow * is_ultrasound)

    grey = torch.lerp(grey, blur(grey, 0.9), sample_uniform(count, -0.9, 1.3).clamp(max=1))
    grey = torch.lerp(grey, blur(grey, 1.8), sample_strength(0.15, 1))
    noise = sample_noise(INPUT_SIZE) * sample_strength(0.3, 0.08)
    noise = noise + sample_noise(INPUT_SIZE // 2) * sample_strength(0.3, 0.12)
    noise = noise + sample_noise(10) * sample_strength(0.4, 0.12) + sample_noise(3) * 0.12
    grey = grey * (1 + noise * torch.where(is_ultrasound, 1, 0.4))
    grey = (grey - sample_strength(0.35, 0.5) * mean) * sample_uniform(count, 0.75, 1.3)
    grey = grey.clamp(1e-4, 1) ** _sample_log_uniform((count, 1, 1, 1), 0.55, 1.7)
    return grey + sample_strength(0.3, 0.06) * torch.sin(
        grey * sample_uniform(count, 4, 12) + sample_uniform(count, 0, 2 * math.pi)
    )


def _jitter_mask_bounds(masks: Tensor, errors: Tensor) -> Tensor:
    """Return the corners (2, n, 2) of each mask's bounds, moved by `errors` times its size."""
    is_covered = torch.stack([masks[:, 0].amax(1), masks[:, 0].amax(2)], 1) > 0.4
    steps = torch.arange(INPUT_SIZE)
    low = torch.where(is_covered, steps, INPUT_SIZE).amin(2)
    high = torch.where(is_covered, steps + 1, 0).amax(2)
    return torch.stack([low, high]) + errors * (high - low)


def _compute_determinants(matrices: Tensor) -> Tensor:
    return matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]


def _build_unit_grid(size: int) -> Tensor:
    """Return the x, y of pixel centres from -1 to 1, shape (size, size, 2)."""
    steps = (torch.arange(size) + 0.5) * (2 / size) - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def _sample_flags(count: int, probability: float) -> Tensor:
    return torch.rand(count, 1, 1, 1) < probability


def _sample_log_uniform(shape: tuple[int, ...], low: float, high: float) -> Tensor:
    return torch.empty(shape).uniform_(math.log(low), math.log(high)).exp()
