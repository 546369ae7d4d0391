"""Feature computation by name, in the order that a model requests."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from lobula.beamlets.features import BEAMLET_FEATURES, BEAMLET_FEATURES_VERSION
from lobula.beamlets.outline import partition_outline
from lobula.features.catalogue import CONTOUR_FEATURES
from lobula.features.grey import GREY_FEATURES, compute_grey_features, compute_patch_features
from lobula.features.patch import Patch
from lobula.features.shape import SHAPE_FEATURES, compute_shape_features
from lobula.geometry.measure import Geometry
from lobula.io.image import Image

# Recorded in model files. Increment a version with any change to its features' values.
FEATURE_VERSIONS = {
    **dict.fromkeys(CONTOUR_FEATURES, 1),
    **dict.fromkeys(BEAMLET_FEATURES, BEAMLET_FEATURES_VERSION),
    **dict.fromkeys(SHAPE_FEATURES, 1),
    **dict.fromkeys(GREY_FEATURES, 1),
}


def get_feature_versions(names: Iterable[str]) -> dict[str, int]:
    """Return the version of each of `names`, as the `features` entry of a model card."""
    return {name: FEATURE_VERSIONS[name] for name in names}


def compute_feature_row(
    names: Iterable[str], image: Image, geometry: Geometry, patch: Patch | None = None
) -> NDArray[np.float64]:
    """Return the features `names` as a vector, in that order."""
    requested = list(names)
    values = compute_features(requested, image, geometry, patch)
    return np.array([values[name] for name in requested], dtype=np.float64)


def compute_features(
    names: Iterable[str], image: Image, geometry: Geometry, patch: Patch | None = None
) -> dict[str, float]:
    """Compute each feature family that `names` belong to, reusing `patch` if it is given."""
    requested = dict.fromkeys(names).keys()
    values = dict(geometry.features)
    if requested & BEAMLET_FEATURES:
        values |= partition_outline(geometry).features
    if requested & SHAPE_FEATURES:
        values |= compute_shape_features(geometry)
    if requested & GREY_FEATURES:
        values |= (
            compute_patch_features(patch, geometry)
            if patch
            else compute_grey_features(image, geometry)
        )
    return values
