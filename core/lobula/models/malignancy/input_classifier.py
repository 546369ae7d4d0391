"""The learned test of whether an outline is around a mass on an upright B-mode scan.

The network "kind" maps the lesion's pooled tokens to a score for each of the card's classes. The
networks "orientation" and "polarity" map features of the whole scan to the log odds that it is
upright, and that it is not inverted.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from numpy.typing import NDArray

from lobula.features.patch import LesionBox
from lobula.features.rotation import rotate_lesion
from lobula.features.scan_features import compute_depth_profile, compute_polarity_features
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.applicability import SkipReason
from lobula.models.archive import MODEL_SUFFIX, Model, load_model
from lobula.models.lesion_tokens import EncodeCrop, encode_crop, encode_lesion
from lobula_resources import MODELS

TASK = "input validation"
INPUT_CLASSIFIER_FILE = MODELS / f"input-validation-ultrasound{MODEL_SUFFIX}"
KIND_NETWORK, ORIENTATION_NETWORK, POLARITY_NETWORK = "kind", "orientation", "polarity"
THRESHOLDS = "thresholds"  # A key of the card's settings.

MASS = "mass"
SIDEWAYS, UPSIDE_DOWN, INVERTED = "sideways", "upside_down", "inverted"
NORMAL_TISSUE, MAMMOGRAM, PHOTOGRAPH = "normal_tissue", "mammogram", "photograph"
REJECTIONS = {
    SIDEWAYS: SkipReason.SIDEWAYS,
    UPSIDE_DOWN: SkipReason.UPSIDE_DOWN,
    INVERTED: SkipReason.INVERTED,
    NORMAL_TISSUE: SkipReason.NO_MASS,
    MAMMOGRAM: SkipReason.LOOKS_LIKE_MAMMOGRAM,
    PHOTOGRAPH: SkipReason.NOT_ULTRASOUND,
}


class ClassifierInputs(NamedTuple):
    embedding: NDArray
    profile: NDArray
    polarity: NDArray


def measure_inputs(
    image: Image, geometry: Geometry, encode: EncodeCrop = encode_crop
) -> ClassifierInputs:
    box = LesionBox.from_geometry(geometry)
    return ClassifierInputs(
        encode_lesion(image, geometry, encode).embedding,
        compute_depth_profile(image.grey, box),
        compute_polarity_features(image.grey),
    )


@dataclass(frozen=True, eq=False)
class InputClassifier:
    model: Model

    def classify_lesion(self, image: Image, geometry: Geometry) -> SkipReason | None:
        """Return what is wrong with the input, or None if it is like the training masses."""
        return REJECTIONS.get(self.select_class(measure_inputs(image, geometry)))

    def compute_scores(self, inputs: ClassifierInputs) -> dict[str, NDArray]:
        """Return each invalid class's log odds against a mass, for one input or a batch."""
        networks, scores = self.model.networks, self._compute_kind_scores(inputs.embedding)
        return scores | {
            UPSIDE_DOWN: scores[UPSIDE_DOWN]
            - networks[ORIENTATION_NETWORK](inputs.profile)[..., 0],
            INVERTED: scores[INVERTED] - networks[POLARITY_NETWORK](inputs.polarity)[..., 0],
        }

    def select_class(self, inputs: ClassifierInputs) -> str:
        """Return the most probable class among those above their thresholds, or else `MASS`."""
        thresholds, scores = self.model.card.settings[THRESHOLDS], self.compute_scores(inputs)
        exceeded = [name for name, score in scores.items() if score > thresholds[name]]
        # Rank by the tokens alone: the other networks have seen only ultrasound scans.
        kind_scores = self._compute_kind_scores(inputs.embedding)
        return max(exceeded, key=lambda name: kind_scores[name].item(), default=MASS)

    def _compute_kind_scores(self, embedding: NDArray) -> dict[str, NDArray]:
        outputs = self.model.networks[KIND_NETWORK](embedding).T
        logits = dict(zip(self.model.card.classes, outputs, strict=True))
        return {name: logits[name] - logits[MASS] for name in REJECTIONS}

    def find_rotation(self, image: Image, geometry: Geometry, reason: SkipReason) -> int | None:
        """Return the anticlockwise degrees that remedy `reason`, or None if no rotation does."""

        def compute_upright_score(degrees: int) -> float:
            rotated, rotated_geometry = rotate_lesion(image, geometry, degrees)
            profile = compute_depth_profile(rotated.grey, LesionBox.from_geometry(rotated_geometry))
            return self.model.networks[ORIENTATION_NETWORK](profile).item()

        if reason is SkipReason.SIDEWAYS:
            return max((90, 270), key=compute_upright_score)
        return 180 if reason is SkipReason.UPSIDE_DOWN else None


@cache
def load_input_classifier() -> InputClassifier:
    return InputClassifier(load_model(INPUT_CLASSIFIER_FILE, TASK))
