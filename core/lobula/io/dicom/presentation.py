"""Reading the rescale, windows, lookup tables and palette of a DICOM header."""

from itertools import zip_longest

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut
from pydicom.uid import ExplicitVRBigEndian

from lobula.io.dicom.header import (
    Header,
    get_frame_item,
    get_number,
    get_numbers,
    get_text,
    get_values,
)
from lobula.io.dicom.unprocessed import is_for_processing
from lobula.io.windowing import (
    IDENTITY_PRESENTATION,
    Curve,
    LookupTable,
    Pixels,
    Presentation,
    Window,
)

_CURVES: dict[str, Curve] = {"SIGMOID": "sigmoid", "LINEAR_EXACT": "linear_exact"}
_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_OVERLAY_ROWS_ELEMENT = 0x0010
_OVERLAY_NOTE = {
    "Overlay not shown": "This file has an overlay plane: marks or text that the scanner stored "
    "apart from the image. Lobula does not draw it, and it affects no measurement or result."
}
_UNPROCESSED_NOTE = {
    "Unprocessed image": "This is the detector’s raw image (“For Processing”), which is not meant "
    "for reading. Lobula has set the window to the tissue. Use the “For Presentation” image of "
    "the same exposure if you have it."
}


def read_presentation(header: Header, photometric: str, frame: int) -> Presentation:
    dataset = header.dataset
    has_overlay = any((group, _OVERLAY_ROWS_ELEMENT) in dataset for group in _OVERLAY_GROUPS)
    notes = _OVERLAY_NOTE if has_overlay else {}
    if not photometric.startswith("MONOCHROME"):
        return Presentation(notes=notes) if notes else IDENTITY_PRESENTATION
    # A raw image may carry no window (PS3.3 A.27); those that scanners add are placeholders.
    is_raw = is_for_processing(dataset)
    rescale = get_frame_item(dataset, "PixelValueTransformationSequence", frame)
    tables = [
        _read_lookup_table(header, item) for item in get_values(rescale, "ModalityLUTSequence")
    ]
    return Presentation(
        windows={}
        if is_raw
        else _read_windows(header, get_frame_item(dataset, "FrameVOILUTSequence", frame)),
        slope=get_number(rescale, "RescaleSlope") or 1.0,
        intercept=get_number(rescale, "RescaleIntercept"),
        modality_table=next(filter(None, tables), None),
        # Both describe the same inversion.
        inverted=photometric == "MONOCHROME1"
        or get_text(dataset, "PresentationLUTShape") == "INVERSE",
        padding=_get_padding_range(dataset),
        notes=_UNPROCESSED_NOTE | notes if is_raw else notes,
    )


def _get_padding_range(dataset: Dataset) -> tuple[float, float] | None:
    limits = get_numbers(dataset, "PixelPaddingValue")
    if not limits:
        return None
    # Writers confuse the US and SS value representations, so reinterpret the 16 bits.
    offset = 2**15 if get_number(dataset, "PixelRepresentation") == 1 else 0
    limits += get_numbers(dataset, "PixelPaddingRangeLimit")
    limits = [(limit + offset) % 2**16 - offset for limit in limits]
    return min(limits), max(limits)


def _get_white_level(declared_bits: float, largest_entry: float) -> float:
    """Return a VOI LUT's output for white. Some declare 16 bits and hold 10, 12 or 14."""
    used_bits = max(8, int(largest_entry).bit_length())
    return max(2 ** min(declared_bits, used_bits + used_bits % 2) - 1, largest_entry)


def read_palette(header: Header, bits: int) -> Pixels:
    """Return the 8-bit RGB colour of every palette index."""
    indices = np.arange(2 ** min(bits, 16))
    colours = apply_color_lut(indices, header.dataset)[:, :3]
    if header.syntax == ExplicitVRBigEndian and "RedPaletteColorLookupTableData" in header.dataset:
        colours = colours.byteswap()
    # Some scanners put 8-bit colours into 16-bit entries.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _read_windows(header: Header, dataset: Dataset) -> dict[str, Window]:
    curve = _CURVES.get(get_text(dataset, "VOILUTFunction"), "linear")
    names = get_values(dataset, "WindowCenterWidthExplanation")
    presets = [
        (str(name or "").strip(), Window(centre, width, curve if width >= 1 else "linear_exact"))
        for centre, width, name in zip_longest(
            get_numbers(dataset, "WindowCenter"), get_numbers(dataset, "WindowWidth"), names
        )
        if centre is not None and width is not None and width > 0
    ]
    for item in get_values(dataset, "VOILUTSequence"):
        if table := _read_lookup_table(header, item):
            max_entry = _get_white_level(get_numbers(item, "LUTDescriptor")[2], table.entries.max())
            curve_table = LookupTable(0, (table.entries / max_entry).astype(np.float32))
            window = Window.from_range(
                table.first, table.first + len(table.entries) - 1, curve_table
            )
            presets.append((f"{get_text(item, 'LUTExplanation')} (table)".strip(), window))
    windows: dict[str, Window] = {}
    for position, (name, window) in enumerate(presets, 1):
        title = name.capitalize() if name and name.capitalize() not in windows else ""
        windows[title or f"Window {position}"] = window
    return windows


def _read_lookup_table(header: Header, item: Dataset) -> LookupTable | None:
    descriptor, data = get_numbers(item, "LUTDescriptor"), get_values(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count = int(descriptor[0]) % 2**16 or 2**16
    if isinstance(data[0], bytes):
        word = ">u2" if header.syntax == ExplicitVRBigEndian else "<u2"
        data = np.frombuffer(data[0], word if len(data[0]) >= 2 * count else "u1").tolist()
    first = int(descriptor[1])
    if first >= 2**15 and get_number(header.dataset, "PixelRepresentation") == 1:
        first -= 2**16
    return LookupTable(first, np.array(data[:count], dtype=np.float32))
