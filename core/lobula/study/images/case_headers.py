"""Which header belongs to a case, including a case stored without a header digest."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.identity import NO_HEADER, Identity, read_identity
from lobula.study.cases import Settings
from lobula.study.images.image_files import compute_sample_digest


def find_identity(case: Case, paths: Iterable[str], settings: Settings) -> Identity | None:
    """Return the identity of the file that `case` was read on, or None if `paths` cannot prove it.

    Version 0.1.0 stored no header digest, and recorded every file that had the case's pixels. The
    identity is then known only if every recorded version is found, all with one header. A blinded
    study was made from the oldest version, and its readers saw no other's side or scale.
    """
    files = case.files[-1:] if settings.blinded else case.files
    recorded_versions = {(file.size, file.sample) for file in files}
    matching_versions, identities = set(), set()
    for path in map(Path, paths):
        with suppress(InputError, OSError):
            if case.header_digest is not None:
                if (identity := read_identity(path)).header_digest == case.header_digest:
                    return identity
                continue
            size = path.stat().st_size
            if (version := (size, compute_sample_digest(path, size))) in recorded_versions:
                identities.add(read_identity(path))
                matching_versions.add(version)
    if len(identities) != 1:
        return None
    identity = identities.pop()
    has_no_header = identity.header_digest == NO_HEADER
    return identity if has_no_header or matching_versions == recorded_versions else None
