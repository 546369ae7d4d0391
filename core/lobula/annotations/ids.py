"""Ids of studies, cases, readers and lesions, valid as file names on every platform."""

import hashlib
import secrets
from typing import Annotated

from msgspec import Meta

ID_PATTERN = "[0-9a-f]{16}"

Id = Annotated[str, Meta(pattern=rf"\A{ID_PATTERN}\Z")]


def generate_id() -> str:
    return secrets.token_hex(8)


def derive_id(*parts: object) -> str:
    """Return a deterministic pseudorandom id for `parts`. The stored format depends on it."""
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()[:16]
