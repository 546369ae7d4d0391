"""Factories for small test files, with pydicom and Pillow as independent writers."""

import io
import json

import numpy as np
import PIL.Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


def make_speckle(shape=(60, 80), seed=0, upper_bound=256, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, upper_bound, shape).astype(dtype)


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def encode_pixels(pixels, kind, **options):
    content = io.BytesIO()
    PIL.Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def make_box_points(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


def save_polygon(path, points):
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [np.asarray(points).tolist()]}))
    return path


def make_dicom_item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def make_ultrasound_region(bounds, cm=(0.01, 0.01), units=3, kind=1):
    corners = ("MinX0", "MinY0", "MaxX1", "MaxY1")
    return make_dicom_item(
        RegionSpatialFormat=1,
        RegionDataType=kind,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=units,
        PhysicalDeltaX=cm[0],
        PhysicalDeltaY=cm[1],
        **{f"RegionLocation{name}": value for name, value in zip(corners, bounds, strict=True)},
    )


def make_dicom(pixels=None, photometric="MONOCHROME2", bits=None, **header):
    """Build an ultrasound data set, multiframe if grey `pixels` are 3-D; `header` overrides."""
    pixels = make_speckle() if pixels is None else pixels
    is_multiframe = pixels.ndim == (3 if photometric.startswith("MONO") else 4)
    dataset = make_dicom_item(
        SOPClassUID=uid.UltrasoundMultiFrameImageStorage
        if is_multiframe
        else uid.UltrasoundImageStorage,
        StudyInstanceUID="1.2.826.0.1.1",
        SeriesInstanceUID="1.2.826.0.1.1.1",
        Modality="US",
        PatientName="Example^Patient",
        PatientID="ID4711",
    )
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    for keyword, value in header.items():
        setattr(dataset, keyword, value)
    return dataset


def encapsulate_frames(dataset, syntax, frames, fragments=1):
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate(frames, fragments, has_bot=False)
    dataset["PixelData"].VR = "OB"
    return dataset


def save_dicom(path, dataset=None, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    (make_dicom(**header) if dataset is None else dataset).save_as(path, enforce_file_format=True)
    return path
