"""Synthetic self-test inputs, stored as files so that they do not depend on library versions."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

import lobula
from lobula.datasets.examples import MM_PER_PIXEL
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula_resources import ROOT

SAMPLES = ROOT / "selftest"
SAMPLE_SHAPES = ("irregular", "lobulated")


def load_sample_lesion(shape: str) -> tuple[Image, Outline]:
    image = lobula.open_image(SAMPLES / f"synthetic-{shape}.png")
    (outline,) = lobula.read_outlines(SAMPLES / f"synthetic-{shape}.geojson", image)
    return image, outline


def write_dicom(path: Path, pixels: NDArray[np.unsignedinteger], bits: int = 8) -> Path:
    """Write `pixels` as an uncompressed synthetic breast ultrasound DICOM, and return `path`."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = uid.UltrasoundImageStorage
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid(entropy_srcs=[keyword, path.name]))
    dataset.PatientName, dataset.PatientID = "Synthetic^", "SYNTHETIC"
    dataset.Modality, dataset.BodyPartExamined = "US", "BREAST"
    dataset.PixelSpacing = [MM_PER_PIXEL, MM_PER_PIXEL]
    photometric_interpretation = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    dataset.set_pixel_data(pixels, photometric_interpretation, bits, generate_instance_uid=False)
    dataset.save_as(path, enforce_file_format=True)
    return path
