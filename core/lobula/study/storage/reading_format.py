"""The stored form of a reading: its dataclass fields, with each outline flattened.

Field names are the stored keys: see docs/reference/study-format.md.
"""

from collections.abc import Iterable

import msgspec

from lobula.annotations.readings import Delineation, Link, Reader, Reading
from lobula.geometry.outline import Outline
from lobula.study.storage.records import (
    Fields,
    encode_record,
    from_fields,
    get_objects,
    to_fields,
)

_LINK_KEYS = ("link", "prior")


class _StoredOutline(msgspec.Struct):
    points: list[object]
    label: str = ""
    frame: int | None = None


def encode_reading(reading: Reading) -> bytes:
    fields = to_fields(reading) | {"revision": reading.revision}
    needs_version_2 = bool(reading.calipers or reading.aided or reading.locked) or uses_version_2(
        reading.lesions
    )
    return encode_record("reading", flatten_outlines(fields), needs_version_2)


def uses_version_2(delineations: Iterable[Delineation]) -> bool:
    return any(
        delineation.lesion_id or delineation.prior or delineation.findings.descriptors
        for delineation in delineations
    )


def parse_reading(fields: Fields) -> Reading:
    fields = nest_outlines(fields) | {"reader": parse_reader(fields["reader"])}
    return from_fields(fields, Reading, "round", "edition", "history", "saved")


def parse_reader(fields: Fields) -> Reader:
    return from_fields(fields, Reader, "id")


def flatten_outlines(fields: Fields) -> Fields:
    """Move the fields of each outline in `fields["lesions"]` into its delineation."""
    for delineation in fields["lesions"] or ():
        delineation |= delineation.pop("outline")
        for key in _LINK_KEYS:
            delineation[key] = delineation[key] and Link(*delineation[key])._asdict()
    return fields


def nest_outlines(fields: Fields) -> Fields:
    """Return `fields` with its "lesions" parsed: the inverse of `flatten_outlines`."""
    if "lesions" not in fields:
        return fields
    return fields | {"lesions": list(map(_parse_delineation, get_objects(fields, "lesions")))}


def _parse_delineation(fields: Fields) -> Delineation:
    stored = from_fields(fields, _StoredOutline)
    if stored.frame is not None and stored.frame < 0:
        raise ValueError(f'"frame" must not be negative; got {stored.frame}')
    outline = Outline(fields["points"], stored.label, stored.frame)
    links = {key: from_fields(fields[key], Fields) for key in _LINK_KEYS if key in fields}
    addresses = {key: [link[name] for name in Link._fields] for key, link in links.items()}
    return from_fields(fields | addresses | {"outline": outline}, Delineation, "id", "origin")
