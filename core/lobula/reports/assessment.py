"""Running the models on a lesion's views."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike

from lobula.analysis import SelectedModel, analyze_lesion, combine_views, explain
from lobula.io.views import View
from lobula.lesions.grouping import Lesion
from lobula.lexicon import Modality
from lobula.models.results import Explanation, Malignancy, Result

ModelName = str | PathLike[str]


@dataclass(frozen=True)
class LesionAssessment:
    """The model's results for one lesion: one for each key view, and one probability."""

    results: Mapping[View, Result]
    malignancy: Malignancy | None
    explanations: Mapping[View, Explanation] = field(default_factory=dict)

    @property
    def declined(self) -> str | None:
        """The reason that there is no probability."""
        reasons = (result.declined for result in self.results.values() if result.declined)
        return None if self.malignancy else next(reasons, None)


def assess_view(
    view: View,
    model: SelectedModel | None = None,
    modality: Modality | None = None,
    with_explanation: bool = True,
) -> tuple[Result, Explanation | None]:
    result = analyze_lesion(view.image, view.outline, view.is_mass, modality, model, view.edition)
    if with_explanation and result.malignancy:
        return result, explain(view.image, result, model)
    return result, None


def assess_lesion(
    lesion: Lesion, model: SelectedModel | None = None, with_explanations: bool = False
) -> LesionAssessment:
    """Score the key views of `lesion`, and combine them. The prior is never included."""
    outputs = {view: assess_view(view, model, None, with_explanations) for view in lesion.key_views}
    results = {view: result for view, (result, _) in outputs.items()}
    explanations = {view: explanation for view, (_, explanation) in outputs.items() if explanation}
    # A stored link may join two modalities, whose models' probabilities cannot be averaged.
    scored = [result for result in results.values() if result.malignancy]
    comparable = [result for result in scored if result.modality == scored[0].modality]
    return LesionAssessment(results, combine_views(comparable), explanations)
