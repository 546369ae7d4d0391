"""The decorated partition of the grey region around a mass, and its post-processing.

Sampat et al. describe the partition. They propose smoothing, outlier removal and merging as future
work.
"""

from dataclasses import dataclass, replace

import numpy as np
import skimage
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from lobula.beamlets.dictionary import Segments
from lobula.beamlets.features import compute_orientations
from lobula.beamlets.partition import Partition, find_optimal_partition
from lobula.beamlets.transform import Region
from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_norms

# The paper gives none of these. They were set by looking at partitions, not at labels.
_GREY_PENALTY = 6.0  # for each leaf, in a region of unit variance
_EDGE_SMOOTHING_PX = 4.0
_EDGE_QUANTILES = (0.7, 0.9)

_SMOOTHING_PX = 3.0
_MAX_SHORT_LENGTH_PX = 12.0
_MAX_GAP_PX = 3.0
_MAX_ANGLE_DEGREES = 30.0


@dataclass(frozen=True, eq=False)
class GreyRegion:
    """A mass and its surroundings, in 128 x 128 square pixels."""

    pixels: Region  # zero mean and unit variance; 0 where the image ends
    in_image: NDArray[np.bool_]
    centre: Points  # the outline's centroid
    radius: float  # from the centroid to the outline's farthest point


def partition_grey(region: GreyRegion) -> Partition:
    """Partition the grey levels. The beamlets fill bright areas and do not follow the margin."""
    return find_optimal_partition(region.pixels, _GREY_PENALTY, min_side=4)


def partition_edges(region: GreyRegion) -> Partition:
    """Partition the Canny edge map, which gives the paper's few beamlets along the margin."""
    low, high = _EDGE_QUANTILES
    edges = skimage.feature.canny(
        region.pixels, _EDGE_SMOOTHING_PX, low, high, region.in_image, use_quantiles=True
    )
    return find_optimal_partition(
        edges.astype(np.float32), 0.1, beamlet_penalty=2.0, min_side=4, tolerance=1.2
    )


def smooth_region(region: GreyRegion) -> GreyRegion:
    """Blur `region` to suppress the thin strands of tissue that produce outlier beamlets."""
    return replace(region, pixels=gaussian_filter(region.pixels, _SMOOTHING_PX) * region.in_image)


def remove_outlier_beamlets(beamlets: Segments, region: GreyRegion) -> Segments:
    """Return the beamlets whose midpoints lie within `region.radius` of its centre."""
    return beamlets[compute_norms(beamlets.mean(axis=1) - region.centre) <= region.radius]


def merge_beamlets(beamlets: Segments) -> Segments:
    """Join each short beamlet to a neighbour that continues it, most collinear pairs first."""
    while pairs := _find_mergeable_pairs(beamlets):
        joined, used = [], np.zeros(len(beamlets), bool)
        for first, first_end, second, second_end in pairs:
            if not (used[first] or used[second]):
                used[[first, second]] = True
                joined.append((beamlets[first, 1 - first_end], beamlets[second, 1 - second_end]))
        beamlets = np.concatenate([beamlets[~used], joined])
    return beamlets


def _find_mergeable_pairs(beamlets: Segments) -> list[list[int]]:
    """Return the pairs that may be joined, as (first, its meeting end, second, its meeting end)."""
    close_ends = KDTree(beamlets.reshape(-1, 2)).query_pairs(_MAX_GAP_PX, output_type="ndarray")
    (first, second), (first_end, second_end) = np.divmod(np.unique(close_ends, axis=0).T, 2)
    beamlet_lengths, angles = (
        compute_norms(beamlets[:, 1] - beamlets[:, 0]),
        compute_orientations(beamlets),
    )
    angle_difference = np.abs((angles[first] - angles[second] + 90) % 180 - 90)
    # Side-by-side beamlets are parallel and near too, but joining them would gain no length.
    joined_length = compute_norms(beamlets[first, 1 - first_end] - beamlets[second, 1 - second_end])
    is_mergeable = (
        (np.minimum(beamlet_lengths[first], beamlet_lengths[second]) < _MAX_SHORT_LENGTH_PX)
        & (angle_difference <= _MAX_ANGLE_DEGREES)
        & (joined_length > np.maximum(beamlet_lengths[first], beamlet_lengths[second]) + 1e-9)
    )
    pairs = np.column_stack([first, first_end, second, second_end])[is_mergeable]
    return pairs[np.argsort(angle_difference[is_mergeable], kind="stable")].tolist()
