"""The PDF report of an examination: the reader's findings, and then the models' results."""

from datetime import date

from lobula.features.catalogue import FEATURES
from lobula.io.views import View
from lobula.lesions.dimensions import compare_with_prior
from lobula.lesions.grouping import Lesion
from lobula.models.results import Explanation, Result
from lobula.reports.assessment import LesionAssessment
from lobula.reports.clock_diagram import DIAGRAM_HEIGHT, DIAGRAM_WIDTH, draw_clock_diagram
from lobula.reports.examination import (
    ExaminationReport,
    format_view_name,
    list_view_results,
    select_pictured_views,
)
from lobula.reports.findings_text import format_lesion_findings, format_location
from lobula.reports.flow import PageFlow
from lobula.reports.pages import MARGIN, MUTED_COLOUR, RIGHT, Page, encode_pdf
from lobula.reports.view_panels import (
    GEOMETRY_HEIGHT,
    GEOMETRY_WIDTH,
    draw_geometry_legend,
    draw_geometry_panels,
    draw_view_panels,
    get_panel_row_height,
)
from lobula.utils.formatting import format_count

# The margin around the lesion, as a fraction of its size.
DEFAULT_CROP_MARGIN = 0.35

_TITLES = {"ultrasound": "Breast ultrasound", "mammography": "Mammogram"}
_FEATURES = ("nspd", "li", "enc", "ens", "ls_ratio", "dw_ratio")


def encode_report_pdf(
    report: ExaminationReport, crop_margin: float | None = DEFAULT_CROP_MARGIN
) -> bytes:
    return encode_pdf(build_report_pages(report, crop_margin), report.title)


def build_report_pages(
    report: ExaminationReport, crop_margin: float | None = DEFAULT_CROP_MARGIN
) -> list[Page]:
    """Lay out `report`. If `crop_margin` is None, the pages contain no image pixels."""
    flow = PageFlow(" · ".join([report.title, *map(str, report.patients)]))
    _draw_header(flow, report)
    _draw_summary(flow, report)
    for number, lesion in enumerate(report.lesions, 1):
        _draw_lesion(flow, report, number, lesion, crop_margin)
    if report.other_calipers:
        flow.draw_heading("Other calipers")
        for text in report.other_calipers:
            flow.draw_paragraph(text)
    if report.is_blinded:
        flow.draw_heading("Model's results", 12)
        flow.draw_paragraph("Not given. The reader study is blinded.")
    elif report.assessments:
        flow.draw_heading("Model's results", 12, following_height=GEOMETRY_HEIGHT + 45)
        flow.draw_paragraph(
            "Computed from the outlines. They are not the reader's findings.", colour=MUTED_COLOUR
        )
        for number, lesion in enumerate(report.lesions, 1):
            _draw_assessment(flow, number, report.assessments[lesion], crop_margin)
    return flow.number_pages()


def _draw_header(flow: PageFlow, report: ExaminationReport) -> None:
    page, views = flow.page, report.views
    exam_date = report.get_visible_date(report.lesions[0])
    details = (
        report.title if report.codes else "",
        f"examined {exam_date}" if exam_date else "",
        "synthetic images" if any(view.image.synthetic for view in views) else "",
    )
    y = page.draw_text(
        MARGIN, flow.y, _TITLES.get(views[0].image.modality or "", "Examination"), 16, bold=True
    )
    reader = " ".join(views[0].reader.split())
    if (reading := views[0].reading) and not reading.reader.initials:
        reader = f"an unnamed reader ({reading.reader.id[:4]})"
    page.draw_text(
        RIGHT,
        flow.y + 2.4,
        f"Read by {reader}" if reader else "Reader not recorded",
        width=74,
        max_lines=1,
        align="right",
    )
    dates = f"Reported {date.today()}"
    if (
        read_on := max(filter(None, (view.read_on for view in views)), default=None)
    ) and read_on != date.today():
        dates = f"Read {read_on}, reported {date.today()}"
    flow.y = y
    y = page.draw_text(RIGHT, y, dates, 9, colour=MUTED_COLOUR, align="right")
    flow.draw_paragraph(" · ".join(filter(None, details)), right=RIGHT - 68, colour=MUTED_COLOUR)
    flow.y = max(flow.y, y)
    for patient in report.patients:
        flow.draw_paragraph(f"Patient: {patient}", 9.5, bold=True)
    for warning in report.warnings:
        flow.draw_paragraph(warning, bold=True)


def _draw_summary(flow: PageFlow, report: ExaminationReport) -> None:
    flow.draw_heading("Reader's findings", 12, following_height=DIAGRAM_HEIGHT)
    first_page, bottom = flow.page, flow.y + DIAGRAM_HEIGHT
    draw_clock_diagram(
        flow.page, RIGHT - DIAGRAM_WIDTH, flow.y + 1, [lesion.findings for lesion in report.lesions]
    )
    flow.y += 1
    for number, lesion in enumerate(report.lesions, 1):
        flow.reserve_height(5)
        flow.page.draw_text(MARGIN, flow.y, f"{number}.", 9.5, bold=True)
        change = compare_with_prior(lesion)
        text = format_lesion_findings(lesion) + (f" {change.text}." if change else "")
        flow.draw_paragraph(text, 9.5, MARGIN + 7, RIGHT - DIAGRAM_WIDTH - 4)
        flow.y += 1.5
    if flow.page is first_page:
        flow.y = max(flow.y, bottom)


def _draw_lesion(
    flow: PageFlow,
    report: ExaminationReport,
    number: int,
    lesion: Lesion,
    crop_margin: float | None,
) -> None:
    captions = {
        view: (format_view_name(view), _format_view_size(view))
        for view in select_pictured_views(lesion)
    }
    for view in lesion.prior.key_views if lesion.prior else ():
        captions[view] = f"Prior: {format_view_name(view)}", _format_view_size(view)
    facts = [*report.list_facts(lesion), ("Scale", _format_scales(lesion))]
    title = ": ".join(filter(None, (f"Lesion {number}", format_location(lesion.findings))))
    flow.draw_heading(
        title, following_height=get_panel_row_height(len(captions)) + 4.3 * len(facts) + 2
    )
    for fact in facts:
        flow.draw_row(*fact)
    flow.y += 2
    draw_view_panels(flow, captions, crop_margin)


def _format_view_size(view: View) -> str:
    return (
        f"{view.size.diameters_text}, {view.size.area_text}"
        if view.size
        else "No size: not one simple loop"
    )


def _format_scales(lesion: Lesion) -> str:
    texts = []
    spacings_by_source: dict[str, list[str]] = {}
    for view in lesion.key_views:
        if view.size and view.size.mm_per_pixel:
            spacing = " × ".join(dict.fromkeys(f"{mm:.4g}" for mm in view.size.mm_per_pixel))
            spacings_by_source.setdefault(view.size.source, []).append(spacing)
        else:
            reason = view.size.source if view.size else "the outline is not one simple loop"
            texts.append(f"None for {format_view_name(view)}: {reason}")
    scales = [
        f"{' and '.join(dict.fromkeys(spacings))} mm per pixel ({source})"
        for source, spacings in spacings_by_source.items()
    ]
    return "; ".join(scales + texts)


def _draw_assessment(
    flow: PageFlow,
    number: int,
    assessment: LesionAssessment,
    crop_margin: float | None,
) -> None:
    flow.draw_heading(
        f"Lesion {number}: probability of malignancy", following_height=GEOMETRY_HEIGHT + 30
    )
    if malignancy := assessment.malignancy:
        flow.draw_paragraph(malignancy.probability_text.capitalize(), 13, bold=True)
        for caution in malignancy.cautions:
            flow.draw_paragraph(caution, 8, bold=True)
        basis = f"From {format_count(malignancy.view_count, 'view')} of this examination."
        notes = (basis, *malignancy.notes, f"Model: {malignancy.model}.")
        flow.draw_paragraph(" ".join(notes), 8, colour=MUTED_COLOUR)
    else:
        flow.draw_paragraph(f"Not given. {assessment.declined or ''}")
    results = {view: result for view, result in assessment.results.items() if result.geometry}
    for view, result in results.items():
        _draw_view_result(flow, view, result, assessment.explanations.get(view), crop_margin)
    if results:
        draw_geometry_legend(flow)
    models = {item.model for result in results.values() for item in result.suggestions.values()}
    if names := sorted(models - {""}):
        flow.draw_paragraph(f"Suggestions: {'; '.join(names)}", 7.5, colour=MUTED_COLOUR)


def _draw_view_result(
    flow: PageFlow,
    view: View,
    result: Result,
    explanation: Explanation | None,
    crop_margin: float | None,
) -> None:
    assert result.geometry
    rows = list_view_results(result, explanation)
    flow.y += 2
    flow.reserve_height(max(GEOMETRY_HEIGHT + 16, 4.2 * len(rows) + 5))
    flow.draw_paragraph(format_view_name(view), 8, bold=True)
    page, top = flow.page, flow.y
    draw_geometry_panels(page, top, view, result.geometry, crop_margin)
    features = (
        f"{FEATURES[name].title} {result.features[name]:.{0 if name == 'nspd' else 2}f}"
        for name in _FEATURES
        if name in result.features
    )
    bottom = page.draw_text(
        MARGIN,
        top + GEOMETRY_HEIGHT + 1,
        "; ".join(features),
        7,
        colour=MUTED_COLOUR,
        width=GEOMETRY_WIDTH,
        max_lines=4,
    )
    for title, text in rows:
        flow.draw_row(title, text, MARGIN + GEOMETRY_WIDTH + 4, 28, 8)
    flow.y = max(flow.y, bottom) + 1 if flow.page is page else flow.y + 1
