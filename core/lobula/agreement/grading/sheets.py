"""One PDF of feedback for each student. It names no other student and shows no other grade."""

from collections.abc import Generator, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from lobula.agreement.grading.gradebook import Gradebook, StudentGrades
from lobula.agreement.grading.scores import CaseGrade, format_scores
from lobula.errors import InputError
from lobula.geometry.rings import close_ring
from lobula.io.names import UniqueNames
from lobula.io.staging import check_output_directory, create_staging_directory, publish_staged_files
from lobula.reports import colours, pages
from lobula.reports.crops import compute_crop_bounds
from lobula.reports.pages import BOTTOM, MARGIN, MUTED_COLOUR, RIGHT, TEXT_COLOUR, Page
from lobula.study.blanking import Blanking, load_redaction, redact_pixels
from lobula.study.blinding import are_answers_released
from lobula.study.grading import COMPONENTS, OVERALL_COMMENT_KEY, load_comments
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["write_feedback_sheets"]

_IMAGE_SIZE_MM = 46.0
_TEXT_LEFT = MARGIN + _IMAGE_SIZE_MM + 5
_TEXT_SIZE = 8.5
_OWN_COLOUR, _ALERT_COLOUR = colours.READERS[1], "#b3261e"
_CROP_MARGIN = 0.3  # of the outlines' extent


def write_feedback_sheets(
    gradebook: Gradebook,
    output_directory: str | PathLike[str],
    replace: bool = False,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write one PDF for each student who has handed in, with the hand-out's redaction.

    Parameters
    ----------
    gradebook : Gradebook
        The result of `lobula.agreement.grading.gradebook.compute_gradebook`.
    output_directory : str or path-like
        The destination, which is created if necessary.
    replace : bool
        Whether to overwrite existing sheets.
    progress : callable
        Called with the completed and total student counts; it may raise to cancel.

    Returns
    -------
    list of Path
        The files written, each named after its student.

    Raises
    ------
    InputError
        If the answers are not released, an image is missing, or a file cannot be written.
    """
    settings, output_directory = gradebook.study.settings, Path(output_directory)
    is_released = gradebook.round <= settings.released_round or are_answers_released(settings)
    if not (is_released or settings.closed or settings.mode == "practice"):
        raise InputError("The sheets show the answers. Release those, or close the study, first.")
    unique_names = UniqueNames()
    students = {
        f"{unique_names.allocate_name(student.name)}.pdf": student
        for student in gradebook.students
        if student.reader
    }
    paths = [output_directory / name for name in students]
    check_output_directory(output_directory, paths, replace, ())
    redaction = load_redaction(gradebook.study)
    with create_staging_directory(output_directory) as staging_directory:
        for index, (name, student) in enumerate(students.items()):
            progress(index, len(students))
            content = pages.encode_pdf(_iter_pages(gradebook, student, redaction), "Feedback")
            (staging_directory / name).write_bytes(content)
        publish_staged_files(staging_directory, output_directory, list(students), replace)
    return paths


def _iter_pages(
    gradebook: Gradebook, student: StudentGrades, redaction: Blanking
) -> Iterator[Page]:
    assert student.reader
    comments = load_comments(gradebook.study, student.reader, gradebook.round)
    page = Page()
    y = _draw_summary(page, gradebook, student)
    page, y = yield from _flow_text(page, y, MARGIN, comments.get(OVERALL_COMMENT_KEY, ""))
    # A missed cancer leads the sheet.
    for grade in sorted(student.cases, key=lambda grade: not grade.feedback.is_cancer_missed):
        if y + _IMAGE_SIZE_MM + 6 > BOTTOM:
            yield page
            page, y = Page(), MARGIN
        page.draw_rule(y + 2)
        first_page, top, feedback = page, y + 4, grade.feedback
        _draw_case_image(page, top, gradebook.study, grade, redaction)
        colour = _ALERT_COLOUR if feedback.is_cancer_missed else TEXT_COLOUR
        headline = f"{gradebook.codes[grade.case.id]}: {feedback.headline}"
        y = page.draw_text(_TEXT_LEFT, top, headline, 10.5, True, colour, RIGHT - _TEXT_LEFT)
        paragraphs = [format_scores(grade.scores), *feedback.sentences]
        if comment := comments.get(grade.case.id):
            paragraphs.append(f"Your teacher’s comment: {comment}")
        page, y = yield from _flow_text(page, y + 1, _TEXT_LEFT, "\n".join(paragraphs))
        y = max(y, top + _IMAGE_SIZE_MM) if page is first_page else y
    yield page


def _flow_text(
    page: Page, y: float, left: float, text: str
) -> Generator[Page, None, tuple[Page, float]]:
    """Draw all of `text`, yielding each page that fills up. Return the last page and its `y`."""
    for line in pages.wrap_text(text, RIGHT - left, _TEXT_SIZE, max_lines=len(text) + 1):
        if y + pages.get_line_height(_TEXT_SIZE) > BOTTOM:
            yield page
            page, y = Page(), MARGIN
        y = page.draw_text(left, y, line, _TEXT_SIZE)
    return page, y


def _draw_summary(page: Page, gradebook: Gradebook, student: StudentGrades) -> float:
    weights, total = gradebook.grading.weights, student.compute_total(gradebook.grading.weights)
    y = page.draw_text(MARGIN, MARGIN, student.name, 16, bold=True, width=130, max_lines=2)
    if total is not None:
        page.draw_text(RIGHT, MARGIN, f"Total {total:.0%}", 16, bold=True, align="right")
    y = (
        page.draw_text(MARGIN, y, gradebook.study.settings.title, colour=MUTED_COLOUR, max_lines=2)
        + 3
    )
    means = {name: mean for name, mean in student.means.items() if mean.count}
    for index, (name, mean) in enumerate(means.items()):
        left = MARGIN + index * (RIGHT - MARGIN) / len(COMPONENTS)
        title = f"{COMPONENTS[name]}, weight {weights.get(name, 0):g}"
        page.draw_text(
            left, page.draw_text(left, y, title, 8, colour=MUTED_COLOUR), str(mean), 11, True
        )
    notes = [
        (
            f"You assessed {student.assessed_count} of {len(student.cases)} "
            "cases; the others count as 0."
        ),
        (
            "Boundary is the share of the borders that lie within "
            f"{gradebook.grading.tolerance_mm:g} mm of each other."
        ),
        "Orange is your outline, and green the reference.",
    ]
    if student.unblinded_count and not gradebook.grading.counts_unblinded:
        notes.append(
            f"{student.unblinded_count} were committed after the release, and are not counted."
        )
    return page.draw_text(MARGIN, y + 11, " ".join(notes), _TEXT_SIZE, colour=MUTED_COLOUR) + 2


def _draw_case_image(
    page: Page, y: float, study: Study, grade: CaseGrade, redaction: Blanking
) -> None:
    """Draw the surroundings of the outlines, on the frame of the first."""
    lesions = [
        *((lesion, colours.REFERENCE) for lesion in grade.feedback.references),
        *((lesion, _OWN_COLOUR) for lesion in grade.reading.lesions),
    ]
    if not lesions:
        return
    image = study.open_case_image(grade.case, lesions[0][0].frame)
    rings = [
        (lesion.outline.points, colour) for lesion, colour in lesions if lesion.frame == image.frame
    ]
    points = np.concatenate([ring for ring, _ in rings])
    bounds = (*points.min(axis=0), *points.max(axis=0))
    left, top, right, bottom = compute_crop_bounds(image, bounds, _CROP_MARGIN)
    pixels = redact_pixels(image.display, redaction.get_boxes(grade.case))[top:bottom, left:right]
    axes = page.add_axes(MARGIN, y, _IMAGE_SIZE_MM, _IMAGE_SIZE_MM)
    axes.imshow(
        pixels,
        "gray",
        vmin=0,
        vmax=255,
        extent=(left, right, bottom, top),
        aspect=image.pixel_aspect,
    )
    for ring, colour in rings:
        axes.plot(*close_ring(ring).T, color=colour, linewidth=0.8, scalex=False, scaley=False)
    axes.set_anchor("N")
    axes.set_axis_off()
