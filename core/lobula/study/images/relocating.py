"""Relocating a study's images after they were renamed, moved or re-exported."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.identity import get_identity
from lobula.io.image import Image
from lobula.io.image_loading import open_image
from lobula.study.images.case_images import get_known_paths
from lobula.study.images.image_files import make_absolute
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress


class RelocationResult(NamedTuple):
    relocated: list[Case]
    missing: list[Case]


def find_missing_cases(study: Study) -> list[Case]:
    """Return the cases whose image is at none of its known paths, without decoding any."""
    known_paths = {
        Path(path) for case in study.cases for path in get_known_paths(case, study.directory)
    }
    present = {case.id for case in study.match_files_to_cases(known_paths).values()}
    return [case for case in study.cases if case.id not in present]


def _can_substitute(study: Study, case: Case, image: Image) -> bool:
    """`open_case_image` ignores the header of such a copy, or has the user confirm it."""
    return not image.is_dicom or study.settings.blinded or case.header_digest is None


def relocate_images(
    study: Study, directory: str | os.PathLike[str], progress: Progress = ignore_progress
) -> RelocationResult:
    """Search `directory` recursively and record the new paths of the study's images."""
    paths = [
        Path(parent, name)
        for parent, _, names in os.walk(make_absolute(directory))
        for name in names
    ]
    missing = {case.id for case in find_missing_cases(study)}
    matches = study.match_files_to_cases(paths, progress)
    # Files that differ only by a caliper can have the same sample digest.
    match_counts = Counter(case.id for case in matches.values())
    paths_by_case = {case.id: path for path, case in matches.items() if match_counts[case.id] == 1}
    unresolved_ids = (missing | match_counts.keys()) - paths_by_case.keys()
    resolved_paths = set(paths_by_case.values())
    remaining_paths = sorted(
        set(paths) - resolved_paths, key=lambda path: (path not in matches, path)
    )
    for completed, path in enumerate(remaining_paths):
        if not unresolved_ids:
            break
        progress(completed, len(remaining_paths))
        with suppress(InputError):
            image = open_image(path)
            for case in study.find_cases(image.fingerprint):
                if case.id not in unresolved_ids:
                    continue
                if case.header_digest == get_identity(image).header_digest:
                    paths_by_case[case.id] = path
                    unresolved_ids.remove(case.id)
                elif _can_substitute(study, case, image):
                    paths_by_case.setdefault(case.id, path)
    for case_id, path in paths_by_case.items():
        study.register_case(study.get_case(case_id), path)
    with suppress(OSError):  # a read-only study keeps the paths in memory
        study.record_cases()
    previously_missing = [case for case in study.cases if case.id in missing]
    return RelocationResult(
        relocated=[case for case in previously_missing if case.id in paths_by_case],
        missing=[case for case in previously_missing if case.id not in paths_by_case],
    )
