"""An examination's report as a DICOM structured report (TID 1500).

Each lesion has a measurement group for every outline and one for its record, which share a
tracking UID. The models' results follow in groups of their own, which name the algorithm.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import shapely
from highdicom import UID, sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, generate_uid

import lobula
from lobula.annotations.readings import Caliper, Findings
from lobula.errors import InputError
from lobula.export.dicom.common import (
    BREAST_CODE,
    SIDE_CODES,
    build_instance_arguments,
    build_source_header,
    encode_dataset,
    find_code,
    format_reader_name,
    get_finding_code,
    sanitize_text,
)
from lobula.geometry.outline import Points
from lobula.geometry.rings import close_ring
from lobula.geometry.validation import extract_largest_ring
from lobula.io.views import View
from lobula.lesions.calipers import get_caliper_label, get_view_calipers, measure_caliper
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from lobula.lesions.grouping import Lesion
from lobula.lexicon import DESCRIPTORS, RESEARCH_NOTICE
from lobula.reports.examination import (
    ExaminationReport,
    format_view_name,
    list_view_results,
)
from lobula.reports.findings_text import format_category, format_lesion_findings

_GroupT = TypeVar("_GroupT", bound=sr.ContentSequence)

_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_COMMENT = Code("121106", "DCM", "Comment")
_LONG_AXIS = Code("103339001", "SCT", "Long axis")
_PERPENDICULAR_AXIS = Code("131189007", "SCT", "Perpendicular Axis")
_AREA = Code("42798000", "SCT", "Area")
_UNITS = {
    "mm": (Code("mm", "UCUM", "millimeter"), Code("mm2", "UCUM", "square millimeter")),
    "px": (Code("{pixels}", "UCUM", "pixels"), Code("{pixels}", "UCUM", "pixels")),
}
# An explicit-VR element holds at most 65,534 bytes, and a point takes eight.
_MAX_EXPLICIT_VR_POINTS = 8000
_CUBIC_MILLIMETRE = Code("mm3", "UCUM", "cubic millimeter")
_PERCENT, _DAY = Code("%", "UCUM", "percent"), Code("d", "UCUM", "day")


def encode_structured_reports(report: ExaminationReport) -> list[bytes]:
    """Encode `report`, marked unverified and preliminary, for its DICOM images.

    There is one file unless a manifest groups images whose headers name different patients. No
    file then refers to another patient's image.
    """
    headers_by_patient: dict[object, dict[View, Dataset]] = defaultdict(dict)
    for view in report.views:
        if view.image.is_dicom:
            header = build_source_header(view.image)
            name = str(header.PatientName).rstrip("^= ").casefold()
            headers_by_patient[name, header.PatientID, header.PatientBirthDate][view] = header
    if not headers_by_patient:
        raise InputError("A DICOM export needs a DICOM image.")
    report = replace(report, include_identity=True)
    return [_encode_report(report, headers) for headers in headers_by_patient.values()]


def _encode_report(report: ExaminationReport, headers: Mapping[View, Dataset]) -> bytes:
    reader_groups: list[Any] = []
    model_groups = []
    for number, lesion in enumerate(report.lesions, 1):
        if views := [view for view in lesion.views if view in headers]:
            label = sanitize_text(views[0].outline.label) or f"Lesion {number}"
            tracking = partial(sr.TrackingIdentifier, UID(), label)
            reader_groups += [
                _build_view_group(lesion, view, headers[view], tracking()) for view in views
            ]
            reader_groups.append(_build_lesion_group(report, lesion, headers, tracking()))
            if lesion in report.assessments:
                model_groups.append(_build_model_group(report, lesion, tracking()))
    if comments := [*report.warnings, *(f"Caliper {text}" for text in report.other_calipers)]:
        group = sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(UID(), "Examination")
        )
        reader_groups.append(_add_comments(group, comments))
    context = _build_observation_context(report.views[0].reader)
    content = sr.MeasurementReport(context, _PROCEDURE, [*reader_groups, *model_groups])
    needs_implicit_vr = max(len(view.outline.points) for view in headers) > _MAX_EXPLICIT_VR_POINTS
    instance: dict[str, Any] = build_instance_arguments(9001, "Lobula measurements, for research")
    document = sr.ComprehensiveSR(
        list({header.SOPInstanceUID: header for header in headers.values()}.values()),
        content,
        is_complete=True,
        is_final=False,
        is_verified=False,
        transfer_syntax_uid=ImplicitVRLittleEndian if needs_implicit_vr else ExplicitVRLittleEndian,
        **instance,
    )
    return encode_dataset(document, *(view.image for view in headers))


def _build_observation_context(reader: str) -> sr.ObservationContext:
    if name := format_reader_name(reader):
        person = sr.PersonObserverIdentifyingAttributes(name)
        kind = sr.CodedConcept("121006", "DCM", "Person")
        return sr.ObservationContext(observer_person_context=sr.ObserverContext(kind, person))
    device = sr.DeviceObserverIdentifyingAttributes(generate_uid(entropy_srcs=["Lobula"]), "Lobula")
    kind = sr.CodedConcept("121007", "DCM", "Device")
    return sr.ObservationContext(observer_device_context=sr.ObserverContext(kind, device))


def _build_view_group(
    lesion: Lesion, view: View, header: Dataset, tracking: sr.TrackingIdentifier
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    region = sr.ImageRegion(
        "POLYLINE", close_ring(_clip_to_image(view)), _build_reference(view, header)
    )
    group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking,
        referenced_region=region,
        finding_type=get_finding_code(view),
        finding_sites=_build_finding_sites(lesion),
        measurements=list(_iter_view_measurements(view)),
        qualitative_evaluations=list(_iter_coded_terms(lesion.findings)),
    )
    return _add_comments(group, [f"{format_lesion_findings(lesion)} {RESEARCH_NOTICE}."])


def _build_lesion_group(
    report: ExaminationReport,
    lesion: Lesion,
    headers: Mapping[View, Dataset],
    tracking: sr.TrackingIdentifier,
) -> sr.MeasurementsAndQualitativeEvaluations:
    findings = lesion.findings
    calipers = [
        _build_caliper_measurement(caliper, view, headers[view])
        for view in lesion.views
        if view in headers
        for caliper in get_view_calipers(view)
    ]
    terms = list(_iter_coded_terms(findings))
    if findings.clock is not None and findings.clock == int(findings.clock):
        position = getattr(codes.SCT, f"_{int(findings.clock)}OClockPosition")
        terms.append(sr.QualitativeEvaluation(codes.DCM.ClockfaceOrRegion, position))
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking,
        finding_type=get_finding_code(lesion.views[0]),
        finding_sites=_build_finding_sites(lesion),
        measurements=[*_iter_lesion_measurements(lesion), *calipers],
        qualitative_evaluations=terms,
    )
    if findings.category:
        category = f"BI-RADS {format_category(findings.category)}"
        group[0].ContentSequence.append(
            sr.TextContentItem(codes.DCM.AssessmentCategory, category, "CONTAINS")
        )
    facts = (f"{title}: {text}" for title, text in report.list_facts(lesion))
    return _add_comments(group, [format_lesion_findings(lesion), *facts])


def _build_model_group(
    report: ExaminationReport, lesion: Lesion, tracking: sr.TrackingIdentifier
) -> sr.MeasurementsAndQualitativeEvaluations:
    """Give the results as text, so that no probability is read without its cautions."""
    assessment = report.assessments[lesion]
    malignancy = assessment.malignancy
    sentences = [f"not given. {assessment.declined or ''}"]
    if malignancy:
        sentences = [
            f"{malignancy.probability_text}.",
            *malignancy.cautions,
            *malignancy.notes,
        ]
    comments = [
        f"Model's probability of malignancy, not the reader's: {' '.join(sentences)} "
        f"{RESEARCH_NOTICE}."
    ]
    for view, result in assessment.results.items():
        parts = [
            f"{title}: {text}"
            for title, text in list_view_results(result, assessment.explanations.get(view))
        ]
        comments.append(f"Model's results for {format_view_name(view)}. {'; '.join(parts)}")
    name = malignancy.model if malignancy else "Lobula"
    algorithm = sr.AlgorithmIdentification(sanitize_text(name), lobula.__version__)
    return _add_comments(
        sr.MeasurementsAndQualitativeEvaluations(tracking, algorithm_id=algorithm), comments
    )


def _add_comments(group: _GroupT, comments: Iterable[str]) -> _GroupT:
    for comment in comments:
        text = "".join(letter if letter.isprintable() else " " for letter in comment)
        group[0].ContentSequence.append(sr.TextContentItem(_COMMENT, text, "CONTAINS"))
    return group


def _build_reference(view: View, header: Dataset) -> sr.SourceImageForRegion:
    frames = [view.image.frame + 1] if view.image.frames > 1 else None
    return sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID, frames)


def _build_finding_sites(lesion: Lesion) -> list[sr.FindingSite] | None:
    if not any(view.image.is_breast for view in lesion.key_views):
        return None
    return [sr.FindingSite(BREAST_CODE, SIDE_CODES.get(lesion.side or ""))]


def _iter_coded_terms(findings: Findings) -> Iterator[sr.QualitativeEvaluation]:
    """Yield the terms that have a DICOM code. The findings sentence has the others too."""
    for descriptor in DESCRIPTORS.values():
        if descriptor.applies_to_kind(findings.kind):
            for term in descriptor.get_terms(findings):
                concept, value = (
                    find_code(descriptor.code),
                    find_code(descriptor.get_entry(term).code),
                )
                if concept is not None and value is not None:
                    yield sr.QualitativeEvaluation(concept, value)


def _iter_lesion_measurements(lesion: Lesion) -> Iterator[sr.Measurement]:
    millimetre = _UNITS["mm"][0]
    values = [(codes.DCM.DistanceFromNipple, lesion.findings.nipple_distance_mm, millimetre)]
    if dimensions := measure_lesion(lesion):
        values += [
            (codes.SCT.Length, dimensions.length_mm, millimetre),
            (codes.SCT.Width, dimensions.width_mm, millimetre),
            (codes.DCM.Height, dimensions.height_mm, millimetre),
            (codes.DCM.VolumeOfEllipsoid, dimensions.volume_mm3, _CUBIC_MILLIMETRE),
        ]
    if change := compare_with_prior(lesion):
        values += [
            (codes.SCT.Interval, change.interval_days, _DAY),
            (codes.SCT.DifferenceInSize, change.length_change_mm, millimetre),
            (codes.DCM.FractionalChange, change.length_change_percent, _PERCENT),
        ]
    for concept, value, unit in values:
        if value is not None:
            yield sr.Measurement(concept, round(float(value), 3), unit)


def _build_caliper_measurement(caliper: Caliper, view: View, header: Dataset) -> sr.Measurement:
    length, unit = measure_caliper(caliper, *view.scale)
    ends = np.clip(np.array([caliper.start, caliper.end], float), 0, view.image.shape[::-1])
    return sr.Measurement(
        codes.DCM.DistanceFromSkin if caliper.kind == "depth" else codes.DCM.Distance,
        round(length, 3),
        _UNITS[unit][0],
        tracking_identifier=sr.TrackingIdentifier(
            UID(), sanitize_text(get_caliper_label(caliper)) or "Caliper"
        ),
        referenced_coordinates=[
            sr.CoordinatesForMeasurement("POLYLINE", ends, _build_reference(view, header))
        ],
    )


def _iter_view_measurements(view: View) -> Iterator[sr.Measurement]:
    if size := view.size:
        length, area = _UNITS[size.unit]
        yield sr.Measurement(_LONG_AXIS, round(size.longest, 3), length)
        yield sr.Measurement(_PERPENDICULAR_AXIS, round(size.perpendicular, 3), length)
        yield sr.Measurement(_AREA, round(size.area, 3), area)


def _clip_to_image(view: View) -> Points:
    """Return the outline clipped to the image, since DICOM allows no coordinate outside it."""
    points, corner = view.outline.points, view.image.shape[::-1]
    clipped = np.clip(points, 0, corner)
    if view.size is None or np.array_equal(clipped, points):
        return clipped
    inside = shapely.intersection(shapely.Polygon(points), shapely.box(0, 0, *corner))
    return extract_largest_ring(inside) if inside.area else clipped
