"""Opening a NIfTI or NRRD file as an Image, whose frames are the volume's slices."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lobula.errors import InputError
from lobula.geometry.spacing import is_plausible_spacing
from lobula.io import volumes
from lobula.io.calibration import DEFAULT_SPACING, Calibration
from lobula.io.image import Image, check_image_size, normalize_pixels
from lobula.io.input_files import translate_read_errors
from lobula.io.volumes.patient_space import Affine, Voxels, get_voxel_size, place_voxels
from lobula.io.volumes.volume import NIFTI, Volume
from lobula.io.windowing import IDENTITY_PRESENTATION, Pixels, Presentation, Window


@dataclass(frozen=True, eq=False)
class VolumeFrames:
    """The decoded `voxels` of `volume`, in display order: (x, y, frame, channels)."""

    volume: Volume
    voxels: Voxels
    presentation: Presentation

    def read_pixels(self, frame: int) -> Pixels:
        return get_frame_pixels(self.voxels, frame)

    def read_presentation(self, frame: int) -> Presentation:
        return self.presentation


def read_volume(path: Path, format_name: str) -> Volume:
    """Read the header of the file at `path`, and check its size against the limits."""
    with translate_read_errors(path, f"{format_name} file"):
        if format_name == NIFTI:
            volume = volumes.nifti_file.read_nifti(path)
        else:
            volume = volumes.nrrd_file.read_nrrd(path)
    columns = volume.shape[0]
    check_image_size(path, math.prod(volume.shape) // (columns * volume.frame_count), columns)
    return volume


def open_volume_image(path: Path, format_name: str) -> Image:
    volume = read_volume(path, format_name)
    with translate_read_errors(path, f"{format_name} file"):
        voxels = place_voxels(volume.read_voxels(), volume.affine, volume.display_affine).voxels
        if not has_pixel_channels(voxels):
            reason = f"its voxels ({voxels.shape[3]} × {voxels.dtype.name}) are not grey or RGB."
            raise InputError.for_file(path, reason)
        frames = VolumeFrames(volume, voxels, _compute_presentation(voxels))
        calibration = _read_calibration(volume.display_affine)
        width, height = calibration.mm_per_pixel or (1, 1)
        return Image(
            frames.read_pixels(0),
            path,
            frames=voxels.shape[2],
            calibration=calibration,
            pixel_aspect=height / width,
            presentation=frames.presentation,
            reader=frames,
        )


def has_pixel_channels(voxels: Voxels) -> bool:
    """Return whether `voxels` are real grey values, or 8-bit RGB with or without alpha."""
    is_grey = voxels.shape[3] == 1 and voxels.dtype.kind in "uif"
    return is_grey or (voxels.shape[3] in (3, 4) and voxels.dtype == np.uint8)


def get_frame_pixels(voxels: Voxels, frame: int) -> Pixels:
    """Return one frame of `voxels` as (rows, columns) or (rows, columns, 3)."""
    pixels = voxels[:, :, frame].swapaxes(0, 1)
    return normalize_pixels(pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3])


def _compute_presentation(voxels: Voxels) -> Presentation:
    """Use one window for all slices, since the first is often blank."""
    if voxels.dtype == np.uint8 or voxels.shape[2] == 1:
        return IDENTITY_PRESENTATION
    values = voxels[np.isfinite(voxels)] if voxels.dtype.kind == "f" else voxels
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 1)
    return Presentation({"Whole volume": Window.from_range(low, high)})


def _read_calibration(affine: Affine) -> Calibration:
    # NIfTI-1 stores 32-bit floats, which are accurate to six digits.
    width, height = (float(f"{size:.6g}") for size in get_voxel_size(affine)[:2])
    if (width, height) == (1, 1):
        return DEFAULT_SPACING
    if not is_plausible_spacing((width, height)) or max(width / height, height / width) > 100:
        return Calibration(
            f"the header's pixel spacing of {width:g} × {height:g} mm is implausible"
        )
    return Calibration("the header's pixel spacing", (width, height))
