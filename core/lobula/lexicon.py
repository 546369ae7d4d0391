"""The terms that readers and models use, after the ACR BI-RADS lexicon.

`DESCRIPTORS` drives the findings form, the table columns, the findings sentence, the structured
report, manifests and the agreement statistics: a new descriptor is one row there.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar, get_args

from lobula.errors import InputError

__all__ = ["DESCRIPTORS", "Descriptor", "Term"]

# "other" is a known kind of image, or an organ, that no model applies to.
Modality = Literal["ultrasound", "mammography", "other"]
MODALITIES: tuple[Modality, ...] = ("ultrasound", "mammography", "other")

Edition = Literal["v2025", "fifth"]
DEFAULT_EDITION: Edition = "v2025"

SIDES = ("left", "right")
MASS = "mass"
NOT_CIRCUMSCRIBED = "not circumscribed"
RESEARCH_NOTICE = "For research and teaching, not a medical device"


class _Findings(Protocol):
    """The part of `lobula.annotations.readings.Findings` that every descriptor needs."""

    @property
    def accepted(self) -> tuple[str, ...]: ...


_FindingsT = TypeVar("_FindingsT", bound=_Findings)


@dataclass(frozen=True)
class Term:
    """One value of a descriptor, or one kind of finding.

    Attributes
    ----------
    name : str
        The stored and exported text.
    code : str
        Its DICOM code, as "scheme.keyword" of `pydicom.sr.codedict.codes`; "" if there is none.
    modality, edition : str or None
        The only modality and the only edition that offer it; None for all.
    phrase : str or None
        Its text in the findings sentence, where the descriptor's template does not fit.
    replacement : str or None
        The term that it counts as in an edition that does not offer it.
    excludes_others : bool
        Whether it contradicts every other term of a descriptor that takes several.
    withdrawn_from : tuple or None
        A (modality, edition) that does not offer it.
    """

    name: str
    code: str = ""
    modality: Modality | None = None
    edition: Edition | None = None
    phrase: str | None = None
    replacement: str | None = None
    excludes_others: bool = False
    withdrawn_from: tuple[Modality, Edition] | None = None

    def is_offered(self, modality: Modality | None, edition: Edition | None) -> bool:
        """Return whether the lexicon has this term. An unknown modality or edition has all."""
        return (
            (self.modality in (None, modality) or modality in (None, "other"))
            and (self.edition in (None, edition) or edition is None)
            and self.withdrawn_from != (modality, edition)
        )


@dataclass(frozen=True)
class Descriptor:
    """One property of a finding that a reader records, with its terms.

    Attributes
    ----------
    name : str
        The key in `DESCRIPTORS`, the column's name and the key of the model's suggestion.
    title : str
        The label in forms and reports.
    entries : tuple of Term
        The terms of every modality and edition, in display order.
    template : str
        Its text in the findings sentence, with "{}" for the terms.
    role : {"adjective", "feature", "recommendation"}
        The position of that text: before the kind of finding, after it, or after the category.
    code : str
        The DICOM concept that its terms are values of, in the form of `Term.code`.
    modality, edition : str or None
        The only modality and the only edition that have it; None for all.
    kinds : tuple of str or None
        The kinds of finding that have it; None for all.
    is_multiple : bool
        Whether several terms can be recorded together.
    field : str or None
        The attribute of `Findings` that stores it. If None, it is in `Findings.descriptors`.
    """

    name: str
    title: str
    entries: tuple[Term, ...]
    template: str = "{}"
    role: Literal["adjective", "feature", "recommendation"] = "feature"
    code: str = ""
    modality: Modality | None = None
    edition: Edition | None = None
    kinds: tuple[str, ...] | None = (MASS,)
    is_multiple: bool = False
    field: str | None = None

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The names of all its terms."""
        return tuple(entry.name for entry in self.entries)

    @property
    def stored_key(self) -> str:
        """Its name in `Findings.accepted`."""
        return self.field or self.name

    def get_entry(self, term: str) -> Term:
        """Return the entry for `term`; a plain one if `term` was stored by another version."""
        return next((entry for entry in self.entries if entry.name == term), Term(term))

    def applies_to_kind(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds

    def get_offered_terms(
        self, modality: Modality | None, edition: Edition | None, kind: str = MASS
    ) -> tuple[str, ...]:
        """Return the terms that a reader can choose; none if the descriptor does not apply."""
        scope = Term(self.name, modality=self.modality, edition=self.edition)
        if not (self.applies_to_kind(kind) and scope.is_offered(modality, edition)):
            return ()
        return tuple(entry.name for entry in self.entries if entry.is_offered(modality, edition))

    def convert_term(self, term: str, edition: Edition) -> str:
        """Return what `term` counts as in `edition`, such as "oval" for "lobulated"."""
        entry = self.get_entry(term)
        return term if entry.is_offered(None, edition) else entry.replacement or term

    def get_terms(self, findings: Any) -> tuple[str, ...]:
        """Return the terms that `findings` records, whether or not its edition offers them."""
        if self.field is None:
            return tuple(findings.descriptors.get(self.name, ()))
        value = getattr(findings, self.field)
        return value if isinstance(value, tuple) else (value,) if value else ()

    def with_terms(
        self, findings: _FindingsT, terms: Iterable[str], is_accepted: bool = False
    ) -> _FindingsT:
        """Return `findings` with `terms`. `is_accepted` marks them as a model's suggestion."""
        terms = tuple(terms)
        original: Any = findings
        accepted = [key for key in findings.accepted if key != self.stored_key]
        accepted += [self.stored_key] if is_accepted and terms else []
        changes: dict[str, object] = {"accepted": tuple(accepted)}
        if self.field is None:
            descriptors = {**original.descriptors, self.name: terms}
            changes["descriptors"] = {name: value for name, value in descriptors.items() if value}
        else:
            changes[self.field] = terms if self.is_multiple else next(iter(terms), None)
        updated: _FindingsT = replace(original, **changes)
        return updated

    def format_phrase(self, terms: Sequence[str]) -> str:
        """Return `terms` as they appear in the findings sentence, such as "angular margin"."""
        # "Not circumscribed" is redundant beside a more specific margin term.
        terms = [term for term in terms if term != NOT_CIRCUMSCRIBED] or terms
        if len(terms) == 1 and (phrase := self.get_entry(terms[0]).phrase):
            return phrase
        return self.template.format(join_phrases(terms)) if terms else ""

    def are_compatible(self, terms: Iterable[str]) -> bool:
        """Return whether `terms` can be recorded together."""
        distinct_terms = set(terms)
        return len(distinct_terms) < 2 or (
            self.is_multiple
            and not any(self.get_entry(term).excludes_others for term in distinct_terms)
        )

    def parse_terms(self, text: str) -> tuple[str, ...]:
        """Return the known terms in a table cell, in any letter case; other text is ignored."""
        terms_by_key = {_normalize_term(term): term for term in self.terms}
        parts = re.split(r"[,;&/+|]|\band\b", text, flags=re.I) if self.is_multiple else [text]
        matches = (terms_by_key.get(_normalize_term(part)) for part in parts)
        return tuple(dict.fromkeys(filter(None, matches)))


def join_phrases(phrases: Sequence[str]) -> str:
    """Join `phrases` with commas and "and", adding a serial comma if one contains "and" itself."""
    if len(phrases) < 2:
        return "".join(phrases)
    comma = "," if any(" and " in phrase for phrase in phrases) else ""
    return f"{', '.join(phrases[:-1])}{comma} and {phrases[-1]}"


def _normalize_term(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text.casefold()).strip().replace("non ", "not ")


_ULTRASOUND: Modality = "ultrasound"
_MAMMOGRAPHY: Modality = "mammography"

_NON_MASS, _CALCIFICATIONS = "non-mass lesion", "calcifications"
_COMPLICATED_CYST = "complicated cyst"

# The kinds of finding, and then the special cases. Only a mass is scored.
FINDING_KINDS: Mapping[str, Term] = {
    kind.name: kind
    for kind in (
        Term(MASS, "SCT.Mass"),
        Term(_NON_MASS, "", _ULTRASOUND, "v2025"),
        Term(_CALCIFICATIONS, "SCT.CalcificationOfBreast"),
        Term("architectural distortion", "SCT.ArchitecturalDistortionOfBreast"),
        Term("asymmetry", "SCT.AsymmetricBreastTissue", _MAMMOGRAPHY),
        Term("simple cyst", "SCT.CystOfBreast", _ULTRASOUND),
        Term(_COMPLICATED_CYST, "DCM.ComplicatedCyst", _ULTRASOUND),
        Term("clustered microcysts", "DCM.ClusteredMicrocysts", _ULTRASOUND),
        Term("lymph node", "SCT.LymphNode"),
        Term("skin lesion", "SCT.SkinLesion"),
        Term("dilated duct", "SCT.MammaryDuctEctasia"),
        Term("fat necrosis"),
        Term("postsurgical fluid collection", modality=_ULTRASOUND),
        Term("vascular abnormality", modality=_ULTRASOUND),
        Term("foreign body", "SCT.ForeignBody"),
        Term("other", phrase="finding"),
    )
}

DESCRIPTORS: Mapping[str, Descriptor] = {
    descriptor.name: descriptor
    for descriptor in (
        Descriptor(
            "shape",
            "Shape",
            (
                Term("round", "SCT.RoundShape"),
                Term("oval", "SCT.OvoidShapeOval"),
                Term("lobulated", "SCT.Lobular", edition="v2025", replacement="oval"),
                Term("irregular", "SCT.Irregular"),
            ),
            role="adjective",
            code="SCT.Shape",
            field="shape",
        ),
        Descriptor(
            "orientation",
            "Orientation",
            (
                Term("parallel", "DCM.Parallel"),
                Term("not parallel", "DCM.NotParallel", phrase="non-parallel orientation"),
            ),
            "{} orientation",
            code="DCM.Orientation",
            modality=_ULTRASOUND,
            field="orientation",
        ),
        Descriptor(
            "margin",
            "Margin",
            (
                Term("circumscribed", "SCT.CircumscribedLesion", excludes_others=True),
                Term(NOT_CIRCUMSCRIBED, modality=_ULTRASOUND, phrase="non-circumscribed margin"),
                Term("obscured", "SCT.ObscuredLesion", _MAMMOGRAPHY),
                Term("indistinct", "SCT.IndistinctLesion"),
                Term("angular", "DCM.AngularMargins", _ULTRASOUND),
                Term(
                    "microlobulated",
                    "SCT.MicrolobulatedLesion",
                    withdrawn_from=(_MAMMOGRAPHY, "v2025"),
                ),
                Term("spiculated", "SCT.SpiculatedLesion"),
            ),
            "{} margin",
            code="DCM.Margins",
            is_multiple=True,
            field="margins",
        ),
        Descriptor(
            "echo_pattern",
            "Echo pattern",
            (
                Term("anechoic", "DCM.Anechoic"),
                Term("hypoechoic", "DCM.Hypoechoic"),
                Term("isoechoic", "DCM.Isoechoic"),
                Term("hyperechoic", "DCM.Hyperechoic"),
                Term("heterogeneous"),
                Term(
                    "complex cystic and solid",
                    "DCM.Complex",
                    edition="fifth",
                    replacement="mixed solid and cystic",
                ),
                Term(
                    "mixed solid and cystic",
                    "DCM.Complex",
                    edition="v2025",
                    replacement="complex cystic and solid",
                ),
            ),
            role="adjective",
            code="DCM.EchoPattern",
            modality=_ULTRASOUND,
            kinds=(MASS, _NON_MASS),
            field="echo_pattern",
        ),
        Descriptor(
            "posterior",
            "Posterior features",
            (
                Term("none", "DCM.NoPosteriorAcousticFeatures", phrase="no posterior features"),
                Term("enhancement", "DCM.PosteriorEnhancement"),
                Term("shadowing", "DCM.PosteriorShadowing"),
                Term(
                    "combined",
                    "DCM.CombinedPosteriorEnhancementAndShadowing",
                    edition="fifth",
                    phrase="a combined posterior pattern",
                    replacement="shadowing",
                ),
            ),
            "posterior {}",
            code="DCM.PosteriorAcousticFeatures",
            modality=_ULTRASOUND,
            kinds=(MASS, _NON_MASS, _COMPLICATED_CYST),
            field="posterior",
        ),
        Descriptor(
            "density",
            "Density",
            (
                Term("high", "SCT.HighDensityLesion"),
                Term("equal", "SCT.EqualDensityIsodenseLesion"),
                Term("low", "SCT.LowDensityNotContainingFatLesion"),
                Term(
                    "fat-containing", "SCT.FatContainingRadiolucentLesion", phrase="fat-containing"
                ),
            ),
            "{}-density",
            role="adjective",
            code="DCM.LesionDensity",
            modality=_MAMMOGRAPHY,
        ),
        Descriptor(
            "echogenic_rind",
            "Echogenic rind",
            (
                Term("absent", phrase="no echogenic rind"),
                Term("present", "DCM.EchogenicHalo", phrase="an echogenic rind"),
            ),
            code="DCM.LesionBoundary",
            modality=_ULTRASOUND,
            edition="v2025",
        ),
        Descriptor(
            "pseudocapsule",
            "Pseudocapsule",
            (
                Term("absent", phrase="no echogenic pseudocapsule"),
                Term("present", phrase="an echogenic pseudocapsule"),
            ),
            modality=_ULTRASOUND,
            edition="v2025",
        ),
        Descriptor(
            "vascularity",
            "Vascularity",
            (
                Term("absent", "DCM.VascularityNotPresent", phrase="no vascularity"),
                Term("internal", "DCM.VascularityPresentInLesion"),
                Term("peripheral", "DCM.VascularityPresentImmediatelyAdjacentToLesion"),
            ),
            "{} vascularity",
            code="DCM.Vascularity",
            modality=_ULTRASOUND,
            kinds=None,
        ),
        Descriptor(
            "calcifications",
            "Calcifications",
            (
                Term("none", phrase="no calcifications", excludes_others=True),
                Term("internal", "DCM.CalcificationsWithinAMass"),
                Term("adjacent", "DCM.CalcificationsOutsideOfAMass"),
                Term("intraductal", modality=_ULTRASOUND),
            ),
            "{} calcifications",
            code="DCM.CalcificationDistribution",
            kinds=(MASS, _NON_MASS, "architectural distortion", "asymmetry"),
            is_multiple=True,
        ),
        Descriptor(
            "morphology",
            "Morphology",
            (
                Term("typically benign"),
                Term("amorphous", "SCT.AmorphousCalcification"),
                Term("coarse heterogeneous", "SCT.HeterogeneousCalcification"),
                Term("fine pleomorphic", "DCM.FinePleomorphicCalcification"),
                Term("fine linear or branching", "SCT.FineLinearBranchingCastingCalcification"),
            ),
            role="adjective",
            code="DCM.CalcificationType",
            modality=_MAMMOGRAPHY,
            kinds=(_CALCIFICATIONS,),
        ),
        Descriptor(
            "distribution",
            "Distribution",
            (
                Term("focal", modality=_ULTRASOUND),
                Term("grouped", modality=_MAMMOGRAPHY),
                Term("linear"),
                Term("segmental"),
                Term("regional"),
                Term("diffuse", modality=_MAMMOGRAPHY),
            ),
            "{} distribution",
            kinds=(_NON_MASS, _CALCIFICATIONS),
        ),
        Descriptor(
            "recommendation",
            "Recommendation",
            (
                Term("routine screening", "DCM.NormalIntervalFollowUp"),
                Term("short-interval follow-up", "DCM.FollowUpAtShortInterval111Months"),
                Term("additional imaging"),
                Term("comparison with priors", "DCM.OldFilmsForComparison"),
                Term("aspiration"),
                Term("biopsy", "DCM.BiopsyShouldBeConsidered"),
                Term("surgical consultation", "DCM.SurgicalConsult"),
                Term("clinical management"),
            ),
            "Recommendation: {}",
            role="recommendation",
            code="DCM.RecommendedFollowUp",
            kinds=None,
        ),
    )
}

SHAPES = DESCRIPTORS["shape"].terms
CATEGORIES = ("0", "1", "2", "3", "4", "4A", "4B", "4C", "5", "6")
# Category 0 is an incomplete assessment, and so belongs to neither group.
NO_BIOPSY_CATEGORIES, BIOPSY_CATEGORIES = CATEGORIES[1:4], CATEGORIES[4:]


def get_finding_kind(kind: str) -> Term:
    """Return the entry for `kind`; a plain one if `kind` was stored by another version."""
    return FINDING_KINDS.get(kind) or Term(kind)


def get_edition_shapes(edition: Edition) -> tuple[str, ...]:
    """Return the shape terms of the BI-RADS `edition`."""
    return DESCRIPTORS["shape"].get_offered_terms(None, edition)


def validate_modality(modality: object) -> None:
    """Raise InputError unless `modality` is None or one of `MODALITIES`."""
    if modality is not None and modality not in MODALITIES:
        raise InputError(
            f"modality must be 'ultrasound', 'mammography' or 'other'; got {modality!r}."
        )


def validate_edition(edition: object) -> None:
    """Raise InputError unless `edition` is a supported BI-RADS edition."""
    if edition not in get_args(Edition):
        raise InputError(f"edition must be 'v2025' or 'fifth'; got {edition!r}.")
