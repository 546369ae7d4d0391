"""Grey-level features of a lesion's margin, interior and surroundings, from its patch.

Distances are in lesion radii, and the sampling bands are wide enough to tolerate an inexact
outline.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lobula.features.crops import FloatImage
from lobula.features.patch import LesionBox, Patch, extract_patch
from lobula.geometry.curve import STANDARD_DIAMETER
from lobula.geometry.measure import Geometry
from lobula.geometry.rings import compute_norms, resample_ring, smooth_ring
from lobula.io.image import Image

Values = NDArray[np.floating]

_SECTOR_FEATURES = (
    *("margin_edge", "margin_step", "margin_abruptness", "margin_alignment"),
    *("rim_brightness", "rim_line", "tissue_draping"),
)
GREY_FEATURES = (
    "margin_weakest",
    *(f"{name}_{sector}" for sector in ("top", "side", "bottom") for name in _SECTOR_FEATURES),
    *(f"echo_{name}" for name in ("level", "darkest", "spread", "grain", "fading")),
    *(f"posterior_{name}" for name in ("level", "contrast", "near", "darkest", "streaks")),
    *(f"tissue_layering_{name}" for name in ("above", "beside", "below")),
)

_RAY_COUNT = 128
_STEPS = np.arange(-6, 10)  # Along each outward normal; 0 is on the outline.
_STEP_RADII = 0.06


def compute_grey_features(image: Image, geometry: Geometry) -> dict[str, float]:
    return compute_patch_features(
        extract_patch(image.grey, LesionBox.from_geometry(geometry)), geometry
    )


def compute_patch_features(patch: Patch, geometry: Geometry) -> dict[str, float]:
    """Return the grey-level features, prefixed margin, rim, echo, posterior or tissue."""
    # Speckle depends on the scanner and the zoom more than on the lesion.
    smoothed = ndimage.gaussian_filter(patch.values, 1.0, truncate=2.5)
    gradients = np.gradient(smoothed)
    features = {
        **_compute_margin_features(patch, smoothed, gradients, geometry),
        **_compute_echo_features(patch, smoothed),
        **_compute_posterior_features(patch, smoothed),
        **_compute_tissue_features(patch, gradients),
    }
    return {name: float(value) for name, value in features.items()}


def _compute_margin_features(
    patch: Patch, smoothed: FloatImage, gradients: tuple[FloatImage, ...], geometry: Geometry
) -> dict[str, float]:
    ring = smooth_ring(resample_ring(geometry.curve.points, _RAY_COUNT), 2.5)
    tangents = np.roll(ring, -1, axis=0) - np.roll(ring, 1, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(compute_norms(tangents), 1e-9)[:, None]
    rays = (
        ring[:, None] + normals[:, None] * (_STEPS * _STEP_RADII * STANDARD_DIAMETER / 2)[:, None]
    )
    positions = patch.from_image(geometry.curve.to_image(rays))
    coordinates = np.stack([positions[..., 1], positions[..., 0]]) - 0.5
    profile, dy, dx = (
        ndimage.map_coordinates(values_2d, coordinates, order=1, mode="nearest")
        for values_2d in (smoothed, *gradients)
    )
    scan_mask = ndimage.map_coordinates(patch.in_scan, coordinates, order=0, mode="nearest")

    def get_band(values: Values, first: int, last: int) -> Values:
        return values[:, first - _STEPS[0] : last - _STEPS[0] + 1]

    # Average over neighbouring rays: a border is continuous across them, and speckle is not.
    radial_gradient = ndimage.uniform_filter1d(np.gradient(profile, axis=1), 7, axis=0, mode="wrap")
    edge = get_band(radial_gradient, -3, 3).max(axis=1)
    step = get_band(profile, 1, 4).mean(axis=1) - get_band(profile, -5, -2).mean(axis=1)
    near, far = get_band(profile, 1, 3).mean(axis=1), get_band(profile, 6, 9).mean(axis=1)
    outward = positions[:, -1] - positions[:, 0]
    outward /= np.maximum(compute_norms(outward), 1e-9)[:, None]
    radial = (dx * outward[:, :1] + dy * outward[:, 1:]) ** 2
    energy = dx**2 + dy**2
    in_scan = scan_mask[:, 3 - _STEPS[0]] + 1e-3
    sectors = {
        "top": np.maximum(-normals[:, 1], 0) ** 2,
        "side": normals[:, 0] ** 2,
        "bottom": np.maximum(normals[:, 1], 0) ** 2,
    }
    features = {"margin_weakest": np.sort(edge)[: _RAY_COUNT // 4].mean()}
    for sector, sector_weights in sectors.items():
        weights = sector_weights * in_scan / max((sector_weights * in_scan).sum(), 1e-9)
        on_edge, outside = (
            weights
            @ get_band(radial, *span).mean(axis=1)
            / (weights @ get_band(energy, *span).mean(axis=1) + 1e-5)
            for span in ((-2, 2), (3, 7))
        )
        features |= {
            f"margin_edge_{sector}": weights @ edge,
            f"margin_step_{sector}": weights @ step,
            f"margin_abruptness_{sector}": weights @ edge / (abs(weights @ step) + 0.15),
            f"margin_alignment_{sector}": on_edge,
            f"rim_brightness_{sector}": weights @ (near - far),
            f"rim_line_{sector}": weights @ get_band(radial_gradient, 0, 5).min(axis=1),
            f"tissue_draping_{sector}": outside,
        }
    return features


def _compute_echo_features(patch: Patch, smoothed: FloatImage) -> dict[str, float]:
    x, y = patch.compute_offsets()
    core = x**2 + y**2 < 0.45
    levels = np.sort(smoothed[core])
    local_mean = ndimage.uniform_filter(smoothed, 7)
    return {
        "echo_level": levels.mean(),
        "echo_darkest": levels[len(levels) // 10],
        "echo_spread": np.log(local_mean[core].std() + 0.02),
        "echo_grain": np.log(np.abs(smoothed - local_mean)[core].mean() + 0.005),
        "echo_fading": _compute_masked_mean(smoothed, core & (y < 0))
        - _compute_masked_mean(smoothed, core & (y > 0)),
    }


def _compute_posterior_features(patch: Patch, smoothed: FloatImage) -> dict[str, float]:
    x, y = patch.compute_offsets()
    is_below, is_central = (y > 1.1), np.abs(x) < 0.7
    posterior_level = _compute_masked_mean(smoothed, patch.in_scan & is_below & is_central)
    columns = smoothed[is_below[:, 0]][:, is_central[0]].mean(axis=0)
    return {
        "posterior_level": posterior_level,
        "posterior_contrast": posterior_level
        - _compute_masked_mean(
            smoothed, patch.in_scan & is_below & (np.abs(x) > 1), posterior_level
        ),
        "posterior_near": _compute_masked_mean(
            smoothed, patch.in_scan & is_below & (y < 1.6) & is_central, posterior_level
        ),
        "posterior_darkest": np.sort(columns)[: max(1, len(columns) // 4)].mean(),
        "posterior_streaks": np.log(columns.std() + 0.02),
    }


def _compute_tissue_features(patch: Patch, gradients: tuple[FloatImage, ...]) -> dict[str, float]:
    """Return the horizontal layering around the lesion, which a cancer disrupts."""
    x, y = patch.compute_offsets()
    x0, y0, x1, y1 = patch.bounds
    stretch = (x1 - x0) / ((y1 - y0) * patch.box.pixel_aspect)
    dy, dx = (gradients[0] * stretch) ** 2, gradients[1] ** 2
    # Erode the mask, so that the scan's edge does not count as a tissue plane.
    inner = ndimage.minimum_filter(patch.in_scan, 7, mode="nearest")
    regions = {
        "above": (y < -1.1) & (np.abs(x) < 1),
        "beside": (np.abs(y) < 1) & (np.abs(x) > 1.1),
        "below": (y > 1.1) & (np.abs(x) < 1),
    }
    return {
        f"tissue_layering_{name}": np.log(
            (_compute_masked_mean(dy, inner & region, 1e-3) + 1e-4)
            / (_compute_masked_mean(dx, inner & region, 3e-4) + 1e-4)
        )
        for name, region in regions.items()
    }


def _compute_masked_mean(
    values: FloatImage, region: NDArray[np.bool_], default: float = 0.4
) -> float:
    return float(values[region].mean()) if region.any() else default
