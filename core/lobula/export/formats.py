"""The registry of export formats."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import PIL.Image

from lobula import reports
from lobula.export import dicom
from lobula.geometry.outline import Outline
from lobula.io import outline_formats, volumes
from lobula.io.outline_formats.collections.coco import encode_coco, merge_coco
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.io.outline_formats.labelme import encode_labelme
from lobula.io.outline_formats.masks import encode_masks
from lobula.io.views import View
from lobula.io.volumes.patient_space import Affine, Voxels
from lobula.lesions.grouping import group_frames

# Separates a file's stem from its frame or lesion number. No stem contains it.
STEM_SEPARATOR = "--"

DICOM_IDENTITY_WARNING = "DICOM exports carry the patient's name, ID and date of birth."
BURNED_IN_TEXT_WARNING = "labelme needs a copy of each picture, with any name burned into it."

EncodedFiles = Iterator[tuple[str, bytes]]


@dataclass(frozen=True)
class LesionBundle:
    """One reader's views on one image, sorted by frame, or a report's. Their files share `stem`."""

    stem: str
    lesions: Sequence[View]
    image_name: str = ""  # The file name or, if that is withheld, the case code.
    report: "reports.examination.ExaminationReport | None" = None  # for `is_report` formats

    def get_lesion_outlines(self) -> list[list[Outline]]:
        """Return each lesion's outlines, which are its slices and have one label."""
        return [
            [Outline(view.outline.points, views[0].label, view.outline.frame) for view in views]
            for views in group_frames(self.lesions)
        ]

    def group_by_frame(self) -> Iterator[tuple[str, list[View]]]:
        for frame, lesions in groupby(self.lesions, lambda lesion: lesion.image.frame):
            is_multiframe = self.lesions[0].image.frames > 1
            yield (
                f"{self.stem}{STEM_SEPARATOR}frame{frame}" if is_multiframe else self.stem,
                list(lesions),
            )


@dataclass(frozen=True)
class ExportFormat:
    """An export format. Tables have no `encode`; others write to a subdirectory of their key.

    If `merge` is set, it joins the results of `encode` into one file for each reader and round.
    """

    title: str
    description: str
    suffix: str
    encode: Callable[[LesionBundle], EncodedFiles] | None = None
    needs_dicom: bool = False
    caution: str = ""
    merge: Callable[[Iterable[bytes]], bytes] | None = None
    is_report: bool = False  # It has a file for each examination, not for each image.


def _encode_mask_files(bundle: LesionBundle) -> EncodedFiles:
    for stem, lesions in bundle.group_by_frame():
        masks = encode_masks([lesion.outline for lesion in lesions], lesions[0].image)
        for number, mask in enumerate(masks, 1):
            yield f"{stem}{STEM_SEPARATOR}{number}.png" if number > 1 else f"{stem}.png", mask


def _encode_geojson_files(bundle: LesionBundle) -> EncodedFiles:
    image = bundle.lesions[0].image
    yield f"{bundle.stem}.geojson", encode_geojson(_get_labelled_outlines(bundle.lesions), image)


def _encode_labelme_files(bundle: LesionBundle) -> EncodedFiles:
    for stem, lesions in bundle.group_by_frame():
        image, png_buffer = lesions[0].image, io.BytesIO()
        PIL.Image.fromarray(image.display).save(png_buffer, "PNG", compress_type=zlib.Z_RLE)
        yield f"{stem}.png", png_buffer.getvalue()
        yield f"{stem}.json", encode_labelme(_get_labelled_outlines(lesions), image, f"{stem}.png")


def _encode_imagej_files(bundle: LesionBundle) -> EncodedFiles:
    yield (
        f"{bundle.stem}.zip",
        outline_formats.imagej.encode_imagej(
            _get_labelled_outlines(bundle.lesions), bundle.lesions[0].image
        ),
    )


def _encode_volume_files(
    bundle: LesionBundle, suffix: str, encode: Callable[[Voxels, Affine, Mapping[str, str]], bytes]
) -> EncodedFiles:
    label_volumes = outline_formats.label_volumes.build_label_volumes(
        bundle.get_lesion_outlines(), bundle.lesions[0].image
    )
    for number, volume in enumerate(label_volumes, 1):
        stem = f"{bundle.stem}{STEM_SEPARATOR}{number}" if number > 1 else bundle.stem
        yield stem + suffix, encode(*volume)


def _encode_nifti_files(bundle: LesionBundle) -> EncodedFiles:
    return _encode_volume_files(bundle, ".nii.gz", volumes.nifti_file.encode_nifti)


def _encode_nrrd_files(bundle: LesionBundle) -> EncodedFiles:
    return _encode_volume_files(bundle, ".seg.nrrd", volumes.nrrd_file.encode_nrrd)


def _encode_coco_files(bundle: LesionBundle) -> EncodedFiles:
    outlines = [outline for slices in bundle.get_lesion_outlines() for outline in slices]
    yield f"{bundle.stem}.json", encode_coco(outlines, bundle.lesions[0].image, bundle.image_name)


def _encode_structured_report_files(bundle: LesionBundle) -> EncodedFiles:
    assert bundle.report
    for number, content in enumerate(
        dicom.structured_report.encode_structured_reports(bundle.report), 1
    ):
        yield (
            f"{bundle.stem}{STEM_SEPARATOR}{number}.dcm" if number > 1 else f"{bundle.stem}.dcm",
            content,
        )


def _encode_segmentation_files(bundle: LesionBundle) -> EncodedFiles:
    if dicom.segmentation.has_patient_position(bundle.lesions[0].image):
        yield f"{bundle.stem}.dcm", dicom.segmentation.encode_segmentation(bundle.lesions)
        return
    for stem, lesions in bundle.group_by_frame():
        yield f"{stem}.dcm", dicom.segmentation.encode_segmentation(lesions)


def _encode_report_files(bundle: LesionBundle) -> EncodedFiles:
    assert bundle.report
    yield f"{bundle.stem}.pdf", reports.examination_pdf.encode_report_pdf(bundle.report)


def _get_labelled_outlines(lesions: Sequence[View]) -> list[Outline]:
    return [
        Outline(lesion.outline.points, lesion.label, lesion.outline.frame) for lesion in lesions
    ]


FORMATS = {
    "csv": ExportFormat("CSV table", "A row for each lesion: sizes, findings and features", ".csv"),
    "xlsx": ExportFormat(
        "Excel table", "The same, with a sheet that explains each column", ".xlsx"
    ),
    "masks": ExportFormat("Masks", "Black and white PNG pictures", ".png", _encode_mask_files),
    "geojson": ExportFormat("GeoJSON", "For QuPath and scripts", ".geojson", _encode_geojson_files),
    "labelme": ExportFormat(
        "labelme",
        "With each picture beside it",
        ".json",
        _encode_labelme_files,
        caution=BURNED_IN_TEXT_WARNING,
    ),
    "imagej": ExportFormat("ImageJ", "ROI sets, for ImageJ and Fiji", ".zip", _encode_imagej_files),
    "nifti": ExportFormat(
        "NIfTI", "Label maps, for ITK-SNAP and nnU-Net", ".nii.gz", _encode_nifti_files
    ),
    "nrrd": ExportFormat("NRRD", "Named segments, for 3D Slicer", ".seg.nrrd", _encode_nrrd_files),
    "coco": ExportFormat(
        "COCO",
        "One file of polygons for each reader, for CVAT and scripts",
        ".json",
        _encode_coco_files,
        merge=merge_coco,
    ),
    "sr": ExportFormat(
        "DICOM structured report",
        "Each examination's report (TID 1500), marked unverified",
        ".dcm",
        _encode_structured_report_files,
        is_report=True,
        needs_dicom=True,
        caution=DICOM_IDENTITY_WARNING,
    ),
    "seg": ExportFormat(
        "DICOM segmentation",
        "Masks that a PACS viewer can lay over the image",
        ".dcm",
        _encode_segmentation_files,
        needs_dicom=True,
        caution=DICOM_IDENTITY_WARNING,
    ),
    "pdf": ExportFormat(
        "Reports", "A PDF for each examination", ".pdf", _encode_report_files, is_report=True
    ),
}
