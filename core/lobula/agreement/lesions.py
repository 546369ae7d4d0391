"""Matching the outlines of a case into lesions, and computing their pairwise metrics."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lobula.agreement.cache import compute_cache_key, open_cache
from lobula.agreement.consensus import Votes
from lobula.agreement.panel import REFERENCE_ROUND, Mark, PanelCase
from lobula.geometry.boundary_distances import compute_distance_matrices
from lobula.geometry.outline import Outline
from lobula.geometry.regions import compute_dice_matrix, compute_intersection_areas, match_lesions
from lobula.statistics.bootstrap import FloatArray
from lobula.utils.progress import Progress, ignore_progress

# Compares two readers, a reader's first and later rounds, or a reader and the reference.
PairKind = Literal["between", "within", "reference"]


class Member(NamedTuple):
    """One reading's outline of a lesion."""

    reader: str
    round: int
    mark: Mark
    area: float  # in the square of the case's unit


@dataclass(frozen=True, eq=False)
class MatchedLesion:
    """The outlines of one lesion. `members` are sorted by round and reader, reference last."""

    case: PanelCase
    number: int  # from 1, in descending order of reader count
    members: list[Member]
    metrics: FloatArray  # (4, members, members): Dice, then the three `overlap.Distances`
    cached_consensus_dice: FloatArray | None = None

    @cached_property
    def consensus_dice(self) -> FloatArray:
        """The Dice of each first-round member with the majority of the others."""
        if self.cached_consensus_dice is not None:
            return self.cached_consensus_dice
        return _compute_consensus_dice([m.mark.outline for m in self.first_round_members])

    def select_members(self, case: PanelCase, indices: list[int]) -> "MatchedLesion":
        """Return this lesion as one of `case`, with only the members at `indices`."""
        is_complete = len(indices) == len(self.members)
        return MatchedLesion(
            case,
            self.number,
            [self.members[index] for index in indices],
            self.metrics[:, indices][:, :, indices],
            self.cached_consensus_dice if is_complete else None,
        )

    @cached_property
    def first_round_members(self) -> list[Member]:
        """The first-round members. Later rounds serve only intra-reader comparisons."""
        return [member for member in self.members if member.round == 1]

    @property
    def reference(self) -> Member | None:
        return self.members[-1] if self.members[-1].round == REFERENCE_ROUND else None

    @cached_property
    def missed_by(self) -> list[str]:
        """Readers who assessed the case in the first round and did not outline this lesion."""
        outlining_readers = {member.reader for member in self.first_round_members}
        return [
            r.reader
            for r in self.case.comparable_responses
            if r.round == 1 and r.reader not in outlining_readers
        ]

    @property
    def is_reference_mass(self) -> bool:
        """Whether the reference marks this as a mass; its other findings are optional."""
        return self.reference is not None and self.reference.mark.is_mass

    @property
    def is_established(self) -> bool:
        """Whether it is a reference mass, or at least half of the assessors outlined it."""
        min_readers = 2 if self.case.reference else 1  # One reader cannot overrule a reference.
        return self.is_reference_mass or len(self.first_round_members) >= max(
            len(self.missed_by), min_readers
        )

    @property
    def frame(self) -> int:
        return max(member.mark.outline.frame or 0 for member in self.members)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The (x0, y0, x1, y1) of all its outlines."""
        x0, y0, x1, y1 = zip(*(member.mark.outline.bounds for member in self.members), strict=True)
        return min(x0), min(y0), max(x1), max(y1)

    @cached_property
    def pair_dice(self) -> FloatArray:
        return self.metrics[0][_get_upper_triangle_indices(len(self.first_round_members))]

    @property
    def discordant_pair_count(self) -> int:
        """The number of reader pairs in which exactly one reader outlined the lesion."""
        return len(self.first_round_members) * len(self.missed_by)

    @property
    def size_variation(self) -> float:
        """The coefficient of variation of the readers' areas (Chen et al., 2003)."""
        areas = [member.area for member in self.first_round_members]
        return float(np.std(areas, ddof=1) / np.mean(areas)) if len(areas) > 1 else np.nan

    def get_pair_indices(self, kind: PairKind) -> NDArray[np.intp]:
        """Return (2, n) indices into `members`; row 0 holds first-round outlines."""
        if kind == "between":
            return np.array(_get_upper_triangle_indices(len(self.first_round_members)))
        indices = {member.reader: index for index, member in enumerate(self.first_round_members)}
        if kind == "reference":
            last = len(self.members) - 1
            index_pairs = [(index, last) for index in indices.values() if self.reference]
        else:
            index_pairs = [
                (indices[member.reader], index)
                for index, member in enumerate(self.members)
                if member.round > 1 and member.reader in indices
            ]
        return np.array(index_pairs, np.intp).reshape(-1, 2).T

    @property
    def has_consensus(self) -> bool:
        """Whether two or more readers, and at least half of the assessors, outlined it."""
        return len(self.first_round_members) >= max(len(self.missed_by), 2)

    def build_votes(self) -> Votes:
        return Votes([member.mark.outline for member in self.first_round_members])


def compare_cases(
    cases: Sequence[PanelCase], progress: Progress = ignore_progress
) -> list[MatchedLesion]:
    """Return the matched lesions of all `cases`, in case order."""
    keys = [_compute_case_key(case) for case in cases]
    # Polygon and nearest-neighbour operations release the GIL, so threads scale well.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    lesions: list[MatchedLesion] = []
    try:
        # The pool fills the cores; BLAS threads beside it would halve the speed.
        with open_cache() as store, threadpool_limits(1):
            cached_records = [store.get(key) for key in keys]
            computed_records = pool.map(
                _compute_lesion_records,
                [c for c, s in zip(cases, cached_records, strict=True) if s is None],
            )
            for completed, (case, key, records) in enumerate(
                zip(cases, keys, cached_records, strict=True)
            ):
                progress(completed, len(cases))
                if records is None:
                    store.put(key, records := next(computed_records))
                lesions += _deserialize_lesions(case, records)
    finally:
        pool.shutdown(cancel_futures=True)
    progress(len(cases), len(cases))
    return lesions


@cache
def _get_upper_triangle_indices(size: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(size, 1)


def _compute_case_key(case: PanelCase) -> str:
    layout = [(source.round, len(source.marks)) for source in case.comparable_responses]
    outlines = (mark.outline for source in case.comparable_responses for mark in source.marks)
    return compute_cache_key("lesions", case.scale, layout, *outlines)


def _compute_lesion_records(case: PanelCase) -> list[dict[str, Any]]:
    readings = [[mark.outline for mark in source.marks] for source in case.comparable_responses]
    outlines = [outline for reading in readings for outline in reading]
    if not outlines:
        return []
    intersections = compute_intersection_areas(outlines)
    starts = [0, *accumulate(map(len, readings))]
    records = []
    for match in match_lesions(readings, intersections):
        indices = [starts[source] + index for source, index in match.items()]
        lesion_outlines, lesion_intersections = (
            [outlines[index] for index in indices],
            intersections[np.ix_(indices, indices)],
        )
        first_round_outlines = lesion_outlines[
            : sum(case.comparable_responses[source].round == 1 for source in match)
        ]
        metrics = np.array(
            [
                compute_dice_matrix(lesion_intersections),
                *compute_distance_matrices(lesion_outlines, case.scale),
            ]
        )
        rows, columns = _get_upper_triangle_indices(len(lesion_outlines))
        records.append(
            {
                "members": list(match.items()),
                "areas": (lesion_intersections.diagonal() * np.prod(case.scale)).tolist(),
                "metrics": metrics[:, rows, columns].tolist(),
                "consensus": _compute_consensus_dice(first_round_outlines).tolist(),
            }
        )
    return records


def _compute_consensus_dice(outlines: Sequence[Outline]) -> FloatArray:
    return Votes(outlines).compute_leave_one_out_dice() if outlines else np.zeros(0)


def _deserialize_lesions(case: PanelCase, records: list[dict[str, Any]]) -> Iterator[MatchedLesion]:
    for number, record in enumerate(records, 1):
        members = []
        for (source, index), area in zip(record["members"], record["areas"], strict=True):
            response = case.comparable_responses[source]
            members.append(Member(response.reader, response.round, response.marks[index], area))
        metrics = np.zeros((4, len(members), len(members)))
        rows, columns = _get_upper_triangle_indices(len(members))
        metrics[:, rows, columns] = metrics[:, columns, rows] = record["metrics"]
        np.fill_diagonal(metrics[0], 1)
        yield MatchedLesion(case, number, members, metrics, np.array(record["consensus"]))
