"""The published experiments, run on whichever labels a data set has."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from lobula.errors import InputError
from lobula.io.manifests.rows import Dataset
from lobula.lexicon import Modality
from lobula.training.chen.design import Protocol, design_experiments, subsample_dataset
from lobula.training.chen.experiments import run_experiments
from lobula.training.chen.lesions import measure_lesions
from lobula.training.chen.reporting import report_results
from lobula.training.evaluation.cases import (
    MIN_PATIENTS,
    check_pathologies,
    get_labelled_rows,
    measure_cases,
)
from lobula.training.evaluation.report import Report
from lobula.training.sampat.experiments import (
    SAMPLE_COUNT,
    find_feasible_tasks,
    label_round_oval_rows,
    measure_mass,
    run_tasks,
)
from lobula.training.sampat.reporting import report_tasks
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["evaluate"]

# Takes a stage's title, and returns a context manager that yields its progress callback.
Stages = Callable[[str], AbstractContextManager[Progress]]

CHEN_TITLE = "Chen et al. 2003: benign or malignant, from the contour"
SAMPAT_TITLE = "Sampat, Bovik and Markey 2005: shape, from beamlets"


@dataclass(frozen=True)
class Options:
    """Options of `evaluate`. Chen's experiments use ultrasound unless `modality` is set."""

    paper: Literal["chen", "sampat"] | None = None
    protocol: Protocol = field(default_factory=Protocol)
    modality: Modality | None = None
    sample_count: int = SAMPLE_COUNT
    jobs: int | None = None


def evaluate(
    datasets: Sequence[Dataset],
    options: Options | None = None,
    stages: Stages = lambda title: nullcontext(ignore_progress),
) -> Report:
    """Run the experiments of Chen et al. and Sampat et al. that the labels allow.

    Parameters
    ----------
    datasets : sequence of Dataset
        One data set, or two to serve as Chen's first and second sets.
    options : Options, optional
        The paper, protocol, modality, sample count and process count.
    stages : callable
        Takes a stage's title; returns a context manager that yields a progress callback.

    Returns
    -------
    Report
        The summary, tables and plots. Nothing is written to disk.

    Raises
    ------
    InputError
        If `datasets` does not hold one or two data sets, or no experiment can run.

    References
    ----------
    Chen CM et al. Radiology 2003;226:504. Sampat MP, Bovik AC, Markey MK. Classification of
    mammographic lesions into BI-RADS shape categories using the beamlet transform. 2005.
    """
    options = options or Options()
    if len(datasets) not in (1, 2):
        raise InputError("Give one data set, or two.")
    datasets = [dataset.with_modality(options.modality) for dataset in datasets]
    report, errors = Report(), []
    experiments: list[tuple[str, Callable[[], None]]] = []
    if options.paper != "sampat":
        experiments.append((CHEN_TITLE, lambda: _run_chen(report, datasets, options, stages)))
    if options.paper != "chen":
        experiments.append((SAMPAT_TITLE, lambda: _run_sampat(report, datasets, options, stages)))
    for title, run in experiments:
        report.add_heading(title)
        try:
            run()
        except InputError as error:
            errors.append(str(error))
            report.add_paragraphs(f"Not run. {error}")
    if len(errors) == len(experiments):
        raise InputError("\n".join(errors))
    return report


def _run_chen(
    report: Report, datasets: Sequence[Dataset], options: Options, stages: Stages
) -> None:
    modality = options.modality or "ultrasound"
    for dataset in datasets:
        if not options.modality and {row.modality for row in dataset.rows} == {"mammography"}:
            raise InputError(
                f"{dataset.name}: Chen's method is for ultrasound. To try it on mammograms anyway, "
                "give --modality mammography."
            )
        check_pathologies(dataset, modality)
    sets = []
    for set_index, dataset in enumerate(datasets):
        if options.protocol.sample and len(datasets) == 2:
            dataset = subsample_dataset(dataset, set_index, options.protocol.seed)
        with stages(f"Measuring {dataset.name}") as progress:
            lesions, cases = measure_lesions(
                dataset, modality, set_index == 0, options.jobs, progress
            )
        sets.append(lesions)
        report.add_case_warnings(cases)
    design = design_experiments(sets[0], sets[1] if sets[1:] else None, options.protocol)
    with stages("Chen's experiments") as progress:
        report_results(report, run_experiments(design, options.protocol, options.jobs, progress))


def _run_sampat(
    report: Report, datasets: Sequence[Dataset], options: Options, stages: Stages
) -> None:
    datasets = [label_round_oval_rows(dataset) for dataset in datasets]
    usable = [dataset for dataset in datasets if _has_shapes(dataset, options.modality)]
    if not usable:
        raise _make_too_few_shapes_error(" and ".join(dataset.name for dataset in datasets))
    for stem, dataset in zip(("sampat", "sampat_second"), usable, strict=False):
        with stages(f"Beamlets of {dataset.name}") as progress:
            masses = measure_cases(
                dataset, "shape", measure_mass, options.modality, options.jobs, progress
            )
        report.add_case_warnings(masses)
        with stages("Sampat's experiments") as progress:
            tasks = run_tasks(masses, options.sample_count, options.protocol.seed, progress)
        if not tasks:
            raise _make_too_few_shapes_error(dataset.name, *masses.exclusion_messages)
        report_tasks(report, tasks, dataset.name, stem)


def _has_shapes(dataset: Dataset, modality: Modality | None) -> bool:
    rows = get_labelled_rows(dataset, "shape", modality)
    return bool(find_feasible_tasks(rows, [row.patient or str(row.image) for row in rows]))


def _make_too_few_shapes_error(name: str, *messages: str) -> InputError:
    requirement = (
        f"Sampat's experiments need two shapes with at least {MIN_PATIENTS} patients each."
    )
    return InputError(" ".join([f"{name}: {requirement}", *messages]))
