"""Splitting a mask with several values into lesions, despite interpolation and compression.

Values are differences from the background, of shape (rows, columns, channels). A pixel's
magnitude is its largest absolute difference.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from skimage.measure import label as label_equal_values

from lobula.geometry.raster import Mask
from lobula.io.outline_formats.mask_rule import INNER_COMPONENT_WARNING, MaskRegion
from lobula.io.outline_formats.outline_collector import OutlineCollector

Values = NDArray[Any]

NOT_A_MASK = (
    "this looks like a picture, not a mask. A mask has one value for the background "
    "and one for each lesion."
)

_SOFT_EDGE_WARNING = "The mask has soft edges; each lesion was cut at half its value."
_SOFT_EDGE_PIXELS = 4
_MAX_NAMED_LABEL = 255
_MAX_LEVELS = 12
_MAX_PLATEAUS = 40
_MAX_TOUCHING_PATCHES = 24
_MAX_COMPONENTS = 5000
_NOISE_FLOOR = 0.06  # of the largest magnitude
_LEVEL_TOLERANCE = 0.2  # of the level's magnitude
_MIN_INNER_CONTACT = 0.65  # of a patch's perimeter
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


def split_labels(collector: OutlineCollector, values: Values, is_lossy: bool) -> list[MaskRegion]:
    """The regions of `values`, in which the background is 0."""
    values = np.atleast_3d(values)
    is_marked = np.logical_or.reduce([channel != 0 for channel in np.moveaxis(values, 2, 0)])
    rows, columns = np.flatnonzero(is_marked.any(axis=1)), np.flatnonzero(is_marked.any(axis=0))
    if len(rows) == 0:
        return []
    top, left = (max(0, int(axis[0]) - _SOFT_EDGE_PIXELS) for axis in (rows, columns))
    bottom, right = (axis[-1] + 1 + _SOFT_EDGE_PIXELS for axis in (rows, columns))
    values = values[top:bottom, left:right]
    # One number for each colour; a channel's difference lies between -255 and 255.
    labels = values[..., 0]
    for channel in range(1, values.shape[2]):
        labels = labels.astype(np.int32) * 2**9 + values[..., channel].astype(np.int32)
    is_exact = not is_lossy and _is_label_map(labels)
    if not is_exact:
        labels = _quantize(collector, values.astype(np.float32))
        collector.warnings.append(_SOFT_EDGE_WARNING)
    is_named = is_exact and values.shape[2] == 1
    components, component_count = ndimage.label(labels != 0, _EIGHT_NEIGHBOURS)
    if component_count > _MAX_COMPONENTS:
        raise collector.create_error(NOT_A_MASK)
    regions = []
    for index, box in enumerate(ndimage.find_objects(components), 1):
        component = np.where(components[box] == index, labels[box], 0)
        component_values = values[box].astype(np.float32)
        for mask in _split_component(collector, component, component_values):
            level = abs(float(np.median(component_values[..., 0][mask]))) if is_named else 0
            name = f"{level:.0f}" if is_named and level <= _MAX_NAMED_LABEL else ""
            regions.append(MaskRegion(mask, name, (left + box[1].start, top + box[0].start)))
    return regions


def has_soft_edges(values: Values) -> bool:
    """Whether in-between values only line the edge, as after resizing or JPEG compression."""
    top = float(values.max())
    inside = values >= top / 2
    between = (values > top / 5) & (values < top * 4 / 5)
    away_from_edge = _get_local_range(inside.view(np.uint8), 2 * _SOFT_EDGE_PIXELS + 1) == 0
    return bool(
        between.sum() <= inside.sum() and (between & away_from_edge).sum() <= between.sum() / 20
    )


def is_smooth(probabilities: Values) -> bool:
    """Whether the map is mostly near 0, and free of an image's texture elsewhere."""
    is_raised = probabilities > 0.1
    curvature = np.abs(ndimage.laplace(probabilities))[is_raised]
    return bool(is_raised.mean() < 0.5 and np.median(curvature) < 0.01)


def _get_magnitude(values: Values) -> Values:
    return np.maximum.reduce([np.abs(values[..., channel]) for channel in range(values.shape[-1])])


def _get_local_range(values: Values, size: int) -> Values:
    sizes = (size, size, 1)[: values.ndim]
    return np.asarray(ndimage.maximum_filter(values, sizes) - ndimage.minimum_filter(values, sizes))


def _find_interior(labels: Values) -> Mask:
    """The non-zero pixels that equal their four neighbours."""
    padded = np.pad(labels, 1)
    is_interior = (labels != 0) & (labels == padded[:-2, 1:-1]) & (labels == padded[2:, 1:-1])
    return np.asarray(is_interior & (labels == padded[1:-1, :-2]) & (labels == padded[1:-1, 2:]))


def _is_label_map(labels: Values) -> bool:
    """Whether `labels` are constant patches, at most with interpolated edges, and free of noise."""
    is_marked, is_interior = labels != 0, _find_interior(labels)
    distinct = np.unique(labels[is_marked])
    if len(distinct) == 1:
        return True
    if is_interior.sum() < 0.3 * is_marked.sum():
        return False
    if len(np.unique(labels[is_interior])) == len(distinct):
        return True
    if ndimage.minimum_filter(is_marked & ~is_interior, 3 * _SOFT_EDGE_PIXELS).any():
        return False
    # Compression and Lanczos resampling scatter faint pixels around an edge.
    components, _ = ndimage.label(is_marked)
    return len(distinct) <= 8 or bool((np.bincount(components.ravel()) < 16).sum() <= 3)


def _quantize(collector: OutlineCollector, values: Values) -> Values:
    """For each pixel, the index of the nearest plateau's value; 0 is the background."""
    magnitude = _get_magnitude(values)
    top = float(magnitude.max())
    smoothed = ndimage.uniform_filter(values, (3, 3, 1))
    is_plateau = _get_magnitude(_get_local_range(smoothed, 5)) < _LEVEL_TOLERANCE * magnitude
    is_plateau &= magnitude > _NOISE_FLOOR * top
    levels = _find_levels(smoothed[is_plateau])
    labels = np.zeros(magnitude.shape, np.uint8)
    error = magnitude.copy()
    for index, level in enumerate(levels, 1):
        distance = _get_magnitude(values - level)
        labels[distance < error] = index
        error = np.minimum(distance, error)
    if 0 < len(levels) <= _MAX_LEVELS and _is_piecewise_constant(labels, error, is_plateau, top):
        # A colour's chroma is stored at half resolution, so its edge is nearer to no level.
        if len(levels) == 1 and values.shape[2] == 3:
            return (magnitude >= np.abs(levels[0]).max() / 2).view(np.uint8)
        return labels
    if has_soft_edges(magnitude):
        return (magnitude >= top / 2).view(np.uint8)
    raise collector.create_error(NOT_A_MASK)


def _find_levels(samples: Values) -> list[Values]:
    """The values around which `samples` cluster, up to one more than `_MAX_LEVELS`."""
    levels: list[Values] = []
    while len(samples) >= 12 and len(levels) <= _MAX_LEVELS:
        seed = samples[np.argsort(samples.sum(axis=1))[len(samples) // 2]]
        tolerance = _LEVEL_TOLERANCE * np.abs(seed).max()
        levels.append(np.median(samples[_get_magnitude(samples - seed) <= tolerance], axis=0))
        samples = samples[_get_magnitude(samples - levels[-1]) > 1.25 * tolerance]
    return levels


def _is_piecewise_constant(labels: Values, error: Values, is_plateau: Mask, top: float) -> bool:
    """Whether pixels away from edges equal their level, and edges are steps, not gradients."""
    is_marked = labels != 0
    is_inner = _get_local_range(labels, 2 * _SOFT_EDGE_PIXELS + 1) == 0
    is_edge = _get_local_range(labels, 3) != 0
    if (
        not is_edge.any()
        or is_plateau[is_marked].mean() < 0.25
        or is_plateau[is_edge].mean() > 0.15
    ):
        return False
    # Tissue breaks into many small plateaus, or has none.
    is_near_plateau = ndimage.maximum_filter(is_plateau, 4 * _SOFT_EDGE_PIXELS + 1)
    plateau_count = ndimage.label(is_plateau, _EIGHT_NEIGHBOURS)[1]
    if plateau_count > _MAX_PLATEAUS or is_near_plateau[is_marked].mean() < 0.95:
        return False
    return all(
        np.percentile(error[region], 80) <= _NOISE_FLOOR * top
        for region in (is_inner & is_marked, is_inner & ~is_marked)
        if region.any()
    )


def _split_component(collector: OutlineCollector, labels: Values, values: Values) -> Iterator[Mask]:
    """The lesions in one connected group of non-zero `labels`."""
    is_marked = labels != 0
    if np.ptp(labels[is_marked]) == 0:
        yield is_marked
        return
    magnitude = _get_magnitude(values)
    indices = np.unique(labels, return_inverse=True)[1].reshape(labels.shape) + 1
    patches = label_equal_values(indices * is_marked, connectivity=2)
    is_interior = _find_interior(patches)
    areas = np.bincount(patches.ravel())
    mean_widths = (
        2 * areas / np.maximum(np.bincount(patches[~is_interior], minlength=len(areas)), 1)
    )
    min_width = max(3.5, 0.1 * math.sqrt(is_marked.sum() / math.pi))
    is_thick = mean_widths >= min(min_width, mean_widths[1:].max())
    is_thick[0] = False
    is_core = is_thick[patches] & is_interior
    if not is_core.any():
        yield is_marked & (magnitude >= magnitude[is_marked].max() / 2)
        return
    if is_thick.sum() > _MAX_TOUCHING_PATCHES:
        raise collector.create_error(NOT_A_MASK)
    colours = {
        int(patch): np.median(values[is_core & (patches == patch)], axis=0)
        for patch in np.unique(patches[is_core])
    }
    if not is_thick[1:].all():
        # Thin patches are interpolated: a pixel joins the nearest core if it has half its value.
        collector.warnings.append(_SOFT_EDGE_WARNING)
        nearest = ndimage.distance_transform_edt(~is_core, None, False, True)
        patches = patches[tuple(nearest)] * is_marked
        for patch, colour in colours.items():
            patches[(patches == patch) & (magnitude < np.abs(colour).max() / 2)] = 0
    for group in _group_patches(collector, patches, colours):
        yield np.isin(patches, list(group))


def _group_patches(
    collector: OutlineCollector, patches: Values, colours: dict[int, Values]
) -> list[set[int]]:
    """Join a patch to its neighbours if they mostly surround it, or differ only in opacity."""
    padded = np.pad(patches, 1)
    first = np.concatenate([padded[:-1].ravel(), padded[:, :-1].ravel()])
    second = np.concatenate([padded[1:].ravel(), padded[:, 1:].ravel()])
    edges = np.stack([first, second])[:, first != second]
    edges = np.hstack([edges, edges[::-1]])
    groups = DisjointSet(colours)
    for patch, colour in colours.items():
        neighbours = edges[1, edges[0] == patch]
        is_inner = np.count_nonzero(neighbours) >= _MIN_INNER_CONTACT * len(neighbours)
        for neighbour in set(neighbours.tolist()) - {0}:
            if _is_same_paint(colour, colours[neighbour]):
                groups.merge(patch, neighbour)
            elif is_inner:
                groups.merge(patch, neighbour)
                collector.warnings.append(INNER_COMPONENT_WARNING)
    return list(groups.subsets())


def _is_same_paint(first: Values, second: Values) -> bool:
    """Whether two values are equal, or are one hue at two opacities. Greys have no hue."""
    directions = [colour / np.abs(colour).max() for colour in (first, second)]
    has_same_hue = np.ptp(directions[0]) > 0.1 and np.ptp(directions, axis=0).max() <= 0.05
    return bool(has_same_hue or np.array_equal(first, second))
