"""Inference of an outline from a click or a box, and its correction by further clicks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy import ndimage

from lobula.errors import InputError
from lobula.features.crops import Box, FloatImage, scale_box
from lobula.geometry.outline import Outline, OutlineError, Points
from lobula.geometry.regions import compute_dice
from lobula.geometry.validation import (
    MIN_DIAMETER_PX,
    extract_largest_ring,
    repair_outline,
    validate_outline,
)
from lobula.io.image import Image
from lobula.models.archive import MODEL_SUFFIX, Model, load_model
from lobula.models.assist.contour import enforce_click_constraints, extract_contour, splice_ring
from lobula.models.assist.inputs import CONTEXT_FACTOR, INPUT_SIZE, render_box
from lobula.models.assist.prediction import Prediction, Prompt, predict_mask, to_crop_coordinates
from lobula.models.assist.validation import is_blank, validate_box, validate_clicks, validate_point
from lobula_resources import MODELS

__all__ = ["suggest_outline"]

TASK = "assist"
ASSIST_FILE = MODELS / f"assist{MODEL_SUFFIX}"
MAX_CANDIDATE_COUNT = 3
# An outline from a box stays within that box scaled by this factor.
MAX_BOX_FACTOR = 1.3

_NO_MASS_AT_POINT = "No mass was found here. If there is one, click it again, or drag a box."
_NO_MASS_IN_BOX = "No lesion stands out in this box. Box it again, or trace it by hand."
# The sides of the crops around a click, as fractions of the image's size. That size is limited in
# pixels and, with a known scale, in millimetres, so that a mass on a whole mammogram is resolved.
# The values reduce each crop's expected Dice: the smallest often takes part of a mass for all.
_SEARCH_PENALTIES = {1.3: 0.0, 0.65: 0.0, 0.3: 0.04}
_MAX_FIELD_MM = 85.0
_MAX_FIELD_PX = 1100.0
# On the validation fold, it rejects 0.5% of clicks in a mass and 91% of those on other tissue.
_MIN_PRESENCE_LOGIT = 0.5
# Candidates that overlap more than this are not offered as alternatives.
_MAX_CANDIDATE_DICE = 0.9
# Added to the logits, for a tighter and a wider candidate.
_CANDIDATE_LOGIT_OFFSETS = (-2.5, 2.5)
# Unsharp masking of the logits restores some of the spicules that the network's averaging removes.
_SHARPENING_GAIN, _SHARPENING_SIGMA_PX = 1.5, 3.0
# The prior on an ultrasound mass's position in its box: 0.95 at the centre, 0 on a superellipse.
_BOX_DISTANCES = np.abs((np.arange(INPUT_SIZE, dtype=np.float32) + 0.5) / INPUT_SIZE * 2 - 1)
_BOX_TERMS = (CONTEXT_FACTOR * _BOX_DISTANCES) ** 2.3
_BOX_PRIOR = 0.95 - np.add.outer(_BOX_TERMS, _BOX_TERMS) ** (1 / 2.3)
_BOX_PRIOR_WEIGHT = 4  # In log odds.


class NoMassFoundError(InputError):
    """Raised when the model finds no mass at a click or in a box."""


def suggest_outline(
    image: Image,
    box: ArrayLike | None = None,
    inside: ArrayLike = (),
    outside: ArrayLike = (),
    *,
    point: ArrayLike | None = None,
) -> Outline:
    """Segment the mass at a point, or in an approximate bounding box.

    Parameters
    ----------
    image : Image
        The image, at the frame to outline.
    box : array_like, shape (4,), optional
        Two opposite corners (x0, y0, x1, y1), in pixels.
    inside, outside : array_like, shape (n, 2)
        Corrections: points (x, y), in pixels, that the outline must enclose or exclude. A point
        `inside` also confirms that there is a mass at `point`.
    point : array_like, shape (2,), optional
        A position (x, y) inside the mass, in pixels. Give either `point` or `box`.

    Returns
    -------
    Outline
        A simple ring within the image.

    Raises
    ------
    InputError
        If no mass is found; if both or neither of `box` and `point` are given; if either is
        malformed or off the image; if `box` is under 8 px a side or blank; or if `inside` and
        `outside` are malformed or contradict each other.
    """
    if (box is None) == (point is None):
        raise InputError(f"Give either box or point; got box={box!r} and point={point!r}.")
    inside, outside = validate_clicks(inside, outside, image)
    outliner, has_corrections = load_bundled_outliner(), len(inside) + len(outside) > 0
    if point is not None:
        outline = next(outliner.iter_candidates(image, point, is_confirmed=len(inside) > 0))
        inside = np.vstack([point, inside])
    else:
        assert box is not None
        outline = outliner.outline_box(image, box)
    return outliner.correct(image, outline, inside, outside) if has_corrections else outline


@dataclass(frozen=True, eq=False)
class Outliner:
    model: Model

    def outline_box(self, image: Image, box: ArrayLike) -> Outline:
        """Segment the mass in `box`, within `MAX_BOX_FACTOR` times the box."""
        bounds = validate_box(box, image)
        prediction = self._predict_twice(image, bounds, Prompt(box=bounds))
        limits = np.reshape(scale_box(bounds, MAX_BOX_FACTOR), (2, 2))
        depths = render_box(to_crop_coordinates(limits, prediction.crop_bounds))
        prior_weight = 0 if image.modality == "mammography" else _BOX_PRIOR_WEIGHT
        logits = np.minimum(_sharpen(prediction.logits) + prior_weight * _BOX_PRIOR, 12 * depths)
        outline = _build_outline(image, logits, prediction.crop_bounds, Prompt())
        if outline is None:
            raise NoMassFoundError(_NO_MASS_IN_BOX)
        return outline

    def iter_candidates(
        self, image: Image, point: ArrayLike, is_confirmed: bool = False
    ) -> Iterator[Outline]:
        """Yield up to `MAX_CANDIDATE_COUNT` distinct outlines around `point`, the likeliest first.

        Each is computed on demand. Raises `NoMassFoundError` in place of yielding none.
        `is_confirmed` overrules the model's doubt that there is a mass.
        """
        position = validate_point(point, image)
        prompt = Prompt(inside=position[None])
        candidates: list[Outline] = []
        for logits, crop_bounds in self._iter_candidate_logits(image, position, is_confirmed):
            outline = _build_outline(image, _sharpen(logits), crop_bounds, prompt)
            if outline is not None and all(
                compute_dice(outline, other) < _MAX_CANDIDATE_DICE for other in candidates
            ):
                candidates.append(outline)
                yield outline
            if len(candidates) == MAX_CANDIDATE_COUNT:
                return
        if not candidates:
            raise NoMassFoundError(_NO_MASS_AT_POINT)

    def search_point(self, image: Image, point: Points) -> tuple[list[Prediction], float]:
        """Return predictions from crops centred on `point`, best first, and the presence logit."""
        rows, columns = image.shape
        field_size = min(math.sqrt(rows * image.pixel_aspect * columns), _MAX_FIELD_PX)
        if spacing := image.get_mm_per_pixel(point[None]):
            field_size = min(field_size, _MAX_FIELD_MM / spacing[0])
        prompt, predictions = Prompt(is_fitted=False, inside=point[None]), []
        for index, (fraction, penalty) in enumerate(_SEARCH_PENALTIES.items()):
            half_size = fraction * field_size / 2 * np.array([1, 1 / image.pixel_aspect])
            x0, y0, x1, y1 = np.concatenate([point - half_size, point + half_size]).tolist()
            if not is_blank(image, (x0, y0, x1, y1)):
                prediction = self._predict(image, (x0, y0, x1, y1), prompt, index % 2 == 1)
                expected_dice = prediction.expected_dice - penalty
                predictions.append(replace(prediction, expected_dice=expected_dice))
        predictions.sort(key=lambda prediction: -prediction.expected_dice)
        presence_logits = [prediction.presence_logit for prediction in predictions]
        return predictions, float(np.mean(presence_logits or -np.inf))

    def refine(self, image: Image, bounds: Box, point: Points) -> Prediction:
        """Predict the mass at `point` from a crop fitted to `bounds`, then from a refitted one."""
        return self._predict_twice(image, bounds, Prompt(inside=point[None]), refits=True)

    def track(self, image: Image, bounds: Box, point: Points) -> Outline | None:
        """Outline a mass that had `bounds` and contained `point` on an adjacent frame."""
        prediction = self.refine(image, bounds, point)
        if prediction.presence_logit < _MIN_PRESENCE_LOGIT:
            return None
        prompt = Prompt(inside=point[None])
        return _build_outline(image, _sharpen(prediction.logits), prediction.crop_bounds, prompt)

    def correct(
        self,
        image: Image,
        outline: Outline,
        inside: ArrayLike = (),
        outside: ArrayLike = (),
        near: ArrayLike | None = None,
    ) -> Outline:
        """Revise any `outline` so that it encloses the clicks `inside` and excludes `outside`.

        If `near` is given, only the part of the border that is connected with that point moves.
        """
        inside, outside = validate_clicks(inside, outside, image)
        outline = repair_outline(outline)
        prompt = Prompt(inside=inside, outside=outside, previous=outline)
        ring = self._revise_ring(image, prompt)
        if ring is not None and near is not None:
            ring = splice_ring(outline.points, ring, np.asarray(near, float))
        elif revised := _constrain_ring(image, ring, prompt):
            # A second round, on a crop that fits the revised outline, completes a large change.
            ring = self._revise_ring(image, replace(prompt, previous=revised))
        for candidate_ring in (ring, outline.points):
            if corrected := _constrain_ring(image, candidate_ring, prompt):
                return outline.with_points(corrected.points)
        raise InputError("Too little of the outline would be left. Undo, or delete the outline.")

    def _revise_ring(self, image: Image, prompt: Prompt) -> Points | None:
        assert prompt.previous
        bounds = Outline(np.concatenate([prompt.previous.points, prompt.inside])).bounds
        prediction = self._predict_twice(image, bounds, prompt)
        return extract_contour(_sharpen(prediction.logits), prediction.crop_bounds, prompt.inside)

    def _iter_candidate_logits(
        self, image: Image, point: Points, is_confirmed: bool
    ) -> Iterator[tuple[FloatImage, Box]]:
        """Yield each scale's refined prediction, then a tighter and a wider form of the best."""
        searches, presence_logit = self.search_point(image, point)
        if presence_logit < _MIN_PRESENCE_LOGIT and not is_confirmed:
            return
        best = None
        for search in searches:
            if (bounds := search.compute_region_bounds(point)) is None:
                continue
            refined = self.refine(image, bounds, point)
            best = best or refined
            yield refined.logits, refined.crop_bounds
        if best is not None:
            for offset in _CANDIDATE_LOGIT_OFFSETS:
                yield best.logits + offset, best.crop_bounds

    def _predict_twice(
        self, image: Image, bounds: Box, prompt: Prompt, refits: bool = False
    ) -> Prediction:
        """Average a plain and a mirrored prediction. `refits` fits the second crop to the first."""
        first = self._predict(image, _fit_crop(bounds), prompt)
        if refits:
            bounds = first.compute_region_bounds(prompt.inside[0]) or bounds
        second = self._predict(image, _fit_crop(bounds), prompt, is_mirrored=True)
        return Prediction(
            second.crop_bounds,
            (first.resample_logits(second.crop_bounds) + second.logits) / 2,
            (first.expected_dice + second.expected_dice) / 2,
            (first.presence_logit + second.presence_logit) / 2,
        )

    def _predict(
        self, image: Image, crop_bounds: Box, prompt: Prompt, is_mirrored: bool = False
    ) -> Prediction:
        network = self.model.networks["outliner"]
        return predict_mask(network, image, crop_bounds, prompt, is_mirrored)


@cache
def load_bundled_outliner() -> Outliner:
    return Outliner(load_model(ASSIST_FILE, TASK))


def _fit_crop(bounds: Box) -> Box:
    x0, y0, x1, y1 = bounds
    dx, dy = (max(0, MIN_DIAMETER_PX - size) / 2 for size in (x1 - x0, y1 - y0))
    return scale_box((x0 - dx, y0 - dy, x1 + dx, y1 + dy), CONTEXT_FACTOR)


def _sharpen(logits: FloatImage) -> FloatImage:
    detail = logits - ndimage.gaussian_filter(logits, _SHARPENING_SIGMA_PX)
    return logits + _SHARPENING_GAIN * detail


def _build_outline(
    image: Image, logits: FloatImage, crop_bounds: Box, prompt: Prompt
) -> Outline | None:
    return _constrain_ring(image, extract_contour(logits, crop_bounds, prompt.inside), prompt)


def _constrain_ring(image: Image, ring: Points | None, prompt: Prompt) -> Outline | None:
    """Return `ring` within `image` and satisfying the clicks; None if it is not measurable."""
    if ring is None:
        return None
    try:
        ring = enforce_click_constraints(_clip_to_image(ring, image), prompt.inside, prompt.outside)
        frame = image.frame if image.frames > 1 else None
        outline = Outline(_clip_to_image(ring, image), frame=frame)
        validate_outline(outline, image.pixel_aspect)
    except OutlineError:
        return None
    return outline


def _clip_to_image(ring: Points, image: Image) -> Points:
    """Return the largest simple ring of `ring` within the bounds of `image`."""
    rows, columns = image.shape
    region = shapely.Polygon(repair_outline(Outline(ring)).points)
    return extract_largest_ring(region & shapely.box(0, 0, columns, rows))
