"""Creating a case from an image, and opening a case's image."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lobula.errors import InputError
from lobula.io.calibration import DEFAULT_SPACING
from lobula.io.cases import Case
from lobula.io.identity import get_identity
from lobula.io.image import FrameReader, Image
from lobula.io.image_loading import open_image
from lobula.io.windowing import Pixels, Presentation, Window
from lobula.study.cases import Settings
from lobula.study.images.case_headers import find_identity
from lobula.study.images.image_files import get_candidate_paths

# A handout stores a high-bit-depth image with its default window applied, over all 16 bits.
_HANDOUT_PRESENTATION = Presentation({"As handed out": Window.from_range(0, 65535)})


class MissingImageError(InputError):
    """The case's image is at none of its known paths. `relocate_images` searches for it."""


class UnidentifiedFileError(MissingImageError):
    """The pixels were found, but not the header. `reassigning.reassign_case` selects one."""

    case_id = ""


@dataclass(frozen=True)
class _HeaderlessReader:
    """Exposes a DICOM file's frames, and not its header."""

    source: FrameReader

    def read_pixels(self, frame: int) -> Pixels:
        return self.source.read_pixels(frame)

    def read_presentation(self, frame: int) -> Presentation:
        return self.source.read_presentation(frame)


def create_case(case_id: str, image: Image) -> Case:
    return replace(
        Case.from_image(case_id, image),
        fingerprints=(image.fingerprint,),
        header_digest=get_identity(image).header_digest,
    )


def open_case_image(case: Case, paths: list[str], frame: int, settings: Settings) -> Image:
    """From the first of the paths that still holds the case's pixels and its header.

    A picture file with those pixels can substitute, as it contradicts nothing. A blinded study
    fixes side and scale, so there a DICOM copy can too, without its header.
    """
    expected_digest = case.header_digest
    if expected_digest is None and (identity := find_identity(case, paths, settings)):
        expected_digest = identity.header_digest
    copies: list[Image] = []
    reason = "it is no longer where it was"
    for path in map(Path, paths):
        try:
            if not path.is_file():
                continue
            image = open_image(path)
        except (InputError, OSError):
            reason = "its file cannot be read"
            continue
        if image.fingerprint not in case.fingerprints:
            reason = "its file now holds a different picture"
        elif get_identity(image).header_digest == expected_digest:
            return _apply_case_metadata(image, case, settings).at_frame(frame)
        else:
            copies.append(image)
    if copies and (settings.blinded or not any(copy.is_dicom for copy in copies)):
        reader = copies[0].reader and _HeaderlessReader(copies[0].reader)
        image = replace(
            copies[0], reader=reader, side=case.side or "", view="", age=None, exam_date=None
        )
        return _apply_case_metadata(image, case, settings).at_frame(frame)
    # In a blinded study the file name may reveal the diagnosis.
    subject = "This case’s image" if settings.blinded or not case.name else case.name
    if copies:
        reason = (
            "the study does not record which copy of this picture was read"
            if expected_digest is None
            else "its file now has a different header"
        )
        unidentified = UnidentifiedFileError(
            f"{subject} cannot be opened: {reason}, so its patient, side and scale are uncertain. "
            "Its readings are safe. Open it in Lobula’s window and confirm which file was read."
        )
        unidentified.case_id = case.id
        raise unidentified
    raise MissingImageError(
        f"{subject} cannot be opened: {reason}. Its readings are safe. "
        "If it has moved, choose the folder that holds it and Lobula will recognise it."
    )


def get_known_paths(case: Case, study_directory: Path) -> list[str]:
    return [path for file in case.files for path in get_candidate_paths(file, study_directory)]


def _apply_case_metadata(image: Image, case: Case, settings: Settings) -> Image:
    """Apply the case's scale and modality. Unless blinded, the header takes precedence."""
    synthetic = image.synthetic or case.synthetic
    image = replace(image, synthetic=synthetic, other_fingerprints=case.fingerprints)
    image = image.with_age(case.age)
    image = replace(
        image, view=case.view or image.view, exam_date=case.exam_date or image.exam_date
    )
    if settings.blinded or not (image.mm_per_pixel or image.calibration.regions):
        # Version 0.1.0 stored a converter's default as the case's scale.
        is_default = image.calibration is DEFAULT_SPACING and case.mm_per_pixel == (1, 1)
        header_scale = image.mm_per_pixel, image.calibration.regions
        if not is_default and (case.mm_per_pixel, case.regions) != header_scale:
            image = replace(image, calibration=case.calibration)
        image = replace(image, pixel_aspect=case.pixel_aspect)
    if settings.blinded or image.modality is None:
        image = replace(image, modality=case.modality, is_breast=case.is_breast)
    if settings.is_handout:
        image = replace(image, frame_seconds=case.frame_seconds, side=case.side or "")
        if image.pixels.dtype == np.uint16:
            image = replace(image, presentation=_HANDOUT_PRESENTATION)
    return image
