"""The stored form of study.json and references. Dataclass field names are the stored keys."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from lobula.annotations.ids import Id
from lobula.io.cases import Case
from lobula.study.cases import Reference, Settings
from lobula.study.storage.reading_format import flatten_outlines, nest_outlines, uses_version_2
from lobula.study.storage.records import (
    Fields,
    encode_record,
    from_fields,
    get_objects,
    to_fields,
)


class StudyContents(NamedTuple):
    """The parsed contents of study.json."""

    id: str
    settings: Settings
    cases: dict[str, Case]


def encode_study(
    study_id: str, settings: Settings, cases: Iterable[Case], has_case_files: bool = False
) -> bytes:
    fields = {"id": study_id, **to_fields(settings), "cases": list(map(serialize_case, cases))}
    fields["release_times"] = [
        {"round": round, "time": time} for round, time in settings.release_times
    ]
    needs_version_2 = (
        has_case_files
        or settings.aid != "none"
        or any(
            case["group"] or case["added_round"] or case["is_dropped"] for case in fields["cases"]
        )
        or bool(settings.reader_names or settings.merged_readers)
        or bool(settings.required_fields or settings.hidden_fields)
    )
    return encode_record("study", fields, needs_version_2)


def parse_study(fields: Fields) -> StudyContents:
    releases = [(item["round"], item["time"]) for item in get_objects(fields, "release_times")]
    settings_fields = fields | {"release_times": releases}
    settings = from_fields(settings_fields, Settings, "mode", "edition", "round")
    cases = {case.id: case for case in map(parse_case, get_objects(fields, "cases"))}
    return StudyContents(msgspec.convert(fields["id"], Id), settings, cases)


def encode_reference(reference: Reference) -> bytes:
    fields = flatten_outlines(to_fields(reference))
    return encode_record("reference", fields, uses_version_2(reference.lesions or ()))


def parse_reference(fields: Fields) -> Reference:
    return from_fields(nest_outlines(fields), Reference)


def serialize_case(case: Case) -> Fields:
    fields: Fields = to_fields(case)
    spacings = fields.pop("mm_per_pixel_by_frame")
    return fields | {"frame_scales": [{"mm_per_pixel": spacing} for spacing in spacings]}


def parse_case(fields: Fields) -> Case:
    spacings = [item["mm_per_pixel"] for item in get_objects(fields, "frame_scales")]
    return from_fields(fields | {"mm_per_pixel_by_frame": spacings}, Case)
