"""Opening a DICOM file as an Image."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from pydicom import Dataset

from lobula.errors import InputError
from lobula.io.dicom.age import read_age
from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.header import describe_missing_pixels, get_number, get_numbers, read_header
from lobula.io.dicom.identity import read_exam_date
from lobula.io.dicom.scale import read_calibration, read_pixel_aspect
from lobula.io.dicom.subject import read_subject
from lobula.io.dicom.unprocessed import TISSUE_WINDOW, compute_tissue_window, is_for_processing
from lobula.io.image import Image
from lobula.io.input_files import UnchangedFile, translate_read_errors


def open_dicom(path: Path) -> Image:
    with translate_read_errors(path, "DICOM file"):
        file = UnchangedFile.from_path(path)
        with file.open() as stream:
            header = read_header(path, stream)
        dataset = header.dataset
        if header.pixels is None:
            raise InputError.for_file(path, describe_missing_pixels(dataset))
        frames = DicomFrames(file, header, header.pixels)
        calibration = read_calibration(dataset, frames.frame_count)
        subject = read_subject(dataset)
        pixels, presentation = frames.read_pixels(0), frames.read_presentation(0)
        if is_for_processing(dataset) and pixels.ndim == 2:
            window = compute_tissue_window(dataset, presentation, pixels)
            presentation = replace(presentation, windows={TISSUE_WINDOW: window})
        return Image(
            pixels,
            path,
            frames=frames.frame_count,
            frame_seconds=_get_frame_seconds(dataset) if frames.frame_count > 1 else None,
            modality=subject.modality,
            is_breast=subject.is_breast,
            side=subject.side,
            view=subject.view,
            exam_date=read_exam_date(dataset),
            calibration=calibration,
            pixel_aspect=read_pixel_aspect(dataset, calibration),
            is_dicom=True,
            age=read_age(dataset),
            presentation=presentation,
            reader=frames,
        )


def _get_frame_seconds(dataset: Dataset) -> float | None:
    intervals = get_numbers(dataset, "FrameTime") or get_numbers(dataset, "FrameTimeVector")[1:]
    if intervals and median(intervals) > 0:
        return median(intervals) / 1000
    rate = get_number(dataset, "CineRate") or get_number(dataset, "RecommendedDisplayFrameRate")
    return 1 / rate if rate > 0 else None
