"""The table of outline formats. A new format is one module and one row of `OUTLINE_FORMATS`."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from lobula.io import outline_formats
from lobula.io.outline_formats.collections.image_index import ImageIndex, load_index
from lobula.io.outline_formats.masks import is_mask_file
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.raster_formats.raster import RasterFile, detect_raster_format

CVAT_ARCHIVE_MEMBER = "annotations.xml"


@dataclass(frozen=True)
class OutlineFormat:
    """How one format is recognised and read.

    `matches` selects the reader for a file that was given as outlines. `is_annotation` tells a
    dropped file of this format from an image or any other file, without parsing JSON.
    `reader` is "module:function" in this package. The function takes the collector and the
    file, and is imported on first use, so that its libraries do not delay the launch.

    `entry_parser` is set, in the same notation, if one file covers many images. It takes the file
    and returns an `ImageEntry` for each.
    """

    name: str
    suffixes: tuple[str, ...]
    reader: str
    matches: Callable[[OutlineFile], bool]
    is_annotation: Callable[[OutlineFile], bool]
    entry_parser: str = ""

    def read(self, collector: OutlineCollector, file: OutlineFile) -> None:
        resolve_name(f"{__package__}.{self.reader}")(collector, file)

    def load_index(self, file: OutlineFile) -> ImageIndex:
        """Return the images that `file` lists. The format must have an `entry_parser`."""
        return load_index(file, resolve_name(f"{__package__}.{self.entry_parser}"))


def _is_mask(file: OutlineFile) -> bool:
    format_name = detect_raster_format(file.header)
    if file.is_dicom or format_name is None:
        return False
    return is_mask_file(RasterFile.from_path(file.path, format_name, verify=False))


def _contains_imagej_rois(file: OutlineFile) -> bool:
    if not file.header.startswith(b"PK"):
        return file.header.startswith(b"Iout")
    with zipfile.ZipFile(file.path) as archive:
        return any(name.lower().endswith(".roi") for name in archive.namelist())


def _mentions_json_key(file: OutlineFile, pattern: bytes) -> bool:
    return file.is_json and bool(re.search(b'"(%b)"' % pattern, file.header.replace(b"\0", b"")))


def _is_coco(file: OutlineFile) -> bool:
    """Only the header is searched, because a batch must not parse the file for every image."""
    is_other_format = _mentions_json_key(file, b"shapes|coordinates|FeatureCollection")
    return not is_other_format and _mentions_json_key(file, b"images|file_name|image_id")


def _is_via(file: OutlineFile) -> bool:
    if file.is_json:
        is_other_format = _mentions_json_key(file, b"shapes|FeatureCollection|file_name")
        return not is_other_format and _mentions_json_key(file, rb"regions|_via_\w+|fid_list")
    text = file.header.replace(b"\0", b"")
    return not file.is_dicom and bool(re.search(rb"region.?(shape.?)?attributes", text, re.I))


def _is_cvat_archive(file: OutlineFile) -> bool:
    if file.is_dicom or not file.header.startswith(b"PK"):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return CVAT_ARCHIVE_MEMBER in archive.namelist()


def _is_structured_report(file: OutlineFile) -> bool:
    return file.is_dicom and outline_formats.dicom_report.is_structured_report(file)


# The first row that matches reads the file. GeoJSON takes any JSON, so other JSON goes above it.
OUTLINE_FORMATS = (
    OutlineFormat(
        name="mask",
        suffixes=(".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg"),
        reader="masks:read_mask",
        matches=lambda file: not file.is_dicom and detect_raster_format(file.header) is not None,
        is_annotation=_is_mask,
    ),
    OutlineFormat(
        name="NIfTI, NRRD",
        suffixes=(".nii", ".nii.gz", ".nrrd"),
        reader="label_volumes:read_label_volume",
        matches=lambda file: file.volume_format is not None,
        is_annotation=lambda file: (
            file.volume_format is not None and outline_formats.label_volumes.is_label_volume(file)
        ),
    ),
    OutlineFormat(
        name="DICOM SR",
        suffixes=(".dcm",),
        reader="dicom_report:read_structured_report",
        matches=_is_structured_report,
        is_annotation=_is_structured_report,
    ),
    OutlineFormat(
        name="DICOM SEG",
        suffixes=(".dcm",),
        reader="dicom_masks:read_dicom_mask",
        matches=lambda file: file.is_dicom,
        is_annotation=lambda file: (
            file.is_dicom and outline_formats.dicom_masks.is_dicom_mask(file)
        ),
    ),
    OutlineFormat(
        name="CVAT",
        suffixes=(".xml", ".zip"),
        reader="collections.cvat:read_cvat",
        matches=lambda file: file.is_xml or _is_cvat_archive(file),
        is_annotation=lambda file: (
            (file.is_xml and b"<annotations" in file.header.replace(b"\0", b""))
            or _is_cvat_archive(file)
        ),
        entry_parser="collections.cvat:parse_entries",
    ),
    OutlineFormat(
        name="ImageJ ROI",
        suffixes=(".roi", ".zip"),
        reader="imagej:read_imagej",
        matches=lambda file: not file.is_dicom and file.header.startswith((b"Iout", b"PK")),
        is_annotation=_contains_imagej_rois,
    ),
    OutlineFormat(
        name="VIA",
        suffixes=(".json", ".csv"),
        reader="collections.via:read_via",
        matches=_is_via,
        is_annotation=_is_via,
        entry_parser="collections.via:parse_entries",
    ),
    OutlineFormat(
        name="COCO",
        suffixes=(".json",),
        reader="collections.coco:read_coco",
        matches=_is_coco,
        is_annotation=_is_coco,
        entry_parser="collections.coco:parse_entries",
    ),
    OutlineFormat(
        name="labelme",
        suffixes=(".json",),
        reader="labelme:read_labelme",
        matches=lambda file: file.has_json_keys("shapes"),
        is_annotation=lambda file: _mentions_json_key(file, b"shapes"),
    ),
    OutlineFormat(
        name="GeoJSON",
        suffixes=(".geojson", ".json"),
        reader="geojson:read_geojson",
        matches=lambda file: file.is_json,
        is_annotation=lambda file: _mentions_json_key(
            file, b"coordinates|geometry|FeatureCollection"
        ),
    ),
)
