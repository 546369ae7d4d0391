"""Building a panel from a study's finished readings."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from lobula.agreement.cache import (
    Cache,
    compute_cache_key,
    deserialize_response,
    open_cache,
    serialize_response,
)
from lobula.agreement.conditions import describe_conditions
from lobula.agreement.panel import CONSENSUS_PREFIX, Exclusion, Mark, Panel, PanelCase, Response
from lobula.agreement.selection import apply_exclusions
from lobula.annotations.readings import Delineation, Reader, Reading
from lobula.io.calibration import Spacing, find_common_spacing
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.reading_overrides import can_declare_modality
from lobula.lexicon import CATEGORIES, Modality, validate_modality
from lobula.study.analysis_log import load_exclusions, load_experience
from lobula.study.blanking import Blanking, load_redaction
from lobula.study.blinding import get_case_codes
from lobula.study.cases import Settings
from lobula.study.images.case_images import get_known_paths, open_case_image
from lobula.study.readers import get_unique_names
from lobula.study.storage.sync_conflicts import describe_reading_conflicts, find_sync_problems
from lobula.study.study import Study
from lobula.study.unblinding import is_imported_reader, is_reading_unblinded
from lobula.utils.progress import Progress, ignore_progress


def build_study_panel(
    study: Study,
    progress: Progress = ignore_progress,
    names: bool = False,
    modality: Modality | None = None,
    include_unblinded: bool = False,
    case_ids: Collection[str] | None = None,
) -> Panel:
    """Drafts count as unread in a blinded study.

    Without `names`, cases go by their codes. `modality` is for images that state none.
    Readings committed after the answers were shown are left out, unless `include_unblinded`.
    `case_ids` restricts the panel to those cases, and to the readers who have read one.
    The exclusions in the study's analysis log are applied.
    """
    validate_modality(modality)
    study.refresh()
    settings, readers = study.settings, get_unique_names(study.list_readers())
    reader_names, experience = readers, load_experience(study)
    records_by_case: dict[str, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
    selected = {case.id: case for case in study.cases if case_ids is None or case.id in case_ids}
    unblinded_count = imported_count = 0
    with open_cache() as cache:
        for completed, (reader, name) in enumerate(readers.items()):
            progress(completed, len(readers))
            for record in _load_reader_records(study, reader, cache):
                if record["case"] not in selected:
                    continue
                is_first = not record["is_second_decision"]
                unblinded_count += record["unblinded"] and is_first
                if include_unblinded or not record["unblinded"]:
                    if experience.get(reader.id):
                        record["response"]["attributes"] = {"experience": experience[reader.id]}
                    records_by_case[record["case"]].append((name, record))
                    imported_count += is_first and is_imported_reader(study, reader)
    codes, redaction = get_case_codes(study, round=1), load_redaction(study)
    # Strip a directory prefix that all case names share.
    directories = {case.name[: case.name.rfind("/") + 1] for case in selected.values()}
    prefix_length = len(directories.pop()) if len(directories) == 1 else 0
    cases = [
        _build_panel_case(
            study,
            case,
            codes[case.id],
            case.name[prefix_length:] if names else "",
            modality,
            records_by_case[case.id],
            redaction,
        )
        for case in selected.values()
    ]
    if case_ids is not None:
        readers = {}
    conflicts = [*describe_reading_conflicts(study), *find_sync_problems(study)]
    errors = [*study.problems, *conflicts]
    panel = Panel(
        settings.title or study.directory.name,
        cases,
        enrolled=[name for reader, name in readers.items() if reader.id not in settings.organisers],
        edition=settings.edition,
        synthetic=any(case.synthetic for case in selected.values()),
        problems=errors,
        conditions=describe_conditions(settings, imported_count),
        unblinded_count=unblinded_count,
        includes_unblinded=include_unblinded,
        source=settings.credit,
    )
    names_by_id = {
        reader.id: name for reader, name in reader_names.items() if name in panel.readers
    }
    names_by_id |= {case.id: case.code for case in cases}
    exclusions = [
        Exclusion(d.kind, names_by_id[d.subject], d.text, d.time.astimezone().date())
        for d in load_exclusions(study).values()
        if d.subject in names_by_id
    ]
    return apply_exclusions(panel, exclusions)


def _load_reader_records(study: Study, reader: Reader, cache: Cache) -> list[dict[str, Any]]:
    # File names suffice as a key: files are immutable and their names hold a content digest.
    files = [
        (key.round, sorted(names))
        for reader_id in study.settings.get_merged_ids(reader.id)
        for key, names in study.store.iter_reading_files(reader_id)
    ]
    case_ids = [case.id for case in study.cases]
    blinded = study.settings.blinded
    times = study.settings.release_times, study.settings.first_close_time
    key = compute_cache_key("readings", study.id, reader.id, blinded, case_ids, files, times)
    records: list[dict[str, Any]] | None = cache.get(key)
    if records is None:
        records = [
            _serialize_reading(reading, response)
            | {"unblinded": is_reading_unblinded(study, reading)}
            for reading in study.load_readings(reader)
            if reading.committed or (not blinded and (reading.lesions or reading.answer))
            for response in _build_responses(reading, is_imported_reader(study, reader))
        ]
        if not any(reader.id in error for error in study.problems):
            cache.put(key, records)
    return records


def _build_responses(reading: Reading, is_imported: bool) -> list[Response]:
    marks = [_build_mark(lesion, lesion.origin) for lesion in reading.lesions]
    assessable = reading.answer != "cannot assess"
    # An imported reading's time is that of the import.
    time = None if is_imported else reading.committed or reading.saved
    read_on = time.astimezone().date() if time else None
    seconds = reading.seconds or None
    first = Response("", marks, reading.round, assessable, seconds, reading.aided, read_on)
    if not (decision := reading.second_decision):
        return [first]
    # The second decision is about the whole case, so every lesion carries it.
    category = decision.category if decision.category in CATEGORIES else None
    rated = [Mark(m.outline, None, category, decision.probability, m.is_mass) for m in marks]
    return [first, replace(first, marks=rated, seconds=decision.seconds or None, aided=True)]


def _serialize_reading(reading: Reading, response: Response) -> dict[str, Any]:
    return {
        "case": reading.case,
        "is_second_decision": response.aided and not reading.aided,
        "scale": reading.plausible_mm_per_pixel,
        "modality": reading.modality,
        "response": serialize_response(response),
    }


def _build_mark(lesion: Delineation, origin: str) -> Mark:
    return Mark.from_findings(lesion.outline, lesion.findings, origin)


def _build_panel_case(
    study: Study,
    case: Case,
    code: str,
    name: str,
    default_modality: Modality | None,
    reader_records: list[tuple[str, dict[str, Any]]],
    redaction: Blanking,
) -> PanelCase:
    responses = [
        deserialize_response(record["response"], reader=reader) for reader, record in reader_records
    ]
    reference = study.load_reference(case)
    origin = reference.source if reference.source.startswith(CONSENSUS_PREFIX) else ""
    declared = {record["modality"] for _, record in reader_records} - {None} or {default_modality}
    # Where readers disagree on what the image shows, none of their outlines is scored.
    modality: Modality | None = declared.pop() if len(declared) == 1 else "other"
    reader_scales = [record["scale"] for _, record in reader_records if record["scale"]]
    scale = _resolve_scale(case, responses, reader_scales, study.settings.blinded)
    return PanelCase(
        name or code,
        responses,
        patient=case.patient,
        mm_per_pixel=scale,
        pixel_aspect=case.pixel_aspect,
        malignant=reference.malignant,
        reference=[_build_mark(lesion, origin) for lesion in reference.lesions or ()],
        open_image=partial(
            _open_case_frame, case, get_known_paths(case, study.directory), study.settings, modality
        ),
        image_key=compute_cache_key(
            replace(case, name="", files=()), modality, study.settings.blinded
        ),
        fingerprints=case.fingerprints,
        code=code,
        id=case.id,
        attributes={"modality": case.modality or "", "age": f"{case.age:g}" if case.age else ""},
        redacted_boxes=redaction.get_boxes(case),
    )


def _resolve_scale(
    case: Case, responses: list[Response], reader_scales: list[Spacing], blinded: bool
) -> Spacing | None:
    """Return one scale for all readers, in mm per pixel.

    `reader_scales` take precedence if they agree, unless a blinded study has its own scale.
    """
    outlines = [mark.outline for response in responses for mark in response.marks]
    case_scale = case.calibration.get_common_spacing(outlines)
    if (blinded and case_scale) or not reader_scales:
        return case_scale
    return find_common_spacing([(x, y) for x, y in reader_scales]) or case_scale


def _open_case_frame(
    case: Case, paths: list[str], settings: Settings, modality: Modality | None, frame: int
) -> Image:
    image = open_case_image(case, paths, frame, settings)
    return image.with_modality(modality) if can_declare_modality(image) else image
