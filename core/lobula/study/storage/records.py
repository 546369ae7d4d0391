"""Versioned JSON records. msgspec converts their fields to and from the dataclasses."""

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from lobula.errors import InputError

FORMAT_VERSION = 2
MAX_FILE_BYTES = 500_000_000

T = TypeVar("T")
Fields = dict[str, Any]

_TIME_KEYS = {"saved", "committed", "first_close_time", "deadline", "time"}
_PATH_KEYS = {"path", "relative"}
# Replaces NaN and numbers beyond 64 bits. It fails validation unless its field is unknown.
_INVALID_NUMBER = object()


class NewerVersionError(InputError):
    """The file was written by a later release."""


def to_fields(value: object) -> Any:
    """Convert dataclasses and numpy values to built-in types, keeping times as they are."""
    return msgspec.to_builtins(
        value, builtin_types=(datetime,), enc_hook=lambda array: array.tolist()
    )


def from_fields(fields: Any, schema: type[T], *required_keys: str) -> T:
    """Validate `fields` as a `schema`. `required_keys` are needed despite having defaults."""
    value = msgspec.convert(fields, schema)
    for key in required_keys:
        if key not in fields:
            raise ValueError(f'"{key}" is missing')
    return value


def get_objects(fields: Fields, key: str) -> list[Fields]:
    """Return the list of JSON objects under `key`, which may be absent."""
    return msgspec.convert(fields.get(key, []), list[Fields])


def encode_record(kind: str, value: object, needs_version_2: bool = False) -> bytes:
    """Encode `value`, a dataclass or a dictionary, under the envelope of `kind`.

    `needs_version_2` makes a version 1 reader refuse the file, where it would drop the work in it.
    """
    fields = value if isinstance(value, dict) else to_fields(value)
    envelope = {"format": f"lobula-{kind}", "version": 2 if needs_version_2 else 1}
    # Unlike msgspec, `json` can write and read a path that is not valid UTF-8.
    return json.dumps(envelope | fields, allow_nan=False, default=datetime.isoformat).encode()


def decode_record(data: bytes, kind: str, parse: Callable[[Fields], T], source: str | Path) -> T:
    """Check the envelope of `data` and return `parse` of its fields. Errors name `source`."""
    try:
        fields = msgspec.convert(json.loads(data, object_hook=_normalize_object), Fields)
        if fields.get("format") != f"lobula-{kind}":
            raise ValueError(f"it is not a Lobula {kind} file")
        if msgspec.convert(fields["version"], int) <= FORMAT_VERSION:
            return parse(fields)
    except (ValueError, KeyError, OverflowError, RecursionError) as error:
        cause = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else str(error)
        reason = f"the file is damaged ({cause.rstrip('.')}). It has been left as it is."
        raise InputError.for_file(source, reason) from error
    raise NewerVersionError.for_file(
        source, "a newer version of Lobula wrote this file. Update Lobula to read it."
    )


def read_record(path: Path, kind: str, parse: Callable[[Fields], T]) -> T:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError.for_file(path, "the file is larger than 500 MB.")
    return decode_record(path.read_bytes(), kind, parse, path)


def _normalize_object(fields: Fields) -> Fields:
    """Drop null and empty values, so that those fields take their defaults."""
    normalized: Fields = {}
    for key, value in fields.items():
        if key in ("points", "lesions") and value is not None:
            normalized[key] = value  # An empty list of lesions differs from an absent one.
        elif type(value) is str and key in _TIME_KEYS:
            normalized |= {key: _parse_time(value)} if value else {}
        elif type(value) is str and key in _PATH_KEYS:
            normalized[key] = value if _is_valid_path(value) else ""
        elif value is not None and value != [] and value != {}:
            normalized[key] = _normalize_value(value)
    return normalized


def _normalize_value(value: object) -> object:
    if type(value) is str:
        # JSON can encode a lone surrogate, which no report or spreadsheet could write.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if type(value) is list:
        return list(map(_normalize_value, value))
    return _INVALID_NUMBER if isinstance(value, int | float) and not abs(value) < 2**63 else value


def _parse_time(text: str) -> datetime | str:
    """Return the time in UTC, or else `text`, which fails validation if its field is known."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except ValueError:
        return text


def _is_valid_path(path: str) -> bool:
    try:
        return b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False
