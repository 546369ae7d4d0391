"""An asymmetric lesion, which any flip or transposition changes, and independent file writers."""

import json

import highdicom
import numpy as np
import SimpleITK
from pydicom import uid
from pydicom.sr.coding import Code

from lobula.geometry.raster import rasterize
from tests.io.factories import make_dicom, make_dicom_item, make_speckle

SHAPE = (61, 79)
POINTS = [[8, 5], [20, 5], [20, 25], [43, 25], [43, 36], [8, 36]]
# The rows of a tomosynthesis run along the patient's -y axis, and its columns along +x.
DBT_ORIENTATION, DBT_ORIGIN, DBT_SPACING = [0, -1, 0, 1, 0, 0], (12.5, 40, -7), (0.1, 0.2)


def make_mask(shape=SHAPE, shift=0):
    """Return the pixels of `POINTS`, an L, moved `shift` pixels to the right."""
    mask = np.zeros(shape, np.uint8)
    mask[5:36, 8:20] = mask[25:36, 8:43] = 1
    return np.roll(mask, shift, axis=1)


def make_mask_stack():
    """Return five slices with one lesion, which moves to the right over slices 1 to 3."""
    return np.stack([make_mask(shift=frame) * (1 <= frame <= 3) for frame in range(5)])


def paint_outlines(outlines, shape=SHAPE):
    """Return the union of `outlines` as a mask of (rows, columns) or (frames, rows, columns)."""
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:
        (mask[outline.frame] if len(shape) == 3 else mask)[rasterize(outline, shape[-2:])] = 1
    return mask


def make_itk_image(array, spacing=None, origin=None, direction=None):
    image = SimpleITK.GetImageFromArray(array)
    for setter, value in (
        (image.SetSpacing, spacing),
        (image.SetOrigin, origin),
        (image.SetDirection, direction),
    ):
        if value is not None:
            setter(value)
    return image


def save_itk_image(path, image, **fields):
    image = make_itk_image(image) if isinstance(image, np.ndarray) else SimpleITK.Image(image)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(image, str(path), useCompression=True)
    return path


def save_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def make_coco(segmentations_by_name, shape=SHAPE):
    return {
        "images": [
            {"id": index, "file_name": name, "width": shape[1], "height": shape[0]}
            for index, name in enumerate(segmentations_by_name)
        ],
        "annotations": [
            {"id": index, "image_id": index, "category_id": 7, "segmentation": segmentation}
            for index, segmentation in enumerate(segmentations_by_name.values())
        ],
        "categories": [{"id": 7, "name": "mass"}],
    }


def make_source_dicom(pixels=None, **header):
    """Build a data set with every attribute that highdicom requires of a source image."""
    empty = ("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID")
    defaults = dict.fromkeys((*empty, "AccessionNumber", "PatientOrientation"), "")
    return make_dicom(make_speckle(SHAPE) if pixels is None else pixels, **defaults | header)


def make_tomosynthesis(is_spacing_shared=True):
    """Build five slices 2 mm apart. Unless it is shared, the spacing grows by 1% a slice."""

    def make_measures(frame):
        spacing = [round(size * (1 + frame / 100), 4) for size in DBT_SPACING[::-1]]
        return [make_dicom_item(PixelSpacing=spacing, SliceThickness=2)]

    x, y, z = DBT_ORIGIN
    groups = [
        make_dicom_item(
            PlanePositionSequence=[make_dicom_item(ImagePositionPatient=[x, y, z + 2 * frame])]
        )
        for frame in range(5)
    ]
    shared_group = make_dicom_item(
        PlaneOrientationSequence=[make_dicom_item(ImageOrientationPatient=DBT_ORIENTATION)]
    )
    for frame, group in enumerate([shared_group] if is_spacing_shared else groups):
        group.PixelMeasuresSequence = make_measures(frame)
    return make_source_dicom(
        make_speckle((5, *SHAPE)),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        Modality="MG",
        FrameOfReferenceUID="1.2.826.0.1.9",
        PositionReferenceIndicator="",
        SharedFunctionalGroupsSequence=[shared_group],
        PerFrameFunctionalGroupsSequence=groups,
    )


def make_segmentation(sources, pixels, kind="BINARY", labels=("mass",), **options):
    """Build a segmentation with highdicom, independently of Lobula's export."""
    code = Code("4147007", "SCT", "Mass")
    descriptions = [
        highdicom.seg.SegmentDescription(number, label, code, code, "MANUAL")
        for number, label in enumerate(labels, 1)
    ]
    identifiers = (highdicom.UID(), 2, highdicom.UID(), 1)
    return highdicom.seg.Segmentation(
        sources, pixels, kind, descriptions, *identifiers, "test", "test", "1", "1", **options
    )
