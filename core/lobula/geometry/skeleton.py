"""The skeleton: the polygon's medial axis, computed from its Voronoi diagram and pruned."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_perimeter, resample_ring, view_as_complex, view_as_points

SAMPLE_COUNT = 256
# A branch is kept if the arc that it spans exceeds its chord by this fraction of the perimeter.
PRUNING_FRACTION = 0.01


def compute_medial_axis(ring: Points) -> NDArray[np.float64]:
    """Return the medial axis as segments, shape (n, 2, 2). `ring` must run clockwise on screen."""
    points = resample_ring(ring, SAMPLE_COUNT)
    mesh, samples = Delaunay(points), view_as_complex(points)
    # A triangle is inside if its vertices, in ring order, have the ring's orientation.
    origin, b, c = samples[np.sort(mesh.simplices).T]
    b, c = b - origin, c - origin
    doubled_areas = (b.conj() * c).imag
    is_inside = doubled_areas > 1e-9
    centres = origin + 0.5j * b * c * (c - b).conj() / np.where(is_inside, doubled_areas, 1.0)

    triangle, corner = np.nonzero(mesh.neighbors > np.arange(len(centres))[:, None])
    pairs = np.array([triangle, mesh.neighbors[triangle, corner]])
    first, second = mesh.simplices[triangle, corner - np.array([[1], [2]])]
    index_distance = np.abs(first - second)
    length = compute_perimeter(ring)
    arc = np.minimum(index_distance, SAMPLE_COUNT - index_distance) * (length / SAMPLE_COUNT)
    chord = np.abs(samples[first] - samples[second])
    pairs = pairs[:, is_inside[pairs].all(axis=0) & (arc - chord > PRUNING_FRACTION * length)]

    # A spike thinner than the sampling step can put a circumcentre outside the lesion.
    is_needed = np.bincount(pairs.ravel(), minlength=len(centres)) > 0
    needed = centres[is_needed]
    is_inside[is_needed] = shapely.contains_xy(shapely.polygons(ring), needed.real, needed.imag)
    return view_as_points(centres[pairs[:, is_inside[pairs].all(axis=0)].T])
