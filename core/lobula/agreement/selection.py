"""Restricting a panel to some of its readers and cases: exclusions and subgroups."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple, TypeVar

from lobula.agreement.comparison import Comparison
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.panel import (
    SIMULATED_PREFIX,
    Exclusion,
    Panel,
    PanelCase,
    get_reader_sort_key,
)
from lobula.annotations.ids import derive_id
from lobula.errors import InputError
from lobula.geometry.hull import measure_diameters
from lobula.io.tables.table_reader import normalize_heading, parse_number
from lobula.utils.formatting import format_truncated_list

__all__ = ["Subgroup", "apply_exclusions", "hide_reader_names"]

Key = TypeVar("Key")

MAX_LEVEL_COUNT = 12
_HIDDEN_MESSAGE = "A file has a problem. Its description is hidden with the readers’ names."
# A numeric column with more distinct values than this is split at its median.
_MAX_NUMERIC_LEVEL_COUNT = 4
# The limits of the T1b and T1c stages of breast cancer.
_SIZE_LIMITS_MM = (10, 20)


class Subgroup(NamedTuple):
    """The cases or the readers that share one `level` of a `factor`; the other set is None."""

    factor: str
    level: str
    cases: frozenset[PanelCase] | None = None
    readers: frozenset[str] | None = None

    @property
    def title(self) -> str:
        return f"{self.factor}: {self.level}"


def apply_exclusions(panel: Panel, exclusions: Iterable[Exclusion]) -> Panel:
    """Return `panel` without the readers and cases of `exclusions`, and with a record of them.

    Parameters
    ----------
    panel : Panel
        The full panel.
    exclusions : iterable of Exclusion
        A reader is identified by name, and a case by name or code, in any letter case.

    Returns
    -------
    Panel
        Its `exclusions` name cases by their codes, which do not change.

    Raises
    ------
    InputError
        If an exclusion matches no reader or case, or has no reason.
    """
    readers, cases, applied = set(panel.readers), set(panel.cases), list(panel.exclusions)
    for exclusion in exclusions:
        if not exclusion.reason.strip():
            raise InputError(f"The exclusion of {exclusion.name!r} needs a reason.")
        if exclusion.kind == "reader":
            name = _find_reader(panel, exclusion.name)
            readers.discard(name)
            count = sum(r.reader == name for case in panel.cases for r in case.all_responses)
        else:
            case = _find_case(panel, exclusion.name)
            cases.discard(case)
            name, count = panel.codes[case], len(case.all_responses)
        applied.append(replace(exclusion, name=name, reading_count=count))
    if len(applied) == len(panel.exclusions):
        return panel
    return replace(_restrict_panel(panel, cases, readers)[0], exclusions=applied)


def hide_reader_names(panel: Panel) -> Panel:
    """Return `panel` with numbers in place of readers' names.

    Parameters
    ----------
    panel : Panel
        A panel whose readers have names.

    Returns
    -------
    Panel
        The numbers do not follow the order of the names, and are the same in every run on the
        same readers. Messages about files, which can name readers, are only counted.
    """
    readers = sorted(panel.all_readers or panel.readers, key=partial(derive_id, panel.name))
    prefix = SIMULATED_PREFIX + " reader" if SIMULATED_PREFIX.lower() in panel.notice else "Reader"
    names = {reader: f"{prefix} {number}" for number, reader in enumerate(readers, 1)}
    cases = [
        replace(
            case,
            responses=[replace(r, reader=names[r.reader]) for r in case.responses],
            aided_responses=[replace(r, reader=names[r.reader]) for r in case.aided_responses],
        )
        for case in panel.cases
    ]
    return replace(
        panel,
        cases=cases,
        enrolled=[names[reader] for reader in panel.readers],
        all_readers=list(names.values()),
        exclusions=[
            replace(e, name=names[e.name]) if e.kind == "reader" else e for e in panel.exclusions
        ],
        problems=[_HIDDEN_MESSAGE] * len(panel.problems),
        notes=(),
    )


def find_subgroups(comparison: Comparison) -> tuple[list[Subgroup], list[str]]:
    """Return the subgroups of every factor that has several levels, and notes on unusable ones."""
    panel = comparison.panel
    case_values: dict[str, dict[PanelCase, str]] = {
        "pathology": {case: case.pathology for case in panel.cases},
        "size": _classify_sizes(comparison),
    }
    reader_values: dict[str, dict[str, str]] = {}
    varying_factors = set()
    for case in panel.cases:
        for factor, value in case.attributes.items():
            name = f"{factor} (column)" if factor == "size" else factor
            case_values.setdefault(name, {})[case] = value
        for response in case.all_responses:
            for factor, value in response.attributes.items():
                stored = reader_values.setdefault(factor, {}).setdefault(response.reader, value)
                if stored.casefold() != value.casefold():
                    varying_factors.add(factor)
    subgroups, notes = [], []
    patients = dict(zip(panel.cases, comparison.case_patients.tolist(), strict=True))
    for factor, values in case_values.items():
        if len(levels := _group_by_level(values)) < 2:
            continue
        patient_counts = [len({patients[case] for case in cases}) for cases in levels.values()]
        is_built_in = factor in ("pathology", "size")
        # A column with one patient in each level may identify patients.
        if len(levels) > MAX_LEVEL_COUNT or not (is_built_in or max(patient_counts) > 1):
            notes.append(f"“{factor}” has too many different values to form subgroups.")
        else:
            subgroups += [Subgroup(factor, level, cases) for level, cases in levels.items()]
    for factor, by_reader in reader_values.items():
        groups = _group_by_level(by_reader)
        if factor in varying_factors or not panel.same_readers:
            notes.append(f"“{factor}” describes single readings, so it forms no subgroups.")
        elif len(groups) > MAX_LEVEL_COUNT:
            notes.append(f"“{factor}” has too many different values to form subgroups.")
        elif len(groups) > 1:
            subgroups += [Subgroup(factor, level, None, names) for level, names in groups.items()]
    return subgroups, notes


def find_subgroup(comparison: Comparison, factor: str, level: str) -> Subgroup:
    """Return the subgroup with `factor` and `level`, ignoring letter case and punctuation."""
    subgroups = find_subgroups(comparison)[0]
    of_factor = [s for s in subgroups if normalize_heading(s.factor) == normalize_heading(factor)]
    for normalize in (str.casefold, normalize_heading):
        if len(matches := [s for s in of_factor if normalize(s.level) == normalize(level)]) == 1:
            return matches[0]
    choices = [f"{subgroup.factor}={subgroup.level}" for subgroup in of_factor or subgroups]
    raise InputError(
        f"There is no subgroup {factor}={level}. The data has: "
        f"{format_truncated_list(choices, 24) or 'none'}."
    )


def restrict_comparison(comparison: Comparison, subgroup: Subgroup) -> Comparison:
    """Return the part of `comparison` in `subgroup`, reusing its matching, metrics and scores."""
    full_panel = comparison.panel
    readers = subgroup.readers or full_panel.readers
    panel, new_cases = _restrict_panel(full_panel, subgroup.cases or full_panel.cases, readers)
    lesions, scores = [], {}
    for lesion in comparison.lesions:
        members = enumerate(lesion.members)
        indices = [index for index, m in members if not m.round or m.reader in readers]
        if lesion.case in new_cases and indices:
            lesions.append(lesion.select_members(new_cases[lesion.case], indices))
            if lesion in comparison.scores:
                scores[lesions[-1]] = [comparison.scores[lesion][index] for index in indices]
    return Comparison(
        replace(panel, subgroup=subgroup.title), lesions, scores, comparison.bootstrap
    )


def _restrict_panel(
    panel: Panel, cases: Collection[PanelCase], readers: Collection[str]
) -> tuple[Panel, dict[PanelCase, PanelCase]]:
    """Return the restricted panel, and its copy of each retained case."""
    cases, readers = set(cases), set(readers)
    new_cases = {
        case: replace(
            case,
            code=panel.codes[case],
            responses=[r for r in case.responses if r.reader in readers],
            aided_responses=[r for r in case.aided_responses if r.reader in readers],
        )
        for case in panel.cases
        if case in cases
    }
    enrolled = [reader for reader in panel.readers if reader in readers]
    all_readers = panel.all_readers or panel.readers
    restricted = replace(
        panel, cases=[*new_cases.values()], enrolled=enrolled, all_readers=all_readers
    )
    return restricted, new_cases


def _find_reader(panel: Panel, name: str) -> str:
    matches = [reader for reader in panel.readers if reader.casefold() == name.casefold()]
    if name in matches or len(matches) == 1:
        return name if name in matches else matches[0]
    readers = format_truncated_list(panel.readers)
    raise InputError(f"There is no reader {name!r} to exclude. The readers are: {readers}.")


def _find_case(panel: Panel, name: str) -> PanelCase:
    key = name.replace("\\", "/").casefold()
    matches = [
        case
        for case, code in panel.codes.items()
        if key in (code.casefold(), case.name.casefold(), case.name.rpartition("/")[2].casefold())
    ]
    if len(matches) != 1:
        raise InputError(
            f"{name!r} matches {len(matches)} cases, but must match one to exclude it. "
            "Give its code or its image, as cases.csv has them."
        )
    return matches[0]


def _group_by_level(values: Mapping[Key, str]) -> dict[str, frozenset[Key]]:
    """Group the keys of `values` by level, in order. Empty values are in no group."""
    texts = {key: text for key, text in values.items() if text}
    numbers = {key: n for key, text in texts.items() if (n := parse_number(text)) is not None}
    if len(numbers) == len(texts) and len(set(numbers.values())) > _MAX_NUMERIC_LEVEL_COUNT:
        return _split_at_median(numbers)
    spellings: dict[str, str] = {}
    groups: dict[str, set[Key]] = {}
    for key, text in texts.items():
        groups.setdefault(spellings.setdefault(text.casefold(), text), set()).add(key)
    ordered_levels = sorted(
        groups, key=lambda level: (level[:5] != "up to", get_reader_sort_key(level))
    )
    return {level: frozenset(groups[level]) for level in ordered_levels}


def _split_at_median(numbers: Mapping[Key, float], unit: str = "") -> dict[str, frozenset[Key]]:
    limit = float(f"{median(numbers.values()):.4g}")
    lower = frozenset(key for key, number in numbers.items() if number <= limit)
    groups = {f"up to {limit:g}{unit}": lower, f"over {limit:g}{unit}": frozenset(numbers) - lower}
    return {level: keys for level, keys in groups.items() if keys}


def _classify_sizes(comparison: Comparison) -> dict[PanelCase, str]:
    """Classify cases by the longest diameter of their first lesion, in mm if any is calibrated."""
    unit = "mm" if "mm" in comparison.units else "px"
    sizes = {
        case: _measure_diameter(lesions[0])
        for case, lesions in comparison.lesions_by_case.items()
        if lesions and case.unit == unit
    }
    if unit == "px":
        groups = _split_at_median(sizes, " px") if sizes else {}
        return {case: level for level, cases in groups.items() for case in cases}
    small, large = _SIZE_LIMITS_MM
    levels = f"up to {small} mm", f"{small} to {large} mm", f"over {large} mm"
    return {case: levels[(size > small) + (size > large)] for case, size in sizes.items()}


def _measure_diameter(lesion: MatchedLesion) -> float:
    """Return the longest diameter of the reference, or else of the outline of median area."""
    by_area = sorted(lesion.members, key=lambda member: member.area)
    outline = (lesion.reference or by_area[len(by_area) // 2]).mark.outline
    width, height = lesion.case.scale
    return measure_diameters(outline, height / width).longest * width
