"""Measurement of an outline: its overlays and Chen's seven contour features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.curve import Curve, build_canonical_curve
from lobula.geometry.ellipse import Ellipse, fit_equivalent_ellipse
from lobula.geometry.hull import compute_convex_hull
from lobula.geometry.landmarks import (
    DISPLAYED_THRESHOLD,
    compute_lobulation_index,
    find_landmarks,
    split_into_lobes,
)
from lobula.geometry.outline import Outline, Points
from lobula.geometry.rings import compute_norms, compute_perimeter
from lobula.geometry.skeleton import compute_medial_axis
from lobula.geometry.validation import validate_outline

__all__ = ["Geometry", "measure"]


@dataclass(frozen=True, eq=False)
class Geometry:
    """The measurements of one outline. Points are (x, y) in image pixels.

    Attributes
    ----------
    outline : Outline
        The outline as given.
    pixel_aspect : float
        A pixel's height over its width.
    curve : Curve
        The canonical curve.
    equivalent_ellipse : Ellipse
        In square pixels.
    hull, ellipse : ndarray, shape (n, 2)
        The convex hull and the equivalent ellipse, as rings.
    skeleton : ndarray, shape (n, 2, 2)
        The segments of the medial axis.
    convex_points, concave_points : ndarray, shape (n, 2)
        The representative points at the 40° threshold.
    lobes : tuple of ndarray
        A ring for each lobe.
    features : mapping of str to float
        The contour features, as defined in docs/reference/geometry.md.
    """

    outline: Outline
    pixel_aspect: float
    curve: Curve
    equivalent_ellipse: Ellipse  # in square pixels: y is multiplied by the pixel aspect
    hull: Points
    ellipse: Points
    skeleton: NDArray[np.float64]  # (n, 2, 2) segments
    convex_points: Points
    concave_points: Points
    lobes: tuple[Points, ...]
    features: Mapping[str, float]


def measure(outline: Outline, pixel_aspect: float = 1.0, native: bool = False) -> Geometry:
    """Compute an outline's hull, ellipse, skeleton, landmarks and contour features.

    Parameters
    ----------
    outline : Outline
        The lesion's boundary, in pixels.
    pixel_aspect : float
        A pixel's height over its width.
    native : bool
        Find landmarks at the image's own resolution, as Chen et al. did, instead of at the standard
        size.

    Returns
    -------
    Geometry
        The overlays in image pixels, and the features. All are dimensionless but `area_px` (px²).

    Raises
    ------
    OutlineError
        If `outline` self-intersects, has the area of a circle under 8 px across, or is under 3 px
        thick.

    References
    ----------
    Chen CM et al. Radiology 2003;226:504. doi:10.1148/radiol.2262011843
    """
    ellipse = validate_outline(outline, pixel_aspect)
    curve = build_canonical_curve(outline.points * (1, pixel_aspect), ellipse, pixel_aspect, native)
    landmarks = find_landmarks(curve)
    displayed_landmarks = landmarks[DISPLAYED_THRESHOLD]
    lobes = split_into_lobes(curve.points, displayed_landmarks.concave)
    skeleton = compute_medial_axis(curve.points)
    # Smoothing shrinks the curve slightly, so its lengths are compared with its own ellipse.
    circumference = fit_equivalent_ellipse(curve.points).circumference
    x0, y0, x1, y1 = outline.bounds
    features = {
        "nspd": displayed_landmarks.nspd,
        **{
            f"nspd_{threshold}": threshold_landmarks.nspd
            for threshold, threshold_landmarks in landmarks.items()
        },
        "li": compute_lobulation_index(lobes),
        "enc": compute_perimeter(curve.points) / circumference,
        "ens": float(compute_norms(skeleton[:, 1] - skeleton[:, 0]).sum()) / circumference,
        "ls_ratio": ellipse.semi_major / ellipse.semi_minor,
        "dw_ratio": (y1 - y0) * pixel_aspect / (x1 - x0),
        "area_px": outline.area,
    }
    return Geometry(
        outline=outline,
        pixel_aspect=pixel_aspect,
        curve=curve,
        equivalent_ellipse=ellipse,
        hull=compute_convex_hull(outline.points),
        ellipse=ellipse.sample_ring() / (1, pixel_aspect),
        skeleton=curve.to_image(skeleton),
        convex_points=curve.to_image(curve.points[displayed_landmarks.convex]),
        concave_points=curve.to_image(curve.points[displayed_landmarks.concave]),
        lobes=tuple(curve.to_image(lobe) for lobe in lobes),
        features=features,
    )
