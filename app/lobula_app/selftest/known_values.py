"""Expected outputs of each bundled model on the stored lesions. Run this module to record them."""

import json
import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

import lobula
from lobula.analysis import explain
from lobula.features.crops import crop_box
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.lexicon import Modality
from lobula.models.archive import MODEL_SUFFIX
from lobula.models.encoder import CROP_SIZE, load_encoder
from lobula.models.malignancy.input_classifier import load_input_classifier, measure_inputs
from lobula.models.published import open_model
from lobula.models.results import Result, Suggestion, logit
from lobula_app.selftest.context import CheckContext, CheckError, require_condition
from lobula_app.selftest.samples import SAMPLE_SHAPES, SAMPLES, load_sample_lesion
from lobula_resources import MODELS

EXPECTED_VALUES_PATH = SAMPLES / "known-values.json"
RECORD_COMMAND = "python -m lobula_app.selftest.known_values"

# Processors and linear algebra libraries round differently.
_TOLERANCE = 0.005

NamedValues = dict[str, float]


def check_models(context: CheckContext) -> str:
    expected = json.loads(EXPECTED_VALUES_PATH.read_text("utf-8"))
    if mismatches := find_mismatches(compute_current_values(), expected):
        raise CheckError(
            "\n".join([f"{len(mismatches)} values are not as recorded.", *mismatches[:10]])
        )
    return f"{len(expected)} known values from {len(list(MODELS.glob(f'*{MODEL_SUFFIX}')))} models"


def compute_current_values() -> NamedValues:
    values: NamedValues = {}
    for path in sorted(MODELS.glob(f"*{MODEL_SUFFIX}")):
        require_condition(
            path.stem in _PROBES, f"Nothing in {__name__} runs the model {path.name}."
        )
        for shape in SAMPLE_SHAPES:
            outputs = _PROBES[path.stem](*load_sample_lesion(shape))
            values |= {f"{path.stem}, {shape} sample, {name}": outputs[name] for name in outputs}
    return values


def find_mismatches(actual: NamedValues, expected: NamedValues) -> list[str]:
    return [
        f"{name}: {actual.get(name)}, and should be {expected.get(name)}"
        for name in sorted({*actual, *expected})
        if not abs(actual.get(name, math.nan) - expected.get(name, math.nan)) <= _TOLERANCE
    ]


def _analyze_sample(image: Image, outline: Outline, modality: Modality, model: str = "") -> Result:
    if modality == "mammography":  # Masses are bright on mammograms.
        image = Image.from_array(255 - image.grey, synthetic=True)
    return lobula.analyze(image, outline, modality, open_model(model) if model else None)


def _probe_malignancy(image: Image, outline: Outline, model: str = "") -> NamedValues:
    result = _analyze_sample(image, outline, "ultrasound", model)
    if result.malignancy is None:
        raise CheckError(f"A sample was declined: {result.declined}")
    if not model:
        require_condition(explain(image, result).reasons, "The probability came with no reasons.")
    # Compare log odds: near 0 or 1, a wrong probability would still be within the tolerance.
    return {"log odds": float(logit(result.malignancy.probability))}


def _probe_descriptors(image: Image, outline: Outline) -> NamedValues:
    result = _analyze_sample(image, outline, "ultrasound")
    return _flatten_class_probabilities({"shape": result.shape, **result.descriptors})


def _probe_sampat(image: Image, outline: Outline) -> NamedValues:
    return _flatten_class_probabilities(
        {"shape": _analyze_sample(image, outline, "mammography", "sampat").shape}
    )


def _probe_mammogram_model(image: Image, outline: Outline) -> NamedValues:
    result = _analyze_sample(image, outline, "mammography")
    if result.malignancy is None:
        raise CheckError(f"A sample was declined: {result.declined}")
    log_odds = float(logit(result.malignancy.probability))
    return {"log odds": log_odds, **_flatten_class_probabilities(result.suggestions)}


def _probe_assist(image: Image, outline: Outline) -> NamedValues:
    low, high = outline.points.min(axis=0), outline.points.max(axis=0)
    box = np.concatenate([low, high])
    uncorrected = lobula.suggest_outline(image, box)
    corrected = lobula.suggest_outline(image, box, outside=[0.7 * low + 0.3 * high])
    return {
        "area share": uncorrected.area / outline.area,
        "corrected": corrected.area / outline.area,
    }


def _probe_input_validation(image: Image, outline: Outline) -> NamedValues:
    scores = load_input_classifier().compute_scores(measure_inputs(image, lobula.measure(outline)))
    return {name: float(score) for name, score in scores.items()}


def _probe_encoder(image: Image, outline: Outline) -> NamedValues:
    crop, _ = crop_box(image.grey, outline.bounds, CROP_SIZE)
    channel_means = load_encoder().encode_cached(crop / 255)[-1].mean(axis=(0, 1))
    return {f"channel {index}": float(channel_means[index]) for index in range(2)}


def _flatten_class_probabilities(suggestions: Mapping[str, Suggestion | None]) -> NamedValues:
    return {
        f"{name} {label}": probability
        for name, suggestion in suggestions.items()
        if suggestion
        for label, probability in (
            suggestion.class_probabilities or {suggestion.label: 1.0}
        ).items()
    }


_PROBES: dict[str, Callable[[Image, Outline], NamedValues]] = {
    "assist": _probe_assist,
    "chen-2003": partial(_probe_malignancy, model="chen"),
    "descriptors": _probe_descriptors,
    "encoder": _probe_encoder,
    "malignancy-mammography": _probe_mammogram_model,
    "input-validation-ultrasound": _probe_input_validation,
    "malignancy-ultrasound": _probe_malignancy,
    "sampat-2005": _probe_sampat,
}

if __name__ == "__main__":
    recorded = {name: round(float(value), 5) for name, value in compute_current_values().items()}
    EXPECTED_VALUES_PATH.write_text(json.dumps(recorded, indent=1) + "\n", "utf-8")
    print(f"Recorded {len(recorded)} values in {EXPECTED_VALUES_PATH}")
