"""Exact polygon overlap and boundary distances between outlines.

`scale` is a pixel's (width, height); distances are returned in its unit.
"""

from typing import NamedTuple

from lobula.geometry.boundary_distances import PIXEL_SCALE, Scale, compute_distance_matrices
from lobula.geometry.outline import Outline
from lobula.geometry.regions import compute_dice, convert_dice_to_jaccard

__all__ = ["Distances", "dice", "distances", "jaccard"]


class Distances(NamedTuple):
    """The `hausdorff`, `hd95` and `mean_distance` of two boundaries, in the scale's unit."""

    hausdorff: float
    hd95: float  # the larger of the two directed 95th percentiles
    mean_distance: float  # over both boundaries, by length


def dice(a: Outline, b: Outline) -> float:
    """Return the Dice coefficient of two outlines, computed on the exact polygons.

    It is twice the area of the intersection divided by the sum of the two areas.

    Parameters
    ----------
    a, b : Outline
        Outlines in the same pixel coordinates.

    Returns
    -------
    float
        From 0 (disjoint) to 1 (identical); NaN if neither outline has an area.

    References
    ----------
    Dice, Ecology 1945;26:297-302.
    """
    return compute_dice(a, b)


def jaccard(a: Outline, b: Outline) -> float:
    """Return the Jaccard index of two outlines: intersection area over union area.

    Parameters
    ----------
    a, b : Outline
        Outlines in the same pixel coordinates.

    Returns
    -------
    float
        From 0 (disjoint) to 1 (identical); NaN if neither outline has an area.

    References
    ----------
    Jaccard, New Phytologist 1912;11:37-50.
    """
    return convert_dice_to_jaccard(dice(a, b))


def distances(a: Outline, b: Outline, scale: Scale = PIXEL_SCALE) -> Distances:
    """Return the symmetric distances between the boundaries of two outlines.

    Distances are measured from 400 evenly spaced points on each boundary to the other one.

    Parameters
    ----------
    a, b : Outline
        Outlines in the same pixel coordinates.
    scale : (float, float)
        A pixel's width and height, such as mm per pixel. The default gives pixels.

    Returns
    -------
    Distances
        In the unit of `scale`: `hausdorff`, the maximum; `hd95`, the larger of the two
        directed 95th percentiles; and `mean_distance`, the length-weighted mean.

    Raises
    ------
    OutlineError
        If an outline is a single point.

    References
    ----------
    Taha and Hanbury, BMC Medical Imaging 2015;15:29.
    """
    return Distances(*compute_distance_matrices([a, b], scale)[:, 0, 1].tolist())
