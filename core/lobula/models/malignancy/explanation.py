"""A probability's range under outline perturbations, and the findings that changed it most.

A finding's weight is the drop in log odds when its features are set to their training means.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from lobula.features import perturbations
from lobula.features.catalogue import Overlay
from lobula.geometry.editing import is_unedited_ellipse
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.image import Image
from lobula.lexicon import DESCRIPTORS, NOT_CIRCUMSCRIBED
from lobula.models.layers import Standardise, sigmoid
from lobula.models.malignancy.evidence import ImageEvidence, Prediction
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.results import EvidenceMap, Explanation, Reason, format_age
from lobula.models.token_pooling import REGIONS, compute_region_weights
from lobula.utils.formatting import format_count

MAX_REASONS = 4
MIN_REASON_WEIGHT = 0.15  # in log odds

# A finding's features in standard deviations from their training means.
ZScores = Mapping[str, float]

RANGE_PERTURBATIONS: tuple[Callable[[Outline, np.random.Generator], Outline], ...] = (
    perturbations.simplify_to_polygon,
    perturbations.add_vertex_noise,
    perturbations.round_corners,
    partial(perturbations.add_radial_offset, bias=-0.05),
    partial(perturbations.add_radial_offset, bias=0.0),
    partial(perturbations.add_radial_offset, bias=0.07),
)


@dataclass(frozen=True)
class Finding:
    """A group of features that is reported as one reason.

    `describe` names the sign that raised or lowered the probability, if the measurements show one.
    The sign is named only if `descriptor` has no suggestion or an agreeing one: a term in
    `raising_terms` for a sign that raises the probability, and any other for one that lowers it.
    """

    subject: str  # the text if no sign is named
    prefixes: tuple[str, ...]  # of its features' names
    overlay: Overlay | None
    describe: Callable[[bool, ZScores, Geometry], str | None] = lambda *_: None
    descriptor: str = ""
    raising_terms: tuple[str, ...] = ()
    lowering_terms: tuple[str, ...] | None = None  # replaces "any other" if given
    depends_on_tracing: bool = False  # whether an untraced ellipse says nothing about it

    def agrees_with(self, suggested_terms: Mapping[str, str], raises_probability: bool) -> bool:
        if (term := suggested_terms.get(self.descriptor)) is None:
            return True
        if raises_probability or self.lowering_terms is None:
            return (term in self.raising_terms) == raises_probability
        return term in self.lowering_terms


def _describe_contour(raises_probability: bool, z_scores: ZScores, geometry: Geometry) -> str:
    concave_count, convex_count = len(geometry.concave_points), len(geometry.convex_points)
    if not raises_probability:
        return "Smooth, regular contour" if concave_count <= 1 else "Gently undulating contour"
    if not concave_count:
        return "Contour departs from an oval"
    counts = [format_count(convex_count, "protuberance")] if convex_count else []
    return f"Irregular contour: {', '.join([*counts, format_count(concave_count, 'depression')])}"


def _describe_orientation(
    raises_probability: bool, z_scores: ZScores, geometry: Geometry
) -> str | None:
    ratio = geometry.features["dw_ratio"]
    if raises_probability != (ratio >= 1):
        return None
    text = "Non-parallel orientation" if raises_probability else "Parallel orientation"
    return f"{text}: depth to width {ratio:.2f}"


def _make_sign_describer(
    prefix: str, high_text: str, low_text: str, high_raises: bool
) -> Callable[[bool, ZScores, Geometry], str | None]:
    """Return a describer that names a sign only if its features and its effect both agree."""

    def describe(raises_probability: bool, z_scores: ZScores, geometry: Geometry) -> str | None:
        sign_scores = [score for name, score in z_scores.items() if name.startswith(prefix)]
        level = float(np.mean(sign_scores)) if sign_scores else 0.0
        if abs(level) < 0.3 or ((level > 0) == high_raises) != raises_probability:
            return None
        return high_text if level > 0 else low_text

    return describe


FINDINGS = (
    Finding(
        "Contour",
        ("nspd", "hull_", "indentation", "deepest_", "corner_", "oval_", "ripple_"),
        "hull",
        _describe_contour,
        "shape",
        ("irregular",),
        depends_on_tracing=True,
    ),
    Finding(
        "Proportions",
        ("elongation", "uprightness", "tilt", "dw_ratio", "ls_ratio"),
        "ellipse",
        _describe_orientation,
        "orientation",
        ("not parallel",),
    ),
    Finding(
        "Skeleton",
        ("ens",),
        "skeleton",
        _make_sign_describer("ens", "Many branches in its skeleton", "Simple skeleton", True),
        depends_on_tracing=True,
    ),
    Finding(
        "Border length",
        ("enc",),
        "ellipse",
        _make_sign_describer("enc", "Long, winding border", "Border close to an oval", True),
        "shape",
        ("irregular",),
        depends_on_tracing=True,
    ),
    Finding(
        "Lobes",
        ("li",),
        "lobes",
        _make_sign_describer("li", "Unequal lobes", "No unequal lobes", True),
        depends_on_tracing=True,
    ),
    Finding(
        "Size in the image",
        ("area_px",),
        None,
        _make_sign_describer("area", "Large in the image", "Small in the image", True),
    ),
    Finding("Beamlets", ("dist_", "ori_"), "partition", depends_on_tracing=True),
    Finding(
        "Margin",
        ("margin_",),
        None,
        _make_sign_describer("margin_abruptness", "Sharp margin", "Poorly defined margin", False),
        "margin",
        (NOT_CIRCUMSCRIBED,),
        depends_on_tracing=True,
    ),
    Finding(
        "Rim",
        ("rim_",),
        None,
        _make_sign_describer("rim_line", "No thin bright capsule", "Thin bright capsule", True),
        depends_on_tracing=True,
    ),
    Finding(
        "Echoes inside",
        ("echo_",),
        None,
        _make_sign_describer("echo_spread", "Uneven echoes inside", "Even echoes inside", True),
        "echo_pattern",
        tuple(term for term in DESCRIPTORS["echo_pattern"].terms if term != "anechoic"),
        ("anechoic", "hypoechoic", "isoechoic", "hyperechoic"),
    ),
    Finding(
        "Echoes behind the mass",
        ("posterior_",),
        None,
        _make_sign_describer(
            "posterior_contrast", "Posterior enhancement", "Posterior shadowing", False
        ),
        "posterior",
        ("shadowing",),
        ("enhancement",),
    ),
    Finding(
        "Surrounding tissue",
        ("tissue_",),
        None,
        _make_sign_describer(
            "tissue_", "Tissue planes preserved", "Tissue planes disrupted", False
        ),
    ),
)


_REGION_SUBJECTS = {
    "inside": "Appearance inside the mass",
    "rim": "Appearance along the margin",
    "below": "Appearance behind the mass",
    "around": "Appearance of the tissue around",
}


def find_main_reasons(
    model: MalignancyModel,
    prediction: Prediction,
    geometry: Geometry,
    age: float | None = None,
    suggested_terms: Mapping[str, str] | None = None,
) -> tuple[Reason, ...]:
    """Return the `MAX_REASONS` strongest reasons, in order. The age is never displaced.

    No reason contradicts `suggested_terms`, which holds the suggested term by descriptor.
    """
    reasons = [
        *_iter_feature_reasons(model, prediction, geometry, suggested_terms or {}),
        _build_reason("Looks like a cyst", prediction.cyst_score),
        _build_similarity_reason("Compared with your own cases,", prediction.adaptation_score),
    ]
    if prediction.evidence:
        reasons += _iter_image_reasons(prediction.evidence, geometry, model.card.modality)
    reasons.sort(key=lambda reason: -abs(reason.weight))
    if age is not None and prediction.age_score is not None:
        reasons.insert(0, _build_reason(f"Age {format_age(age)}", prediction.age_score))
    strong_reasons = [reason for reason in reasons if abs(reason.weight) >= MIN_REASON_WEIGHT]
    return tuple(sorted(strong_reasons[:MAX_REASONS], key=lambda reason: -abs(reason.weight)))


def _build_reason(text: str, weight: float, overlay: Overlay | None = None) -> Reason:
    return Reason(text, weight > 0, overlay, weight, label=text.partition(":")[0])


def _build_similarity_reason(subject: str, weight: float, overlay: Overlay | None = None) -> Reason:
    """Return the reason for a finding that has weight but shows no named sign."""
    text = f"{subject} {'more' if weight > 0 else 'less'} like a cancer's"
    return Reason(text, weight > 0, overlay, weight, label=subject.rstrip(","))


def _iter_feature_reasons(
    model: MalignancyModel,
    prediction: Prediction,
    geometry: Geometry,
    suggested_terms: Mapping[str, str],
) -> Iterator[Reason]:
    scaling = model.features_network.layers[0]
    if not isinstance(scaling, Standardise):
        return
    names = list(model.card.features)
    z_scores = dict(zip(names, scaling(prediction.row).tolist(), strict=True))
    is_ellipse, ellipse_weight = is_unedited_ellipse(geometry.outline), 0.0
    for finding in FINDINGS:
        feature_mask = [name.startswith(finding.prefixes) for name in names]
        ablated_row = np.where(feature_mask, scaling.mean, prediction.row)
        weight = prediction.features_score - model.features_network(ablated_row[None]).item()
        text = finding.describe(weight > 0, z_scores, geometry)
        if is_ellipse and finding.depends_on_tracing:
            ellipse_weight += weight
        elif text and finding.agrees_with(suggested_terms, weight > 0):
            yield _build_reason(text, weight, finding.overlay)
        else:
            yield _build_similarity_reason(finding.subject, weight, finding.overlay)
    yield _build_reason("Outline left as an ellipse", ellipse_weight, "ellipse")


def _iter_image_reasons(
    evidence: ImageEvidence, geometry: Geometry, modality: str
) -> Iterator[Reason]:
    """Yield a reason for each region, with the cells' contributions in that region."""
    contributions = evidence.contributions
    weights = compute_region_weights(geometry.outline.points, evidence.bounds, len(contributions))
    region_indices = (weights / weights.max(axis=(1, 2), keepdims=True)).argmax(axis=0)
    if modality != "ultrasound":  # Only ultrasound has a direction of depth.
        region_indices[region_indices == REGIONS.index("below")] = REGIONS.index("around")
    for index, region in enumerate(REGIONS):
        weight = float(contributions[region_indices == index].sum())
        yield _build_similarity_reason(_REGION_SUBJECTS[region], weight, "evidence")


def explain_lesion(
    image: Image,
    geometry: Geometry,
    model: MalignancyModel,
    prediction: Prediction | None = None,
    suggested_terms: Mapping[str, str] | None = None,
) -> Explanation:
    """Return the probability's range, its main reasons and the image's evidence map.

    The range spans `RANGE_PERTURBATIONS`, for which only the features are computed again. The
    model's calibrated `range_margin` extends it to cover the change in the other terms.
    """
    prediction = prediction or model.predict(image, geometry)
    changes = compute_perturbation_changes(image, geometry, model, prediction.features_score)
    limits = np.array([changes.min(initial=0), changes.max(initial=0)])
    limits += (-model.range_margin, model.range_margin)
    low, high = sigmoid(prediction.log_odds + limits).tolist()
    evidence = prediction.evidence
    return Explanation(
        low,
        high,
        find_main_reasons(model, prediction, geometry, image.age, suggested_terms),
        EvidenceMap(evidence.contributions, evidence.bounds) if evidence else None,
    )


def compute_perturbation_changes(
    image: Image, geometry: Geometry, model: MalignancyModel, features_score: float
) -> np.ndarray:
    """Return the change from `features_score`, in log odds, under each of `RANGE_PERTURBATIONS`.

    The result is deterministic and independent of the vertex order.
    """
    outline = Outline(geometry.curve.to_image(geometry.curve.points))
    changes = np.zeros(len(RANGE_PERTURBATIONS))
    for seed, perturbation in enumerate(RANGE_PERTURBATIONS):
        with suppress(OutlineError):  # An unrealistic perturbation can collapse a thin lesion.
            perturbed = perturbation(outline, np.random.default_rng(seed))
            score = model.compute_features_score(image, measure(perturbed, geometry.pixel_aspect))
            changes[seed] = score - features_score
    return changes
