"""Loading a data set's rows as views, and partitioning the rows without splitting a lesion."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from lobula.annotations.ids import derive_id
from lobula.errors import USER_ERRORS, InputError
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.manifests.reading_rows import parse_round
from lobula.io.manifests.rows import Row
from lobula.io.views import View
from lobula.lesions.editing import create_delineations
from lobula.lesions.grouping import Lesion, group_lesions


@dataclass
class LoadedLesions:
    """The lesions of one reader's rows, with each view's row, and each row's messages."""

    lesions: list[Lesion] = field(default_factory=list)
    rows: dict[View, Row] = field(default_factory=dict)
    warnings: dict[View, tuple[str, ...]] = field(default_factory=dict)
    failures: list[tuple[Row, str]] = field(default_factory=list)


def load_row_views(
    row: Row, first_number: int = 1, code: str = ""
) -> tuple[list[View], tuple[str, ...]]:
    """Return a view for each outline of `row`, with its image open, and the warnings.

    A study's row has its own number and code.
    """
    image, imported = row.load_with_notes()
    warnings = (*imported.notes, *filter(None, [row.label_error]))
    if row.stored:
        return [row.stored.with_image(image)], warnings
    delineations = create_delineations(imported.outlines, "imported", row.findings)
    is_one_lesion = len({item.lesion_id or item.id for item in delineations}) == 1
    if is_one_lesion and (lesion_key := _get_lesion_key(row)):
        delineations = tuple(replace(item, lesion_id=lesion_key) for item in delineations)
    case = replace(Case.from_image(derive_id(row.image), image), patient=row.patient)
    case = replace(case, examination=case.id) if row.date_error else case
    return [
        View(case, item, code=code, number=number, reader=row.reader).with_image(image)
        for number, item in enumerate(delineations, first_number)
    ], warnings


def load_dataset_lesions(
    rows: Sequence[Row], get_code: Callable[[Row], str] = lambda row: ""
) -> LoadedLesions:
    """Load one reader's `rows` of one round. A row that fails does not stop the others."""
    loaded = LoadedLesions()
    counts: dict[Hashable, int] = defaultdict(int)
    images: dict[Hashable, Image] = {}  # A study has a row for each outlined frame of a cine.
    for row in rows:
        key = get_image_key(row)
        try:
            warnings: tuple[str, ...] = ()
            if row.stored and key in images:
                views = [row.stored.with_image(images[key])]
            else:
                views, warnings = load_row_views(row, counts[key] + 1, get_code(row))
        except USER_ERRORS as error:
            loaded.failures.append((row, str(error)))
            continue
        images[key] = views[0].image
        counts[key] += len(views)
        loaded.rows |= dict.fromkeys(views, row)
        warnings += (*row.parse_findings()[1], *filter(None, [row.date_error]))
        loaded.warnings |= dict.fromkeys(views, warnings)
    loaded.lesions = group_lesions(loaded.rows)
    return loaded


def partition_by_patient(rows: Iterable[Row]) -> list[list[Row]]:
    """Return one list for each patient, reader and round."""
    return _partition_rows(rows, lambda row: row.patient or get_image_key(row))


def partition_by_lesion(rows: Iterable[Row]) -> list[list[Row]]:
    """Return small lists that each hold all views and priors of their lesions."""
    return _partition_rows(
        rows, lambda row: row.patient if row.stored else _get_lesion_key(row) or row.image
    )


def get_image_key(row: Row) -> Hashable:
    return row.stored.code if row.stored else row.image


def get_round(row: Row) -> int | str | None:
    """Return the round, or its text if that is invalid; None for a study's reference."""
    if row.stored:
        return row.stored.round
    try:
        return parse_round(row)
    except InputError:
        return row.extra["round"]


def _partition_rows(rows: Iterable[Row], get_key: Callable[[Row], Hashable]) -> list[list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[get_key(row), row.reader, get_round(row)].append(row)
    return list(parts.values())


def _get_lesion_key(row: Row) -> str:
    """Return the id of the lesion that a manifest names. Without a patient, it is on one image."""
    if not row.lesion or row.date_error:
        return ""
    return derive_id(repr((row.patient or row.image, row.lesion)))
