"""The eleven features of a decorated partition (Sampat, Bovik and Markey, 2005)."""

import numpy as np

from lobula.beamlets.dictionary import Segments
from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_norms

REGION_SIDE = 128
ORIENTATION_BINS = 6
BEAMLET_FEATURES = (
    *("dist_std", "dist_var", "dist_skew", "dist_kurt", "ori_std"),
    *(f"ori_{number}" for number in range(1, ORIENTATION_BINS + 1)),
)
# Recorded in model files. Increment it with any change to the features' values.
BEAMLET_FEATURES_VERSION = 1


def compute_beamlet_features(beamlets: Segments, centre: Points) -> dict[str, float]:
    """Return moments of the beamlets' distances from `centre`, and their orientation histogram.

    Distances are to midpoints, in the region's pixels, and kurtosis is 3 for a normal distribution.
    `ori_std` is the standard deviation of the six bin fractions: 0 when all orientations are
    equally common.
    """
    if len(beamlets) == 0:
        return dict.fromkeys(BEAMLET_FEATURES, 0.0)
    distances = compute_norms(beamlets.mean(axis=1) - centre)
    deviations = distances - distances.mean()
    distance_std = float(np.sqrt(np.mean(deviations**2)))
    z_scores = deviations / distance_std if distance_std > 1e-6 else np.zeros(1)
    bins = (compute_orientations(beamlets) // (180 / ORIENTATION_BINS)).astype(int)
    fractions = np.bincount(bins, minlength=ORIENTATION_BINS) / len(beamlets)
    values = (
        distance_std,
        distance_std**2,
        np.mean(z_scores**3),
        np.mean(z_scores**4),
        fractions.std(),
        *fractions,
    )
    return dict(zip(BEAMLET_FEATURES, map(float, values), strict=True))


def compute_orientations(beamlets: Segments) -> Points:
    """Return each beamlet's angle in degrees in [0, 180), anticlockwise on screen from +x."""
    dx, dy = (beamlets[:, 1] - beamlets[:, 0]).T
    return np.degrees(np.arctan2(-dy, dx)).round(6) % 180
