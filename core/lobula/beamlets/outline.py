"""The decorated partition of an outline: the live overlay, and Sampat's features of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.beamlets.dictionary import Segments
from lobula.beamlets.features import REGION_SIDE, compute_beamlet_features
from lobula.beamlets.partition import find_optimal_partition
from lobula.beamlets.transform import Region
from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_perimeter, resample_ring

__all__ = ["OutlinePartition", "partition_outline"]

# From fine to coarse: a beamlet's approximate maximum distance from the outline, in region pixels.
COARSENESS_LEVELS = (0.7, 1.0, 1.5, 2.2, 3.0)
DEFAULT_COARSENESS = 1.0

_MARGIN_PX = 4
_SAMPLES_PER_PIXEL = 6
_LEAF_PENALTY = 0.05
_MAX_THIN_OUTLINE_PX = 24


@dataclass(frozen=True, eq=False)
class OutlinePartition:
    """The beamlet-decorated partition of an outline.

    Attributes
    ----------
    squares : ndarray, shape (n, 4)
        The leaves as x0, y0, x1, y1, in image pixels.
    beamlets : ndarray, shape (m, 2, 2)
        Each beamlet's two (x, y) ends, in image pixels.
    features : mapping of str to float
        The eleven beamlet features, as defined in docs/reference/beamlets.md.
    """

    squares: NDArray[np.float64]  # (n, 4) of x0, y0, x1, y1
    beamlets: Segments
    features: Mapping[str, float]


def partition_outline(
    geometry: Geometry, coarseness: float = DEFAULT_COARSENESS
) -> OutlinePartition:
    """Compute the beamlet-decorated recursive dyadic partition (BD-RDP) of an outline.

    The outline is fitted into a region of 128 x 128 pixels, preserving its aspect ratio.

    Parameters
    ----------
    geometry : Geometry
        The result of `lobula.measure`.
    coarseness : float
        Approximately how far a beamlet may lie from the outline, in the region's pixels.

    Returns
    -------
    OutlinePartition
        The squares and beamlets in image pixels, and their features.

    References
    ----------
    Sampat MP, Bovik AC, Markey MK. Classification of mammographic lesions into BI-RADS shape
    categories using the beamlet transform. 2005.
    """
    curve = geometry.curve
    low, high = curve.points.min(axis=0), curve.points.max(axis=0)
    scale = (REGION_SIDE - 2 * _MARGIN_PX) / (high - low).max()
    # The curve's origin is the lesion's centroid.
    centroid = REGION_SIDE / 2 - (low + high) / 2 * scale
    thickness = 2 * geometry.equivalent_ellipse.semi_minor * curve.scale * scale
    partition = find_optimal_partition(
        _rasterize_ring(curve.points * scale + centroid),
        _LEAF_PENALTY,
        # A square that the outline only grazes gets no beamlet.
        beamlet_penalty=coarseness / 4,
        # In a square not much wider than the ridge, a diagonal would always win.
        min_side=2 ** math.ceil(math.log2(3 * coarseness)),
        tolerance=coarseness,
        # A single beamlet can approximate the whole outline only if the outline is thin.
        max_side=REGION_SIDE if thickness < _MAX_THIN_OUTLINE_PX else REGION_SIDE // 2,
    )

    def to_image(points: Points) -> Points:
        return curve.to_image((points - centroid) / scale)

    return OutlinePartition(
        to_image(partition.squares.reshape(-1, 2)).reshape(-1, 4),
        to_image(partition.beamlets),
        compute_beamlet_features(partition.beamlets, centroid),
    )


def _rasterize_ring(ring: Points) -> Region:
    """Return a region whose pixels hold the length of `ring` within them."""
    sample_count = round(compute_perimeter(ring) * _SAMPLES_PER_PIXEL)
    # Round so that floating-point error cannot move a sample across a pixel border.
    x, y = resample_ring(ring, sample_count).round(5).astype(int).T
    samples = np.bincount(y * REGION_SIDE + x, minlength=REGION_SIDE**2)
    return (samples / _SAMPLES_PER_PIXEL).astype(np.float32).reshape(REGION_SIDE, REGION_SIDE)
