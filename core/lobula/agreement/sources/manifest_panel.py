"""Building a panel from a manifest with a `reader` column."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lobula.agreement.cache import (
    compute_cache_key,
    deserialize_response,
    get_file_signature,
    open_cache,
    serialize_response,
)
from lobula.agreement.panel import Mark, Panel, PanelCase, Response
from lobula.agreement.sources.manifest_columns import ManifestColumns, infer_edition
from lobula.errors import USER_ERRORS, InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.reading_rows import (
    REFERENCE_READER,
    load_row_lesions,
    normalize_reading_rows,
    parse_aided,
    parse_answer,
    parse_round,
)
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.outlines import NoOutlineError
from lobula.lexicon import Modality
from lobula.utils.progress import Progress, ignore_progress


def build_dataset_panel(
    dataset: Dataset, progress: Progress = ignore_progress, modality: Modality | None = None
) -> Panel:
    """Build a panel with one case per image file. A row without a reader is the reference.

    `modality` applies to images that specify none.
    """
    if not any(row.reader for row in dataset.rows):
        raise InputError(
            f"{dataset.name} does not say who drew each outline. To compare readers, give a study, "
            "or a manifest with the columns 'image', 'outline' and 'reader'."
        )
    by_image: dict[str, list[Row]] = defaultdict(list)
    for row in normalize_reading_rows(dataset.rows):
        by_image[os.path.normcase(os.path.abspath(row.image))].append(row)  # noqa: PTH100
    cases, errors, notes, synthetic = [], [], [], False
    columns = ManifestColumns.from_images(list(by_image.values()))
    with open_cache() as cache:
        for completed, rows in enumerate(by_image.values()):
            progress(completed, len(by_image))
            try:
                image_row = _merge_image_columns(rows, modality)
                key = compute_cache_key(
                    "rows",
                    image_row,
                    rows,
                    columns,
                    *map(get_file_signature, _iter_input_files(rows)),
                )
                if (record := cache.get(key)) is None:
                    cache.put(key, record := _load_case_record(image_row, rows, columns))
            except USER_ERRORS as error:
                errors.append(f"{error} The case is left out.")
                continue
            cases.append(_build_panel_case(image_row, record, columns.get_case_attributes(rows)))
            errors += record["problems"]
            notes += record["notes"]
            synthetic |= record["synthetic"]
    conditions = ""
    if not any(case.responses for case in cases):
        # With nothing to compare them to, aided readings are compared with each other.
        conditions = "Readers were not blinded: every reading was made with the model’s aid."
        cases = [
            replace(
                c,
                responses=[replace(r, aided=False) for r in c.aided_responses],
                aided_responses=(),
            )
            for c in cases
        ]
    if not any(case.responses for case in cases):
        raise InputError(f"No reading in {dataset.name} can be used. {' '.join(errors[:1])}")
    enrolled = list({row.reader for rows in by_image.values() for row in rows} - {""})
    return Panel(
        dataset.name,
        cases,
        enrolled=enrolled,
        edition=infer_edition(row for rows in by_image.values() for row in rows),
        synthetic=synthetic,
        problems=errors,
        notes=notes,
        conditions=conditions,
    )


def _merge_image_columns(rows: Sequence[Row], modality: Modality | None) -> Row:
    """Return one row with the image-level values of `rows`, which users enter only once."""
    image_values: dict[str, Any] = {"modality": modality}
    for column in ("modality", "mm_per_pixel", "patient", "age", "rotation"):
        values = list(dict.fromkeys(filter(None, (getattr(row, column) for row in rows))))
        if len(values) > 1:
            conflict_text = f"both {values[0]} and {values[1]}"
            raise InputError(f"{rows[0].name}: its rows give '{column}' as {conflict_text}.")
        if values:
            image_values[column] = values[0]
    return Row(rows[0].name, rows[0].image, None, **image_values)


def _iter_input_files(rows: Sequence[Row]) -> Iterator[Path]:
    yield rows[0].image
    yield from (row.outline for row in rows if row.outline)


def _load_case_record(
    image_row: Row, rows: Sequence[Row], columns: ManifestColumns
) -> dict[str, Any]:
    image = image_row.open_image()
    errors = [row.label_error for row in rows if row.label_error]
    readings: dict[tuple[str, int, bool], list[Row]] = defaultdict(list)
    for row in rows:
        try:
            readings[row.reader, parse_round(row), bool(row.reader) and parse_aided(row)].append(
                row
            )
        except InputError as error:
            errors.append(f"{error} The row is left out.")
    responses, notes = [], list[str]()
    for (reader, round_number, aided), reading_rows in readings.items():
        # An aided decision needs no outline of its own.
        unaided_rows = readings.get((reader, round_number, False), []) if aided else []
        try:
            response = _build_response(
                reader, round_number, _fill_outlines(reading_rows, unaided_rows), image, notes
            )
            attributes = columns.get_reading_attributes(reading_rows)
            read_on = columns.get_read_date(reading_rows, notes)
            responses.append(replace(response, aided=aided, read_on=read_on, attributes=attributes))
        except USER_ERRORS as error:
            # Drop the whole reading: keeping its other rows would count this lesion as missed.
            subject = f"{reader}’s reading" if reader else f"The {REFERENCE_READER}"
            errors.append(f"{error} {subject} of {image_row.name} is left out.")
    outlines = [mark.outline for response in responses for mark in response.marks]
    return {
        "responses": list(map(serialize_response, responses)),
        "scale": image.calibration.get_common_spacing(outlines),
        "aspect": float(image.pixel_aspect),
        "malignant": _resolve_pathology(image_row.name, list(readings.values()), errors),
        "fingerprint": image.fingerprint,
        "image": compute_cache_key(image_row, get_file_signature(image_row.image)),
        "synthetic": image.synthetic,
        "problems": errors,
        "notes": notes,
    }


def _fill_outlines(rows: list[Row], unaided_rows: list[Row]) -> list[Row]:
    """Give rated `rows` without an outline that of the reader's only unaided row."""
    if len(rows) != 1 or len(unaided_rows) != 1 or rows[0].outline or parse_answer(rows):
        return rows
    source = unaided_rows[0]
    fields = {name: getattr(source, name) for name in ("outline", "outline_name", "file_error")}
    return [replace(rows[0], frame=source.frame, **fields)]


def _build_response(
    reader: str, round: int, rows: list[Row], image: Image, notes: list[str]
) -> Response:
    if answer := parse_answer(rows):
        return Response(reader, round=round, assessable=answer == "no lesion")
    marks: dict[Outline, Mark] = {}  # keyed by outline, to ignore duplicate rows
    for row in rows:
        with suppress(NoOutlineError):  # Other tools encode "no lesion" as an empty mask.
            imported = load_row_lesions(row, image)
            notes += imported.notes
            findings, warnings = row.parse_findings()
            notes += warnings
            for outline in imported.outlines:
                mark = Mark.from_findings(outline, findings, "imported")
                if marks.setdefault(outline, mark) != mark:
                    reason = "two rows make different calls on it. Give each lesion its own file."
                    raise InputError.for_file(row.outline_name, reason)
    return Response(reader, list(marks.values()), round)


def _resolve_pathology(name: str, readings: list[list[Row]], errors: list[str]) -> bool | None:
    """Return True if any lesion is malignant, or None if unknown or inconsistent.

    Rows may disagree only if some reading lists both a benign and a malignant lesion.
    """
    labels_by_reading = [{row.malignant for row in rows} - {None} for rows in readings]
    all_labels = set().union(*labels_by_reading)
    if len(all_labels) == 2 and all_labels not in labels_by_reading:
        errors.append(f"{name}: its rows disagree on the pathology, so it counts as unknown.")
        return None
    return any(all_labels) if all_labels else None


def _build_panel_case(
    image_row: Row, record: dict[str, Any], attributes: dict[str, str]
) -> PanelCase:
    responses = list(map(deserialize_response, record["responses"]))
    references = [response for response in responses if not response.reader]
    return PanelCase(
        image_row.name,
        [response for response in responses if response.reader],
        patient=image_row.patient,
        mm_per_pixel=record["scale"] and tuple(record["scale"]),
        pixel_aspect=record["aspect"],
        malignant=record["malignant"],
        reference=references[0].marks if references else (),
        open_image=partial(_open_row_frame, image_row),
        image_key=record["image"],
        fingerprints=[record["fingerprint"]],
        attributes=attributes,
    )


def _open_row_frame(row: Row, frame: int) -> Image:
    return row.open_image().at_frame(frame)
