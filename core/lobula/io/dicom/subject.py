"""Reading a DICOM image's modality, organ, side and view."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from lobula.io.dicom.header import get_frame_item, get_text, get_values
from lobula.io.dicom.organ import classify_organ
from lobula.lexicon import Modality

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_ULTRASOUND_CLASSES = {_STORAGE + end for end in ("3", "3.1", "6", "6.1", "6.2")}
_MAMMOGRAPHY_CLASSES = {_STORAGE + end for end in ("1.2", "1.2.1", "13.1.3", "13.1.4", "13.1.5")}
_UNSPECIFIED_MODALITIES = {"", "OT", "SC"}
_RADIOGRAPHY = {"CR", "DX", "RG"}
_SIDES = {"L": "left", "R": "right"}
_VIEWS = {"cranio-caudal": "CC", "medio-lateral oblique": "MLO", "medio-lateral": "ML"}
# The words with which sonographers annotate a plane.
_SCAN_PLANES = {
    **dict.fromkeys(("rad", "radial"), "radial"),
    **dict.fromkeys(("arad", "antirad", "antiradial"), "antiradial"),
    **dict.fromkeys(("trans", "trv", "transverse"), "transverse"),
    **dict.fromkeys(("sag", "sagittal", "longitudinal"), "sagittal"),
}


@dataclass(frozen=True)
class Subject:
    modality: Modality | None
    is_breast: bool | None
    side: str
    view: str


def read_subject(dataset: Dataset) -> Subject:
    anatomy = get_frame_item(dataset, "FrameAnatomySequence", 0)
    is_breast = classify_organ(dataset, anatomy)
    kind, storage = get_text(dataset, "Modality").upper(), get_text(dataset, "SOPClassUID")
    modality: Modality | None
    if storage in _MAMMOGRAPHY_CLASSES or (kind == "MG" and storage not in _ULTRASOUND_CLASSES):
        modality, is_breast = "mammography", True
    elif is_breast is False:
        modality = "other"
    elif storage in _ULTRASOUND_CLASSES or kind == "US":
        modality = "ultrasound"
    elif kind in _RADIOGRAPHY:
        modality, is_breast = ("mammography", True) if is_breast else ("other", False)
    else:
        modality = None if kind in _UNSPECIFIED_MODALITIES else "other"
    side = (
        get_text(anatomy, "FrameLaterality")
        or get_text(dataset, "ImageLaterality")
        or get_text(dataset, "Laterality")
    )
    view = get_text(dataset, "ViewPosition") or _get_code_meaning(dataset, "ViewCodeSequence")
    if not view and modality == "ultrasound":
        view = _find_scan_plane(dataset)
    return Subject(
        modality, is_breast, _SIDES.get(side.upper(), ""), _VIEWS.get(view.lower(), view)
    )


def _find_scan_plane(dataset: Dataset) -> str:
    """Return the plane that the first annotating attribute names, unless it names several."""
    for keyword in ("ViewName", "ImageComments", "SeriesDescription"):
        text = re.sub(r"anti[\W_]", "anti", get_text(dataset, keyword).casefold())
        planes = {_SCAN_PLANES[word] for word in re.findall("[a-z]+", text) if word in _SCAN_PLANES}
        if planes:
            return planes.pop() if len(planes) == 1 else ""
    return ""


def _get_code_meaning(dataset: Dataset, keyword: str) -> str:
    return next((get_text(item, "CodeMeaning") for item in get_values(dataset, keyword)), "")
