"""The content of an examination's report, which the PDF and the DICOM SR both present."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from lobula.analysis import SelectedModel
from lobula.io.dicom.identity import PatientDetails, get_patient_details
from lobula.io.views import View
from lobula.lesions.calipers import get_view_calipers, list_lesion_calipers
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from lobula.lesions.grouping import Lesion
from lobula.lesions.planes import get_standard_view_name
from lobula.lexicon import DESCRIPTORS
from lobula.models.results import Explanation, Result, Suggestion
from lobula.reports.assessment import LesionAssessment, assess_lesion
from lobula.utils.formatting import format_truncated_list

_MAX_REASONS = 4


@dataclass(frozen=True, eq=False)
class ExaminationReport:
    """One reader's lesions in one examination, numbered from 1 in this order.

    The header's patient and dates are shown only with `include_identity`. `is_blinded` also
    withholds a manifest's dates, which would reveal which cases are one patient's.
    """

    lesions: Sequence[Lesion]
    assessments: Mapping[Lesion, LesionAssessment] = field(default_factory=dict)
    include_identity: bool = False
    is_blinded: bool = False
    other_calipers: Sequence[str] = ()  # those on frames without an outline
    warnings: Sequence[str] = ()

    def with_assessments(self, model: SelectedModel | None) -> "ExaminationReport":
        assessments = {
            item: assess_lesion(item, model, with_explanations=True) for item in self.lesions
        }
        return replace(self, assessments=assessments)

    @property
    def views(self) -> list[View]:
        """The views of all lesions, without those of priors."""
        return [view for lesion in self.lesions for view in lesion.views]

    @property
    def codes(self) -> list[str]:
        return sorted({view.code for view in self.views} - {""})

    @property
    def title(self) -> str:
        if not self.codes:
            return "Examination report"
        return f"Case{'s' if len(self.codes) > 1 else ''} {format_truncated_list(self.codes, 4)}"

    @property
    def patients(self) -> list[PatientDetails]:
        """Each distinct patient that the images' headers name; none without `include_identity`."""
        views = self.views if self.include_identity else ()
        return list(
            dict.fromkeys(filter(None, (get_patient_details(view.image) for view in views)))
        )

    def get_visible_date(self, lesion: Lesion) -> date | None:
        """Return the date of the lesion's examination, unless it is withheld."""
        is_from_header = any(view.image.is_dicom for view in lesion.key_views)
        is_withheld = self.is_blinded or (is_from_header and not self.include_identity)
        return None if is_withheld else lesion.exam_date

    def list_facts(self, lesion: Lesion) -> list[tuple[str, str]]:
        """Return the titles and texts of the reader's record, apart from the findings sentence."""
        dimensions, change = measure_lesion(lesion), compare_with_prior(lesion)
        facts = []
        if dimensions:
            names = "length × width × height" if dimensions.width_mm else "length × height"
            facts += [("Size", f"{dimensions.text} ({names})"), ("Volume", dimensions.volume_text)]
        if change and lesion.prior:
            prior = change.prior
            parts = (
                self.get_visible_date(lesion.prior),
                prior and prior.text,
                prior and prior.volume_text,
            )
            facts += [("Prior", ", ".join(map(str, filter(None, parts)))), ("Change", change.text)]
        calipers = (f"{label}: {length}" for label, length in list_lesion_calipers(lesion))
        probability = lesion.findings.probability
        facts += [
            ("Calipers", "; ".join(calipers)),
            ("Reader's probability", "" if probability is None else f"{probability:.0%}"),
            ("Check", _format_conflicts(lesion)),
            ("Note", lesion.findings.note.strip()),
        ]
        return [(title, text) for title, text in facts if text]


def select_pictured_views(lesion: Lesion) -> list[View]:
    """Return the key views, and every other frame that has a caliper."""
    return [view for view in lesion.views if view in lesion.key_views or get_view_calipers(view)]


def format_view_name(view: View) -> str:
    """Return a caption such as "Radial, A001, frame 4 of 60".

    A view name that is not standard is omitted, since free text may identify the patient.
    """
    name = get_standard_view_name(view.case.view)
    frame = (
        f"frame {view.delineation.frame + 1} of {view.case.frames}" if view.case.frames > 1 else ""
    )
    return ", ".join(filter(None, (name[:1].upper() + name[1:], view.code, frame))) or "Image"


def list_view_results(result: Result, explanation: Explanation | None) -> list[tuple[str, str]]:
    """Return the titles and texts of one view's probability, reasons and suggested terms."""
    rows = []
    if result.malignancy:
        extent = f" ({explanation.range_text})" if explanation else ""
        rows.append(("This view", result.malignancy.probability_text + extent))
    elif result.declined:
        rows.append(("This view", result.declined))
    for reason in explanation.reasons[:_MAX_REASONS] if explanation else ():
        rows.append(("Raises" if reason.raises_probability else "Lowers", reason.text))
    return rows + [
        (
            DESCRIPTORS[name].title if name in DESCRIPTORS else "Shape from pixels",
            _format_suggestion(suggestion),
        )
        for name, suggestion in result.suggestions.items()
    ]


def _format_suggestion(suggestion: Suggestion) -> str:
    probability = suggestion.class_probabilities.get(suggestion.label)
    remarks = [
        "by rule" if suggestion.is_rule_based else "",
        "" if probability is None or suggestion.is_rule_based else f"{min(probability, 0.99):.0%}",
        "close call" if suggestion.is_close_call else "",
    ]
    remark = ", ".join(filter(None, remarks))
    return f"{suggestion.label} ({remark})" if remark else suggestion.label


def _format_conflicts(lesion: Lesion) -> str:
    if not lesion.conflicts:
        return ""
    names = ", ".join(name.removesuffix("_mm").replace("_", " ") for name in lesion.conflicts)
    return f"Its views were given different values of: {names}."
