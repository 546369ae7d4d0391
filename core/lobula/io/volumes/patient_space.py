"""Mapping between voxel grids in patient space.

An affine is a 4 × 4 matrix from the voxel index (x, y, frame, 1) to DICOM's patient coordinates
in mm: left, posterior, superior. Integer indices are voxel centres. Arrays in this module have the
axes (x, y, frame), followed by any others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Affine = NDArray[np.float64]
Voxels = NDArray[Any]
GridIndex = tuple[int, int, int]

_TOLERANCE_VOXELS = 0.25


class GridMismatchError(ValueError):
    """Two grids differ by more than a permutation, flips and a shift by whole voxels."""


class PlacedVoxels(NamedTuple):
    """Voxels in a target grid's axis order. `origin` is the target index of the first voxel."""

    voxels: Voxels
    origin: GridIndex = (0, 0, 0)

    def is_inside(self, size: GridIndex) -> bool:
        """Return whether every non-zero voxel lies in a target grid of `size`."""
        return np.count_nonzero(self.clip(size).voxels) == np.count_nonzero(self.voxels)

    def clip(self, size: GridIndex) -> "PlacedVoxels":
        """Return the part that lies in a target grid of `size`."""
        window = tuple(
            slice(max(0, -start), max(0, length - start))
            for start, length in zip(self.origin, size, strict=True)
        )
        x, y, frame = (max(0, start) for start in self.origin)
        return PlacedVoxels(self.voxels[window], (x, y, frame))


def get_voxel_size(affine: Affine) -> NDArray[np.float64]:
    """Return the length in mm of one step along each of the three axes."""
    return np.asarray(np.linalg.norm(affine[:3, :3], axis=0))


def build_affine(steps: NDArray[np.float64], origin: NDArray[np.float64]) -> Affine:
    """Build an affine from two or three axis `steps`, one per row. A missing third is 1 mm."""
    affine = np.eye(4)
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    if not np.isfinite(affine).all() or np.abs(affine).max() > 1e9:
        raise ValueError("its position or spacing is not a finite number of millimetres")
    if len(steps) == 2 or not affine[:3, 2].any():
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    if not abs(np.linalg.det(affine)) > 1e-3 * get_voxel_size(affine).prod():
        raise ValueError("its axes have no length or are parallel")
    return affine


def place_voxels(voxels: Voxels, source: Affine, target: Affine) -> PlacedVoxels:
    """Transpose and flip `voxels` from the grid `source` to the grid `target`, without copying.

    Raises
    ------
    GridMismatchError
        If that would need resampling. The message names the property that differs.
    """
    transform = np.linalg.solve(target, source)
    origin = transform[:3, 3].copy()
    source_axes: dict[int, int] = {}  # by target axis
    for axis, length in enumerate(voxels.shape[:3]):
        if length == 1:
            continue  # The direction and spacing of a single slice have no effect.
        step = transform[:3, axis]
        target_axis = int(np.abs(step).argmax())
        drift = np.abs(np.delete(step, target_axis)).max() * (length - 1)
        if drift > _TOLERANCE_VOXELS or target_axis in source_axes:
            raise GridMismatchError("its axes are rotated against the image's")
        if abs(abs(step[target_axis]) - 1) * (length - 1) > _TOLERANCE_VOXELS:
            raise GridMismatchError(
                f"its spacing is {get_voxel_size(source)[axis]:.4g} mm where the image's is "
                f"{get_voxel_size(target)[target_axis]:.4g} mm"
            )
        source_axes[target_axis] = axis
        if step[target_axis] < 0:
            voxels = np.flip(voxels, axis)
            origin[target_axis] -= length - 1
    if np.abs(origin - origin.round()).max() > _TOLERANCE_VOXELS:
        raise GridMismatchError("its position lies between the image's pixels or frames")
    single_axes = (axis for axis in range(3) if axis not in source_axes.values())
    order = [source_axes[axis] if axis in source_axes else next(single_axes) for axis in range(3)]
    x, y, frame = (round(value) for value in origin.tolist())
    return PlacedVoxels(voxels.transpose(*order, *range(3, voxels.ndim)), (x, y, frame))


def compute_display_affine(affine: Affine, shape: GridIndex, is_oriented: bool) -> Affine:
    """Return the grid of the same voxels in display order.

    The frames run along the last axis, or along the only axis of length 1. If `is_oriented`, each
    frame is turned to the radiological convention: the patient's left or back is to the right, and
    the back or feet are at the bottom.
    """
    frame_axis = shape.index(1) if shape[2] > 1 and shape.count(1) == 1 else 2
    axes = [axis for axis in range(3) if axis != frame_axis]
    display = affine[:, [*axes, frame_axis, 3]]
    if not is_oriented:
        return display
    patient_axes = [int(np.abs(affine[:3, axis]).argmax()) for axis in axes]
    for column, (patient_axis, axis) in enumerate(sorted(zip(patient_axes, axes, strict=True))):
        step = affine[:, axis]
        is_reversed = (step[patient_axis] < 0) != (patient_axis == 2)
        display[:, column] = -step if is_reversed else step
        if is_reversed:
            display[:, 3] += step * (shape[axis] - 1)
    return display
