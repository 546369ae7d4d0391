"""A file of unknown outline format, with what is needed to recognise the format."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from lobula.errors import InputError
from lobula.geometry.outline import MAX_POINTS
from lobula.io.image_loading import is_dicom
from lobula.io.input_files import read_first_bytes, translate_read_errors
from lobula.io.volumes.volume import detect_volume_format

_HEADER_BYTES = 65536
_END_OF_RING = re.compile(rb"\](\s*[\]}]|,\s*\")")
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


@dataclass(frozen=True)
class OutlineFile:
    path: Path
    header: bytes

    @classmethod
    def from_path(cls, path: Path) -> "OutlineFile":
        return cls(path, read_first_bytes(path, _HEADER_BYTES))

    @property
    def is_dicom(self) -> bool:
        """A DICOM preamble may hold anything, including another format's signature."""
        return is_dicom(self.header)

    @property
    def volume_format(self) -> str | None:
        return None if self.is_dicom else detect_volume_format(self.header)

    @property
    def is_xml(self) -> bool:
        return not self.is_dicom and self.header.lstrip(_BEFORE_TEXT).startswith(b"<")

    @property
    def is_json(self) -> bool:
        return not self.is_dicom and self.header.lstrip(_BEFORE_TEXT).startswith((b"{", b"["))

    def has_json_keys(self, *keys: str) -> bool:
        """Whether the file is a JSON object with all of `keys` at its top level."""
        return self.is_json and isinstance(self.json, dict) and self.json.keys() >= set(keys)

    @cached_property
    def json(self) -> Any:
        content = self.path.read_bytes()
        # Parsing takes twenty times the file's size in memory, so points are counted first.
        if content.count(b"[") > MAX_POINTS:
            ends = chain([0], (end.end() for end in _END_OF_RING.finditer(content)), [len(content)])
            if any(content.count(b"[", *ring) > MAX_POINTS + 10 for ring in pairwise(ends)):
                reason = f"an outline has more than the limit of {MAX_POINTS:,} points."
                raise InputError.for_file(self.path, reason)
        with translate_read_errors(self.path, "JSON file"):
            try:
                return json.loads(content)
            except UnicodeDecodeError as error:
                reason = (
                    "its text is not UTF-8. Open it in a text editor, and save it with the "
                    "encoding UTF-8."
                )
                raise InputError.for_file(self.path, reason) from error
