"""Computing the features and model predictions of each reader's outline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import joblib

from lobula.agreement.cache import compute_cache_key, open_cache
from lobula.agreement.lesions import MatchedLesion
from lobula.analysis import SelectedModel, analyze_lesion, get_malignancy_model
from lobula.beamlets.outline import partition_outline
from lobula.errors import USER_ERRORS
from lobula.geometry.hull import measure_diameters
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.image import Image
from lobula.io.repair import repair_minor_intersections
from lobula.lexicon import DEFAULT_EDITION, Edition
from lobula.models.applicability import SkipReason
from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Progress, ignore_progress

NO_IMAGE = "There is no image for the model to look at."
NOT_RUN = "The model has not been run."
_UNREADABLE = "The image cannot be opened."


@dataclass(frozen=True)
class Score:
    """An outline's features and predictions. `declined` explains a `probability` of None."""

    features: Mapping[str, float] = field(default_factory=dict)
    probability: float | None = None
    shape: str | None = None
    declined: str = ""
    model: str = ""
    trained_on_image: bool = False
    descriptors: Mapping[str, str] = field(default_factory=dict)  # the terms other than the shape
    descriptors_trained_on_image: bool = False

    def get_terms(self, name: str) -> Sequence[str]:
        """Return the suggested term of the descriptor `name`, if there is one."""
        term = self.shape if name == "shape" else self.descriptors.get(name)
        return (term,) if term else ()


Scores = Mapping[MatchedLesion, Sequence[Score]]  # in the order of each lesion's members


@dataclass(frozen=True)
class _ScoringJob:
    """The outlines of one lesion that are not in the cache."""

    outlines: list[Outline]
    pixel_aspect: float
    open_image: Callable[[], Image] | None
    fingerprints: Sequence[str]


@dataclass(frozen=True)
class Scorer:
    """Scores outlines. If `use_model` is False, it computes features only and opens no image."""

    use_model: bool = True
    model: SelectedModel | None = None
    edition: Edition = DEFAULT_EDITION

    def score_lesions(
        self,
        lesions: Sequence[MatchedLesion],
        progress: Progress = ignore_progress,
        jobs: int | None = 1,
    ) -> Scores:
        """Score all members of `lesions`, caching each result so an interrupted run resumes.

        `jobs` is the number of processes, or None to choose it automatically. `progress` counts
        only the outlines that are not cached.
        """
        model_signature = self.model and joblib.hash(self.model)
        records_by_lesion, scoring_jobs, pending = {}, [], []
        with open_cache() as cache:
            for lesion in lesions:
                keys = self._compute_cache_keys(lesion, model_signature)
                records_by_lesion[lesion] = [
                    cache.get(key)
                    if member.mark.is_mass
                    else {"declined": SkipReason.ONLY_MASSES.format_message()}
                    for key, member in zip(keys, lesion.members, strict=True)
                ]
                if indices := [
                    n for n, record in enumerate(records_by_lesion[lesion]) if record is None
                ]:
                    scoring_jobs.append(self._create_job(lesion, indices))
                    pending += [(lesion, index, keys[index]) for index in indices]
            batches = (
                map(self._iter_job_scores, scoring_jobs)
                if jobs == 1
                else map_parallel(self._score_job, scoring_jobs, jobs=jobs)
            )
            computed_scores = zip(pending, chain.from_iterable(batches), strict=True)
            for completed, ((lesion, index, key), score) in enumerate(computed_scores, 1):
                records_by_lesion[lesion][index] = vars(score)
                is_identified = lesion.case.image_key or not self._uses_image(lesion)
                if is_identified and score.declined != _UNREADABLE:
                    cache.put(key, vars(score))
                progress(completed, len(pending))
        return {
            lesion: [Score(**fields) for fields in records]
            for lesion, records in records_by_lesion.items()
        }

    def _uses_image(self, lesion: MatchedLesion) -> bool:
        return self.use_model and lesion.case.open_image is not None

    def _compute_cache_keys(self, lesion: MatchedLesion, model_signature: object) -> list[str]:
        case = lesion.case
        model_inputs = self._uses_image(lesion) and (
            case.image_key,
            case.fingerprints,
            lesion.frame,
            self.edition,
            model_signature,
        )
        key_prefix = compute_cache_key(
            "score", self.use_model, case.scale[1] / case.scale[0], model_inputs
        )
        return [compute_cache_key(key_prefix, member.mark.outline) for member in lesion.members]

    def _create_job(self, lesion: MatchedLesion, indices: list[int]) -> _ScoringJob:
        case = lesion.case
        return _ScoringJob(
            [lesion.members[index].mark.outline for index in indices],
            case.scale[1] / case.scale[0],
            partial(case.open_image, lesion.frame) if case.open_image and self.use_model else None,
            case.fingerprints,
        )

    def _score_job(self, job: _ScoringJob) -> list[Score]:
        return list(self._iter_job_scores(job))

    def _iter_job_scores(self, job: _ScoringJob) -> Iterator[Score]:
        image, skip_reason = None, NO_IMAGE if self.use_model else NOT_RUN
        if job.open_image:
            try:
                image = job.open_image()
            except USER_ERRORS:
                skip_reason = _UNREADABLE
        for outline in job.outlines:
            try:
                yield self._score_outline(outline, job, image, skip_reason)
            except OutlineError as error:
                yield Score(declined=str(error))

    def _score_outline(
        self, outline: Outline, job: _ScoringJob, image: Image | None, skip_reason: str
    ) -> Score:
        outline = repair_minor_intersections(outline)
        result = (
            analyze_lesion(image, outline, True, None, self.model, self.edition) if image else None
        )
        if result and result.geometry:
            geometry, features = result.geometry, dict(result.features)
        else:
            geometry = measure(outline, job.pixel_aspect)
            features = {**geometry.features, **partition_outline(geometry).features}
        features["diameter_px"] = measure_diameters(geometry.outline, job.pixel_aspect).longest
        score = Score(
            {name: float(value) for name, value in features.items()}, declined=skip_reason
        )
        if result is None:
            return score
        shape = result.shape.label if result.shape else None
        suggestions = filter(None, (result.shape, *result.descriptors.values()))
        score = replace(
            score,
            shape=shape,
            declined=result.declined or "",
            descriptors={name: suggestion.label for name, suggestion in result.descriptors.items()},
            descriptors_trained_on_image=any(s.trained_on_image for s in suggestions),
        )
        if (malignancy := result.malignancy) is None:
            return score
        model = get_malignancy_model(self.model, result.modality)
        assert model
        # Redaction changes an image's fingerprint, so check all of the case's fingerprints.
        has_training_overlap = not model.card.training_images.isdisjoint(job.fingerprints)
        return replace(
            score,
            probability=malignancy.probability,
            model=malignancy.model,
            trained_on_image=malignancy.trained_on_image or has_training_overlap,
        )
