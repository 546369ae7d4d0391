"""The immutable results of an analysis, which front ends only display."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.features.catalogue import Overlay
from lobula.features.crops import Box
from lobula.geometry.measure import Geometry
from lobula.lexicon import Modality
from lobula.models.applicability import SkipReason
from lobula.models.malignancy.evidence import Prediction

__all__ = ["Explanation", "Malignancy", "Result", "Suggestion"]

# Too few lesions score beyond these percentages to validate a more exact value.
MIN_DISPLAYED_PERCENT = 5
MAX_DISPLAYED_PERCENT = 95

TRAINED_ON_IMAGE = "The model was trained on this image, so the result is no test of it."
UNEDITED_ELLIPSE = "An ellipse hides an irregular margin, so this may be too low. Trace the margin."
ILLUSTRATION = "Illustration only: this image is synthetic."


def logit(probabilities: ArrayLike) -> NDArray[np.float64]:
    """Return the log odds of `probabilities`, clipped to stay finite."""
    bounded = np.clip(np.asarray(probabilities, float), 1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def format_age(age: float) -> str:
    """Format `age` in whole years. A high age is not given exactly, as it may identify."""
    return "90 or over" if age >= 90 else str(int(age))


def format_probability(probability: float) -> str:
    """Format `probability` for display, such as "72%", "under 5%" or "over 95%"."""
    if probability < MIN_DISPLAYED_PERCENT / 100:
        return f"under {MIN_DISPLAYED_PERCENT}%"
    if probability > MAX_DISPLAYED_PERCENT / 100:
        return f"over {MAX_DISPLAYED_PERCENT}%"
    return f"{probability:.0%}"


@dataclass(frozen=True)
class ObservedRate:
    """How often test masses were malignant, among those with a similar probability.

    Attributes
    ----------
    low, high : float
        The band of probabilities, from 0 to 1.
    malignant_count, mass_count : int
        The test masses in that band that were malignant, and all of them.
    uses_age : bool
        Whether their probabilities included the patient's age.
    source : str
        Where the masses are from, as the start of a sentence.
    """

    low: float
    high: float
    malignant_count: int
    mass_count: int
    uses_age: bool = False
    source: str = "At other hospitals"

    @property
    def text(self) -> str:
        band = f"{self.low * 100:.0f}–{self.high:.0%}"
        if self.low == 0 or self.high == 1:
            band = f"over {self.low:.0%}" if self.low else f"under {self.high:.0%}"
        return (
            f"{self.source}, {self.malignant_count} of {self.mass_count} masses that scored {band} "
            "were malignant."
        )


@dataclass(frozen=True)
class Malignancy:
    """A model's malignancy estimate for one lesion.

    Attributes
    ----------
    probability : float
        From 0 to 1.
    model : str
        The model's name and version.
    trained_on_image : bool
        Whether the image is in the model's training set.
    is_illustration : bool
        Whether the image is synthetic.
    view_count : int
        The number of views that were combined.
    age : float or None
        The patient's age in years if the probability includes it, else None.
    observed_rate : ObservedRate or None
        How often such a probability meant cancer in the model's test set, if its card says.
    prevalence_note : str
        The fraction of cancers that the probability assumes, as a sentence, if its card says.
    is_unedited_ellipse : bool
        Whether an outline is the ellipse tool's, unchanged.
    """

    probability: float
    model: str  # The model's name and version.
    trained_on_image: bool = False
    is_illustration: bool = False
    view_count: int = 1
    age: float | None = None
    observed_rate: ObservedRate | None = None
    prevalence_note: str = ""
    is_unedited_ellipse: bool = False
    # The terms of the log odds, which `explain` reuses.
    prediction: Prediction | None = field(default=None, repr=False, compare=False)

    @property
    def age_text(self) -> str:
        if self.age is None:
            return "The patient's age was not used."
        return f"Includes the patient's age, {format_age(self.age)}."

    @property
    def observed_text(self) -> str:
        return self.observed_rate.text if self.observed_rate else ""

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences that say what the probability rests on and how to read it."""
        return tuple(filter(None, (self.age_text, self.observed_text, self.prevalence_note)))

    @property
    def percent_text(self) -> str:
        return format_probability(self.probability)

    @property
    def probability_text(self) -> str:
        """The probability as displayed and exported.

        A low one says that it does not exclude cancer.
        """
        if self.probability < MIN_DISPLAYED_PERCENT / 100:
            return f"{self.percent_text}; does not exclude cancer"
        return self.percent_text

    @property
    def cautions(self) -> tuple[str, ...]:
        """The warnings that must accompany the probability wherever it is displayed or exported."""
        flags = (
            (self.is_illustration, ILLUSTRATION),
            (self.trained_on_image, TRAINED_ON_IMAGE),
            (self.is_unedited_ellipse, UNEDITED_ELLIPSE),
        )
        return tuple(text for is_set, text in flags if is_set)


@dataclass(frozen=True)
class Suggestion:
    """A suggested BI-RADS term.

    Attributes
    ----------
    label : str
        The most probable term.
    class_probabilities : mapping of str to float
        The probability of each term, from 0 to 1.
    reason : str
        The explanation that is displayed to the reader.
    is_close_call : bool
        Whether the second most probable term is nearly as probable.
    is_rule_based : bool
        Whether a fixed rule, rather than a trained classifier, decided.
    model : str
        The model's name and version.
    trained_on_image : bool
        Whether the classifier that decided was trained on the image.
    """

    label: str
    class_probabilities: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""
    is_close_call: bool = False
    is_rule_based: bool = False
    model: str = ""
    trained_on_image: bool = False


@dataclass(frozen=True)
class Result:
    """The analysis of one lesion.

    Attributes
    ----------
    geometry : Geometry or None
        None if the outline cannot be measured or lies outside the image.
    features : mapping of str to float
        The features by name, such as "nspd".
    modality : str or None
        The modality that the analysis used.
    malignancy : Malignancy or None
        The malignancy estimate, if one can be given.
    shape : Suggestion or None
        The suggested BI-RADS shape.
    descriptors : mapping of str to Suggestion
        On ultrasound, the other suggested descriptors by name.
    image_shape : Suggestion or None
        On a mammogram, the shape suggested from the pixels.
    declined : str or None
        The reason as a sentence, whenever `malignancy` is None.
    skip_reason : SkipReason or None
        The same reason as a code, for comparison.
    suggested_rotation : int or None
        If the scan was declined as rotated, the degrees for `Image.with_rotation` that put the
        skin at the top.
    """

    geometry: Geometry | None = None
    features: Mapping[str, float] = field(default_factory=dict)
    modality: Modality | None = None
    malignancy: Malignancy | None = None
    shape: Suggestion | None = None
    descriptors: Mapping[str, Suggestion] = field(default_factory=dict)
    image_shape: Suggestion | None = None
    declined: str | None = None
    skip_reason: SkipReason | None = None
    suggested_rotation: int | None = None

    @property
    def suggestions(self) -> dict[str, Suggestion]:
        """Every suggestion by name: `shape`, `descriptors` and `image_shape`."""
        named = {"shape": self.shape, **self.descriptors, "image_shape": self.image_shape}
        return {name: suggestion for name, suggestion in named.items() if suggestion}

    def with_skip_reason(self, reason: SkipReason, **values: object) -> "Result":
        """Return a copy that is declined for `reason`; `values` complete its message."""
        return replace(self, skip_reason=reason, declined=reason.format_message(**values))


@dataclass(frozen=True)
class Reason:
    """A finding that changed the probability, and the overlay that shows it, if any."""

    text: str
    raises_probability: bool
    overlay: Overlay | None = None
    weight: float = 0.0  # The change in log odds, relative to an average training lesion.
    label: str = ""  # `text` without its details and direction, to stand beside a bar.


@dataclass(frozen=True, eq=False)
class EvidenceMap:
    """Where the image raised and lowered the probability.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        Each cell's change in log odds; positive raises the probability.
    bounds : (x0, y0, x1, y1)
        The extent of `values`, in image pixels.
    """

    values: NDArray[np.floating]
    bounds: Box


@dataclass(frozen=True)
class Explanation:
    """The probability's range over perturbed outlines, and its main reasons, strongest first.

    The range is not a confidence interval: it measures only the sensitivity to the outline.
    """

    low: float
    high: float
    reasons: tuple[Reason, ...] = ()
    evidence: EvidenceMap | None = field(default=None, compare=False)

    @property
    def range_text(self) -> str:
        """The range as displayed, such as "61–80% across redrawn outlines"."""
        low, high = format_probability(self.low), format_probability(self.high)
        if low == high:
            extent = f"stays {low}"
        elif low[0].isdigit() and high[0].isdigit():
            extent = f"{low.removesuffix('%')}–{high}"
        elif high[0].isdigit():
            extent = f"up to {high}"
        else:
            extent = f"{low} or more" if low[0].isdigit() else f"{low} to {high}"
        return f"{extent} across redrawn outlines"
