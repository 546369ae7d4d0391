"""A panel's matched lesions and scores, arranged as arrays for the statistics."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobula.agreement.lesions import MatchedLesion, Member, PairKind
from lobula.agreement.panel import Panel, PanelCase
from lobula.agreement.scoring import NOT_RUN, Score, Scores
from lobula.geometry.regions import convert_dice_to_jaccard
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import Bootstrap

Indices = NDArray[np.intp]
ValueGetter = Callable[[MatchedLesion, Member, Score], float | None]

DISTANCES = ("hausdorff", "hd95", "mean_distance")
NO_IDENTITY = "Readers have no identity from one case to the next."
_DISPUTED_LESION_COUNT = 6
_UNSCORED = Score(declined=NOT_RUN)


class OutlinePairs(NamedTuple):
    """All pairs of outlines of one `PairKind`."""

    lesions: Indices
    readers: Indices  # (n, 2) reader columns; both are equal unless the kind is "between"
    metrics: dict[str, FloatArray]  # distances are in the unit of each lesion's case


@dataclass(frozen=True, eq=False)
class Comparison:
    """A panel with its lesions. Arrays have a row per lesion and a column per reader."""

    panel: Panel
    lesions: Sequence[MatchedLesion]
    scores: Scores = field(default_factory=dict)
    bootstrap: Bootstrap = field(default_factory=Bootstrap)
    # Values that several tables derive from this comparison, by name.
    derived: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def case_patients(self) -> Indices:
        patient_indices: dict[object, int] = {}
        patients = [
            patient_indices.setdefault(c.patient or c, len(patient_indices))
            for c in self.panel.cases
        ]
        return np.array(patients, np.intp)

    @cached_property
    def case_indices(self) -> Indices:
        """The index in `panel.cases` of each lesion's case."""
        indices = {case: index for index, case in enumerate(self.panel.cases)}
        return np.array([indices[lesion.case] for lesion in self.lesions], np.intp)

    @property
    def patients(self) -> Indices:
        return self.case_patients[self.case_indices]

    @cached_property
    def lesions_by_case(self) -> dict[PanelCase, list[MatchedLesion]]:
        by_case: dict[PanelCase, list[MatchedLesion]] = {case: [] for case in self.panel.cases}
        for lesion in self.lesions:
            by_case[lesion.case].append(lesion)
        return by_case

    @cached_property
    def reader_columns(self) -> dict[PanelCase, dict[str, int]]:
        """Each reader's column, by case. Anonymous readers are numbered per case."""
        cases = self.panel.cases
        if self.panel.same_readers:
            reader_columns = {name: n for n, name in enumerate(self.panel.readers)}
            return dict.fromkeys(cases, reader_columns)
        names = (
            dict.fromkeys(response.reader for response in case.all_responses) for case in cases
        )
        return {
            c: {name: n for n, name in enumerate(case_readers)}
            for c, case_readers in zip(cases, names, strict=True)
        }

    @cached_property
    def reader_count(self) -> int:
        return max(map(len, self.reader_columns.values()), default=0)

    def get_colour_index(self, case: PanelCase, reader: str) -> int:
        """Return the index of `reader`'s colour. Anonymous readers are numbered per case."""
        if self.panel.same_readers:
            return self.panel.get_colour_index(reader)
        return self.reader_columns[case][reader]

    @cached_property
    def disputed_lesions(self) -> list[MatchedLesion]:
        """The few lesions whose readers' outlines have the lowest mean Dice, lowest first."""
        lesions = [lesion for lesion in self.lesions if len(lesion.first_round_members) > 1]
        return sorted(lesions, key=lambda lesion: lesion.pair_dice.mean())[:_DISPUTED_LESION_COUNT]

    def iter_member_scores(self, lesion: MatchedLesion) -> Iterator[tuple[Member, Score]]:
        scores = self.scores.get(lesion) or [_UNSCORED] * len(lesion.members)
        return zip(lesion.members, scores, strict=True)

    def build_matrix(self, get_value: ValueGetter, round: int = 1) -> FloatArray:
        """Return `get_value` of each lesion and reader in `round`, with NaN where missing.

        For the reference round, the reference's value fills every column.
        """
        values = np.full((len(self.lesions), self.reader_count), np.nan)
        for row, lesion in zip(values, self.lesions, strict=True):
            columns = self.reader_columns[lesion.case]
            for member, score in self.iter_member_scores(lesion):
                if member.round == round and (cell := get_value(lesion, member, score)) is not None:
                    row[columns[member.reader] if round else slice(None)] = cell
        return values

    def select_rated_rows(
        self, values: FloatArray, min_readers: int = 2
    ) -> tuple[FloatArray, Indices]:
        """Return the rows with at least `min_readers` values, and those rows' patients.

        Columns without any value are dropped.
        """
        rows = np.isfinite(values).sum(axis=1) >= min_readers
        return values[rows][:, np.isfinite(values[rows]).any(axis=0)], self.patients[rows]

    def get_pairs(self, kind: PairKind) -> OutlinePairs:
        lesions, readers = [np.zeros(0, np.intp)], [np.zeros((0, 2), np.intp)]
        metrics = [np.zeros((4, 0))]
        for lesion_index, lesion in enumerate(self.lesions):
            first, second = lesion.get_pair_indices(kind)
            if len(first):
                columns = np.array(
                    [self.reader_columns[lesion.case][m.reader] for m in lesion.first_round_members]
                )
                lesions.append(np.full(len(first), lesion_index))
                readers.append(columns[np.array([first, second if kind == "between" else first]).T])
                metrics.append(lesion.metrics[:, first, second])
        dice, *distances = np.concatenate(metrics, axis=1)
        metrics_by_name = {"dice": dice, "jaccard": convert_dice_to_jaccard(dice)}
        metrics_by_name.update(zip(DISTANCES, distances, strict=True))
        return OutlinePairs(np.concatenate(lesions), np.concatenate(readers), metrics_by_name)

    @cached_property
    def units(self) -> NDArray[np.str_]:
        return np.array([lesion.case.unit for lesion in self.lesions], str)

    @cached_property
    def first_round_scores(self) -> list[Score]:
        return [
            s for lesion in self.lesions for m, s in self.iter_member_scores(lesion) if m.round == 1
        ]

    @cached_property
    def skip_reason_counts(self) -> Counter[str]:
        """The number of first-round outlines without a probability, by reason."""
        return Counter(score.declined for score in self.first_round_scores if score.declined)

    @property
    def no_model_reason(self) -> str:
        return next((reason for reason, _ in self.skip_reason_counts.most_common(1)), "")
