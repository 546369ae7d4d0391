"""Running an agreement analysis. `compare` is the entry point."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

from lobula.agreement.comparison import Comparison
from lobula.agreement.findings import iter_findings
from lobula.agreement.lesions import compare_cases
from lobula.agreement.methods import format_methods, format_sample_summary
from lobula.agreement.panel import Exclusion, Panel
from lobula.agreement.scoring import Scorer
from lobula.agreement.selection import (
    Subgroup,
    apply_exclusions,
    find_subgroup,
    find_subgroups,
    restrict_comparison,
)
from lobula.agreement.sources.manifest_panel import build_dataset_panel
from lobula.agreement.sources.study_panel import build_study_panel
from lobula.agreement.tables import (
    design_tables,
    diagnosis_tables,
    listing_tables,
    mrmc_tables,
    outline_tables,
    planning_tables,
    rating_tables,
    reliability_tables,
)
from lobula.agreement.tables.table import Table
from lobula.analysis import SelectedModel, resolve_model
from lobula.datasets.loading import load_dataset
from lobula.lexicon import Modality, validate_modality
from lobula.statistics.bootstrap import SEED
from lobula.statistics.estimates import Bootstrap
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["Agreement", "compare", "compare_outlines"]

PanelSource = Panel | Study | str | PathLike[str]

DIAGNOSES: dict[str, Callable[[Comparison], diagnosis_tables.Diagnosis]] = {
    "diagnosis_model": diagnosis_tables.evaluate_model_diagnosis,
    "diagnosis_category": partial(
        diagnosis_tables.evaluate_reader_diagnosis, scale_name="category"
    ),
    "diagnosis_probability": partial(
        diagnosis_tables.evaluate_reader_diagnosis, scale_name="probability"
    ),
}
# Tables that need neither features nor a model.
OUTLINE_TABLES: dict[str, Callable[[Comparison], Table]] = {
    "pairs": listing_tables.build_pairs_table,
    "outlines": outline_tables.build_inter_reader_table,
    "outlines_within": outline_tables.build_intra_reader_table,
    "outlines_reference": outline_tables.build_reference_table,
    "readers": outline_tables.build_reader_table,
    "reader_pairs": outline_tables.build_reader_pair_table,
    "coverage": listing_tables.build_coverage_table,
    "lesions": listing_tables.build_lesions_table,
    "pairs_within": partial(listing_tables.build_pairs_table, kind="within"),
    "pairs_reference": partial(listing_tables.build_pairs_table, kind="reference"),
    "washout": design_tables.build_washout_table,
    "exclusions": design_tables.build_exclusion_table,
}
_TABLES = OUTLINE_TABLES | {
    "cases": listing_tables.build_cases_table,
    "features": reliability_tables.build_reliability_table,
    "repeatability": reliability_tables.build_repeatability_table,
    "limits": reliability_tables.build_limit_table,
    "kappa": rating_tables.build_kappa_table,
    "class_counts": rating_tables.build_class_count_table,
    "kappa_readers": rating_tables.build_reader_kappa_table,
    "kappa_pairs": rating_tables.build_pair_kappa_table,
    "confusion": rating_tables.build_confusion_table,
    "readings": listing_tables.build_readings_table,
    "diagnosis_rounds": diagnosis_tables.build_later_round_table,
    "mrmc": mrmc_tables.build_mrmc_table,
    "mrmc_readers": mrmc_tables.build_mrmc_reader_table,
    "mrmc_decisions": mrmc_tables.build_decision_table,
    "mrmc_variance": mrmc_tables.build_variance_table,
    "subgroups": design_tables.build_subgroup_table,
    "planning": planning_tables.Plan().tabulate_pilot,
}
TABLE_NAMES = (*_TABLES, *DIAGNOSES)


class Agreement:
    """The results of an agreement analysis, as tables that are computed on first access.

    ``agreement[name]`` returns the `Table` that is exported as ``name.csv``, and raises
    KeyError for an unknown name.

    Parameters
    ----------
    comparison : Comparison
        The panel with its matched lesions and scores.
    """

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.panel, self.lesions = comparison.panel, comparison.lesions
        self._table_cache: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Table:
        if name in DIAGNOSES:
            return self.get_diagnosis(name).table
        if name not in _TABLES:
            raise KeyError(f"There is no table {name!r}. Choose from {', '.join(TABLE_NAMES)}.")
        table: Table = self._get_or_build(name, _TABLES[name])
        return table

    def get_diagnosis(self, name: str) -> diagnosis_tables.Diagnosis:
        diagnosis: diagnosis_tables.Diagnosis = self._get_or_build(name, DIAGNOSES[name])
        return diagnosis

    @property
    def methods(self) -> str:
        """A methods section for a paper. "[AUTHOR: ...]" marks what only the author knows."""
        return self.format_methods(TABLE_NAMES)

    def format_methods(self, table_names: Collection[str]) -> str:
        """Return the methods of the tables in `table_names`."""
        return format_methods(
            self.comparison, lambda name: self[name].rows if name in table_names else ()
        )

    @property
    def summary(self) -> str:
        """A short summary of the numbers of readers, cases and lesions analysed."""
        return format_sample_summary(self.comparison)

    @property
    def findings(self) -> list[str]:
        """The main results, as a few sentences."""
        return list(iter_findings(self.comparison, self.__getitem__))

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        """The subgroups by pathology, size and the data's own columns."""
        return find_subgroups(self.comparison)[0]

    def select_subgroup(self, factor: str, level: str) -> "Agreement":
        """Return the whole analysis for one subgroup.

        Parameters
        ----------
        factor, level : str
            As in the table "subgroups", such as "pathology" and "malignant".

        Returns
        -------
        Agreement
            It reuses this analysis's lesion matching and model results.

        Raises
        ------
        InputError
            If there is no such subgroup.
        """
        subgroup = find_subgroup(self.comparison, factor, level)
        return Agreement(restrict_comparison(self.comparison, subgroup))

    def score_outlines(
        self,
        use_model: bool = True,
        model: SelectedModel | None = None,
        progress: Progress = ignore_progress,
        jobs: int | None = 1,
    ) -> "Agreement":
        """Return a copy with each outline's features and, if `use_model`, its predictions."""
        scores = Scorer(use_model, model, self.panel.edition).score_lesions(
            self.lesions, progress, jobs
        )
        scored = Agreement(replace(self.comparison, scores=scores))
        scored._table_cache = {
            name: t for name, t in self._table_cache.copy().items() if name in OUTLINE_TABLES
        }
        return scored

    def _get_or_build(self, name: str, build: Callable[[Comparison], Any]) -> Any:
        if name not in self._table_cache:
            self._table_cache[name] = build(self.comparison)
        return self._table_cache[name]


def load_panel(
    data: PanelSource,
    progress: Progress = ignore_progress,
    modality: Modality | None = None,
    include_unblinded: bool = False,
    file_names: bool = False,
) -> Panel:
    """From a study, its folder, or a manifest with a `reader` column.

    A study's cases go by their codes unless `file_names` is set.
    """
    validate_modality(modality)
    if isinstance(data, Panel):
        return data
    if isinstance(data, Study) or is_study(Path(data)):
        study = data if isinstance(data, Study) else Study(data)
        return build_study_panel(
            study, progress, file_names, modality=modality, include_unblinded=include_unblinded
        )
    return build_dataset_panel(load_dataset(data), progress, modality)


def compare_outlines(
    data: PanelSource, seed: int = SEED, progress: Progress = ignore_progress
) -> Agreement:
    """Compare the readers' outlines, without computing features or running a model.

    Parameters
    ----------
    data : Panel, Study, str or path-like
        A panel, a study, a study directory, or a manifest with a `reader` column.
    seed : int
        The seed of the bootstrap.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.

    Returns
    -------
    Agreement
        The result tables. Distances are in mm for calibrated images, otherwise in pixels.

    Raises
    ------
    InputError
        If `data` cannot be read, or is a manifest without a usable reading.
    """
    panel = load_panel(data, progress)
    lesions = compare_cases(panel.cases, progress)
    return Agreement(Comparison(panel, lesions, bootstrap=Bootstrap(seed)))


def compare(
    data: PanelSource,
    seed: int = SEED,
    model: SelectedModel | str | PathLike[str] | None = None,
    progress: Progress = ignore_progress,
    modality: Modality | None = None,
    include_unblinded: bool = False,
    exclusions: Iterable[Exclusion] = (),
) -> Agreement:
    """Compare the readers' outlines, ratings, features and model predictions.

    Parameters
    ----------
    data : Panel, Study, str or path-like
        A panel, a study, a study directory, or a manifest with a `reader` column.
    seed : int
        The seed of the bootstrap.
    model : optional
        A model from `lobula.models.published.open_model`. The default is the bundled one.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.
    modality : {"ultrasound", "mammography", "other"}, optional
        Applies to images that specify none.
    include_unblinded : bool
        Also count readings that were committed after a study's answers had been shown.
    exclusions : iterable of Exclusion
        Readers and cases to leave out, in addition to those that a study records.

    Returns
    -------
    Agreement
        The result tables. Distances are in mm for calibrated images, otherwise in pixels.

    Raises
    ------
    InputError
        If `data` cannot be read, or is a manifest without a usable reading.

    References
    ----------
    docs/reference/agreement-statistics.md defines each statistic.
    """

    model = resolve_model(model)
    panel = apply_exclusions(load_panel(data, progress, modality, include_unblinded), exclusions)
    return compare_outlines(panel, seed, progress).score_outlines(model=model, progress=progress)
