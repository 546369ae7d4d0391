"""Batch analysis of every lesion in a data set."""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike

from lobula.analysis import resolve_model
from lobula.datasets.loading import load_dataset
from lobula.datasets.views import load_row_views
from lobula.errors import USER_ERRORS
from lobula.export.columns import (
    EXPLANATION_COLUMNS,
    FEATURE_COLUMNS,
    MODEL_COLUMNS,
    Column,
    build_table_columns,
)
from lobula.export.lesion_table import build_lesion_records, get_lesion_columns, partition_dataset
from lobula.export.records import (
    Cells,
    build_explanation_cells,
    build_result_cells,
    build_row_cells,
    build_view_cells,
)
from lobula.io.manifests.rows import Dataset, Row
from lobula.lexicon import Modality
from lobula.models.applicability import SkipReason
from lobula.reports.assessment import ModelName, assess_view
from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["analyze_dataset"]


def analyze_dataset(
    data: Dataset | str | PathLike[str],
    modality: Modality | None = None,
    model: ModelName | None = None,
    explain: bool = False,
    progress: Progress = ignore_progress,
    jobs: int | None = None,
    on_skip: Callable[[SkipReason], object] | None = None,
    by_lesion: bool = False,
) -> Iterator[Cells]:
    """Analyse every lesion of a data set and return one record for each, in order.

    A row that cannot be measured has its reason under "error"; the other rows still run.

    Parameters
    ----------
    data : Dataset, str or path-like
        A loaded data set, or the path of a manifest, study or public data set.
    modality : {"ultrasound", "mammography"}, optional
        Used for rows that have none.
    model : str or path-like, optional
        A model file, or "chen" or "sampat".
    explain : bool
        Add the probability range and the reasons, at several times the cost.
    progress : callable
        Called with (completed rows, total rows).
    jobs : int, optional
        The number of processes. By default one per core, up to 8, if the run is long enough.
    on_skip : callable, optional
        Called with the `SkipReason` of each lesion that gets no probability.
    by_lesion : bool
        Return one record for each lesion and examination instead of one for each outline, with
        three dimensions, one probability and the change since the prior. `explain` is ignored.

    Returns
    -------
    iterator of dict
        Records with the keys of `get_result_columns`. Unknown values are None.

    Raises
    ------
    InputError
        If `data` or `model` cannot be loaded or, with `by_lesion`, a date is ambiguous.
    """
    dataset = data if isinstance(data, Dataset) else load_dataset(data, masses_only=False)
    resolve_model(model)  # Fail once on an invalid model, instead of on every row.
    columns, dataset = (
        get_result_columns(dataset, explain, by_lesion),
        dataset.with_modality(modality),
    )
    if by_lesion:
        lesion_task = partial(_analyze_lesions, model=model)
        row_records = map_parallel(lesion_task, partition_dataset(dataset), progress, jobs)
    else:
        row_task = partial(_analyze_row, model=model, explain=explain)
        row_records = map_parallel(row_task, dataset.rows, progress, jobs)

    def build_record(cells: Cells) -> Cells:
        if on_skip and (skip_reason := cells.get("skip_reason")):
            on_skip(skip_reason)
        return {name: _replace_empty_with_none(cells.get(name)) for name in columns}

    return (build_record(cells) for row in row_records for cells in row)


def get_result_columns(
    dataset: Dataset, explain: bool = False, by_lesion: bool = False
) -> dict[str, Column]:
    """Return the columns of the records of `analyze_dataset`, by key."""
    if by_lesion:
        return get_lesion_columns(with_model=True)
    return build_table_columns(
        dataset.rows, {**MODEL_COLUMNS, **(EXPLANATION_COLUMNS if explain else {})}, FEATURE_COLUMNS
    )


def _analyze_lesions(rows: list[Row], model: ModelName | None) -> list[Cells]:
    try:
        return build_lesion_records(rows, with_model=True, model=model)
    except Exception as unhandled:  # One lesion's exception must not discard the others.
        return [build_row_cells(rows[0]) | {"error": _format_unhandled_error(rows[0], unhandled)}]


def _format_unhandled_error(row: Row, error: Exception) -> str:
    return f"{row.name}: a fault in Lobula stopped it: {error!r}"


def _analyze_row(row: Row, model: ModelName | None, explain: bool) -> list[Cells]:
    try:
        views, warnings = load_row_views(row)
        records = []
        for view in views:
            result, explanation = assess_view(view, resolve_model(model), row.modality, explain)
            cells = build_row_cells(row) | build_view_cells(view) | build_result_cells(result)
            cells |= build_explanation_cells(explanation) if explanation else {}
            cells["warnings"] = warnings
            cells["error"] = None if result.geometry else result.declined
            records.append(cells | {"skip_reason": result.skip_reason})
    except USER_ERRORS as error:
        return [build_row_cells(row) | {"error": str(error)}]
    except Exception as unhandled:  # One row's exception must not discard the others.
        return [build_row_cells(row) | {"error": _format_unhandled_error(row, unhandled)}]
    return records


def _replace_empty_with_none(cell: object) -> object:
    return None if isinstance(cell, str | tuple) and not cell else cell
