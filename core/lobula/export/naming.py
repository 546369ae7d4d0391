"""Grouping a data set's rows by output file, and naming those files."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from lobula.datasets.views import get_image_key, get_round
from lobula.io.input_files import remove_file_suffix
from lobula.io.manifests.rows import Row
from lobula.io.names import UniqueNames, sanitize_file_name


@dataclass(frozen=True)
class RowGroup:
    """One reader's rows of one image. `case` is the study's code, or else the image's number.

    `collection_stem` names the file that holds all images of the same reader and round.
    """

    stem: str
    case: str
    rows: Sequence[Row]
    collection_stem: str


def group_rows(
    rows: Sequence[Row], file_names: bool, table_name: str = "lesions"
) -> list[RowGroup]:
    """Group `rows` by image, reader and round, and give each group a unique file stem.

    Stems derive from the image's name or, for a study without `file_names`, the case code.
    """
    groups: dict[object, list[Row]] = defaultdict(list)
    codes: dict[object, str] = {}
    for row in rows:
        groups[get_image_key(row), row.reader, get_round(row)].append(row)
        codes.setdefault(
            get_image_key(row), row.stored.code if row.stored else f"{len(codes) + 1:04}"
        )
    base_name_counts = Counter(_get_base_name(name) for name in {row.name for row in rows})
    names, row_groups = UniqueNames(), []
    collection_names = UniqueNames()
    collection_stems: dict[object, str] = {}
    for members in groups.values():
        row = members[0]
        name = _get_base_name(row.name)
        if row.stored and not file_names:
            name = row.stored.code
        elif base_name_counts[name] > 1:
            name = remove_file_suffix("_".join(PurePosixPath(row.name).parts[-3:]))
        stem = sanitize_file_name("_".join(filter(None, (name, _format_reading_name(row)))))
        stem = names.allocate_name(re.sub("-+", "-", stem).rstrip("-"))
        if (reading := (row.reader, get_round(row))) not in collection_stems:
            collection_name = "_".join(filter(None, (table_name, _format_reading_name(row))))
            collection_stems[reading] = collection_names.allocate_name(collection_name)
        row_groups.append(
            RowGroup(stem, codes[get_image_key(row)], members, collection_stems[reading])
        )
    return row_groups


def _get_base_name(name: str) -> str:
    return remove_file_suffix(PurePosixPath(name).name)


def _format_reading_name(row: Row) -> str:
    if (number := get_round(row)) is None:
        return "reference"
    return "_".join(filter(None, (row.reader, "" if number == 1 else f"round{number}")))
