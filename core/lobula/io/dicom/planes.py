"""Reading the position of a DICOM file's frames in patient space."""

import numpy as np
from pydicom import Dataset

from lobula.io.dicom.header import get_frame_item, get_numbers
from lobula.io.volumes.patient_space import Affine, build_affine


def read_frame_affine(dataset: Dataset, frame: int) -> Affine | None:
    """Return the grid of one frame, with a slice step of 1 mm, or None if it has no position."""
    position, orientation, spacing = (
        get_numbers(get_frame_item(dataset, group, frame), keyword)
        for group, keyword in (
            ("PlanePositionSequence", "ImagePositionPatient"),
            ("PlaneOrientationSequence", "ImageOrientationPatient"),
            ("PixelMeasuresSequence", "PixelSpacing"),
        )
    )
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return None
    steps = np.reshape(orientation, (2, 3)) * np.reshape(spacing[::-1], (2, 1))
    try:
        return build_affine(steps, np.array(position))
    except ValueError:
        return None


def read_volume_affine(dataset: Dataset, frame_count: int) -> Affine | None:
    """Return the grid of all frames, or None unless they have distinct positions.

    The grid has the first frame's pixel spacing and the mean step between frames, as ITK reads it.
    """
    first, last = (read_frame_affine(dataset, frame) for frame in (0, frame_count - 1))
    if first is None or last is None or frame_count == 1:
        return first if frame_count == 1 else None
    normal = first[:3, 2]
    step = normal @ (last[:3, 3] - first[:3, 3]) / (frame_count - 1)
    first[:3, 2] = normal * step
    return first if abs(step) > 1e-6 else None
