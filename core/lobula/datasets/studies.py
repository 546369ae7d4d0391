"""A study as a data set: a row per reference lesion and per lesion of a finished reading."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Delineation, Reading
from lobula.geometry.regions import match_lesions
from lobula.io.cases import Case
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.views import View
from lobula.lesions.calipers import describe_other_calipers
from lobula.lesions.examinations import get_examination_key, get_patient_key
from lobula.lesions.findings import update_findings
from lobula.lesions.grouping import Lesion, group_lesions
from lobula.lexicon import Modality
from lobula.study.blinding import check_study_access, get_case_codes, get_case_labels
from lobula.study.cases import Reference
from lobula.study.images.case_images import get_known_paths
from lobula.study.lesions import create_study_views
from lobula.study.readers import get_unique_names
from lobula.study.storage.sync_conflicts import describe_reading_conflicts, find_sync_problems
from lobula.study.study import Study, load_finished_readings
from lobula.study.unblinding import is_reading_unblinded
from lobula.utils.partition import DisjointSets
from lobula.utils.progress import Progress, ignore_progress


def load_study_dataset(
    study: Study,
    masses_only: bool = True,
    case_ids: Collection[str] | None = None,
    progress: Progress = ignore_progress,
) -> Dataset:
    """Return `study` as a data set. Rows of reference lesions have no reader."""
    check_study_access(study)
    readings: dict[str, list[Reading]] = defaultdict(list)
    for reading in load_finished_readings(study, progress, with_calipers=True):
        readings[reading.case].append(reading)
    references = {
        case.id: study.load_reference(case)
        for case in study.cases
        if case_ids is None or case.id in case_ids
    }
    views = list(_iter_views(study, readings, references))
    lesions = group_lesions(views)
    lesions_by_view = {view: lesion for lesion in lesions for view in lesion.views}
    patients, labels = _compute_patient_keys(study, lesions), get_case_labels(study, 1)
    selected_patients = {patients[case_id] for case_id in references}
    rows, related_rows = [], []
    for view in views:
        case = view.case
        if patients[case.id] in selected_patients and (view.is_mass or not masses_only):
            reference = references.get(case.id) or study.load_reference(case)
            row = _build_row(
                study, view, lesions_by_view[view], reference, labels[case.id], patients[case.id]
            )
            if case.id in references:
                rows.append(row)
            else:
                related_rows.append(replace(row, is_related=True))
    conflicts = (*describe_reading_conflicts(study, case_ids), *find_sync_problems(study, case_ids))
    return Dataset(
        study.settings.title or study.directory.name,
        rows,
        (*study.problems, *conflicts),
        related_rows=related_rows,
        other_calipers=_collect_other_calipers(study, readings),
    )


def _iter_views(
    study: Study, readings: Mapping[str, list[Reading]], references: Mapping[str, Reference]
) -> Iterator[View]:
    """Yield each case's reference and then its readings. First-round codes serve every round."""
    codes, names = get_case_codes(study, 1), get_unique_names(study.list_readers())
    for case in study.cases:
        if reference := references.get(case.id):
            yield from create_study_views(
                study, case, reference.lesions or (), None, code=codes[case.id]
            )
        for reading in sorted(readings[case.id], key=lambda item: (item.round, names[item.reader])):
            unblinded = is_reading_unblinded(study, reading) if study.settings.blinded else None
            yield from create_study_views(
                study,
                case,
                reading.lesions,
                reading,
                code=codes[case.id],
                reader=names[reading.reader],
                unblinded=unblinded,
            )


def _collect_other_calipers(
    study: Study, readings: Mapping[str, list[Reading]]
) -> dict[Hashable, list[str]]:
    codes = get_case_codes(study, 1)
    texts: dict[Hashable, list[str]] = defaultdict(list)
    for case in study.cases:
        for reading in (reading for reading in readings[case.id] if reading.calipers):
            key = get_examination_key(study.resolve_examination(case)), reading.key[:2]
            texts[key] += describe_other_calipers(case, reading, codes[case.id])
    return dict(texts)


def _compute_patient_keys(study: Study, lesions: Sequence[Lesion]) -> dict[str, str]:
    """Return a patient key by case id. Pictures that a lesion or its prior connects share one."""
    keys = {case.id: get_patient_key(case) for case in study.cases}
    patients = DisjointSets[str]()
    for lesion in lesions:
        views = lesion.views + (lesion.prior.views if lesion.prior else ())
        patients.merge_sets(sorted(keys[view.case.id] for view in views))
    return {case_id: patients.find_root(key) for case_id, key in keys.items()}


def _build_row(
    study: Study, view: View, lesion: Lesion, reference: Reference, name: str, patient: str
) -> Row:
    case, reading, delineation = view.case, view.reading, view.delineation
    delineations = reading.lesions if reading else reference.lesions or ()
    is_joined = len(lesion.views) > 1 and bool(delineation.lesion_id or delineation.link)
    if is_joined and (lesion.id != view.declared_lesion):
        lesion_key = derive_id(lesion.id, lesion.exam_date) if lesion.exam_date else lesion.id
    elif view.declared_lesion and delineation.lesion_id not in (None, view.declared_lesion):
        lesion_key = lesion.id  # The reader split it from the data set's lesion.
    elif view.declared_lesion or _filter_masses(delineations) == [delineation]:
        lesion_key = _compute_mass_key(study, case)
    else:
        lesion_key = delineation.id
    if is_joined:
        findings = update_findings(view.findings, lesion.findings, lesion.findings)
        view = replace(view, delineation=replace(delineation, findings=findings))
    return Row(
        name=name,
        image=Path(next(iter(get_known_paths(case, study.directory)), case.id)),
        outline=None,
        modality=_get_confirmed_modality(case, reading),
        frame=delineation.frame,
        patient=patient,
        lesion=lesion_key,
        reader=view.reader,
        malignant=_get_lesion_pathology(delineation, delineations, reference),
        shape=view.findings.shape or "",
        category=view.findings.category or "",
        age=case.age,
        view=case.view,
        exam_date=case.exam_date,
        stored=view,
    )


def _get_confirmed_modality(case: Case, reading: Reading | None) -> Modality | None:
    if reading and reading.modality:
        return reading.modality
    is_declared_other = case.modality == "other" and case.is_breast is None
    return case.modality if case.is_breast or is_declared_other else None


def _compute_mass_key(study: Study, case: Case) -> str:
    """The key of a case's only mass. A data set's views share it within one date and side."""
    if not case.lesion:
        return case.id
    examination = study.resolve_examination(case).examination
    is_split = examination or case.side
    return derive_id(case.lesion, examination, case.side) if is_split else case.lesion


def _get_lesion_pathology(
    lesion: Delineation, lesions: Sequence[Delineation], reference: Reference
) -> bool | None:
    """Return the case's pathology if `lesion` is the mass that it refers to, else None."""
    if reference.malignant is None or not lesion.is_mass:
        return None
    if reference.lesions is None:
        is_diagnosed_mass = len(_filter_masses(lesions)) == 1
    else:
        masses = _filter_masses(lesions)
        matches = match_lesions(
            [
                [mass.outline for mass in group]
                for group in (masses, _filter_masses(reference.lesions))
            ]
        )
        is_diagnosed_mass = any(len(match) == 2 and masses[match[0]] is lesion for match in matches)
    return reference.malignant if is_diagnosed_mass else None


def _filter_masses(lesions: Sequence[Delineation]) -> list[Delineation]:
    return [lesion for lesion in lesions if lesion.is_mass]
