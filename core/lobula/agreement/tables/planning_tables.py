"""The cases that a study needs for each number of readers, from assumptions or from a pilot."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lobula.agreement.comparison import Comparison
from lobula.agreement.ratings import build_ratings
from lobula.agreement.tables.mrmc_tables import build_aided_comparisons
from lobula.agreement.tables.reliability_tables import SIZE_MEASURES, get_comparison_measures
from lobula.agreement.tables.table import Row, Table
from lobula.statistics import planning
from lobula.statistics.icc import compute_reliability
from lobula.statistics.kappa import compute_pooled_agreement
from lobula.statistics.mrmc import VarianceComponents

READER_COUNTS = (2, 3, 5, 10, 20)
_UNREACHABLE = "too few readers"


@dataclass(frozen=True)
class Plan:
    """The targets of a study: an interval's `margin`, and the `power` for an AUC `difference`."""

    reader_counts: Sequence[int] = READER_COUNTS
    margin: float = 0.1
    difference: float = 0.05
    power: float = 0.8

    def tabulate_kappa(self, kappa: float, prevalences: Sequence[float]) -> Table:
        row = self._build_kappa_row("kappa", "Kappa", kappa, prevalences)
        fractions = ", ".join(f"{value / sum(prevalences):.0%}" for value in prevalences)
        return self._build_table([row], f"The classes have the frequencies {fractions}.")

    def tabulate_icc(self, icc: float) -> Table:
        row = self._build_icc_row("icc", "ICC", icc)
        return self._build_table([row], "Measurements are normal, and readers have no bias.")

    def tabulate_auc(
        self, auc: float, prevalence: float, correlation: float, reader_sd: float
    ) -> Table:
        components = planning.assume_variance_components(auc, prevalence, correlation, reader_sd)
        return self._build_table(
            [self._build_auc_row("auc", "AUC", auc, components, 1)],
            f"{prevalence:.0%} of cases are malignant, a reader’s two AUCs have a correlation of "
            f"{correlation:g}, and the difference has an SD of {reader_sd:g} among readers.",
        )

    def tabulate_pilot(self, comparison: Comparison) -> Table:
        return self._build_table(
            list(self._iter_pilot_rows(comparison)),
            "The expected values and the mix of cases are this study’s. A small pilot’s values are "
            "uncertain, so also plan with less favourable ones.",
        )

    def _iter_pilot_rows(self, comparison: Comparison) -> Iterator[Row]:
        same_readers = comparison.panel.same_readers
        for ratings in build_ratings(comparison):
            if "between" in ratings.pairs and not ratings.ordinal:
                codes = comparison.select_rated_rows(ratings.first_round)[0]
                kappa, _ = compute_pooled_agreement(
                    codes, len(ratings.classes), False, same_readers
                )
                counts = np.bincount(codes[np.isfinite(codes)].astype(int)).tolist()
                if 0 < kappa < 1:
                    title = f"Kappa, {ratings.title.lower()}"
                    yield self._build_kappa_row(f"kappa_{ratings.name}", title, kappa, counts)
        measures = get_comparison_measures(comparison)
        for name in SIZE_MEASURES:
            values, _ = comparison.select_rated_rows(
                comparison.build_matrix(measures[name].get_value)
            )
            if len(values) and 0 < (icc := compute_reliability(values, same_readers)[0]) < 1:
                yield self._build_icc_row(f"icc_{name}", f"ICC, {name}", icc)
        for aided in build_aided_comparisons(comparison):
            if len(aided.readers) > 1 and aided.analysis.difference.interval:
                name, analysis = aided.scale.name, aided.analysis
                pilot = analysis.aucs[0].mean(), analysis.components, len(aided.case_indices)
                yield self._build_auc_row(f"auc_{name}", f"AUC, by {name}", *pilot)

    def _build_kappa_row(
        self, name: str, title: str, kappa: float, prevalences: Sequence[float]
    ) -> Row:
        return self._build_row(
            name,
            title,
            kappa,
            lambda n: planning.plan_kappa_cases(kappa, prevalences, n, self.margin),
        )

    def _build_icc_row(self, name: str, title: str, icc: float) -> Row:
        return self._build_row(
            name, title, icc, lambda n: planning.plan_icc_cases(icc, n, self.margin)
        )

    def _build_auc_row(
        self, name: str, title: str, auc: float, components: VarianceComponents, case_count: int
    ) -> Row:
        def plan_cases(reader_count: int) -> int | None:
            return planning.plan_auc_cases(
                self.difference, reader_count, components, case_count, self.power
            )

        target = f"{self.power:.0%} power for a change of {self.difference:g}"
        return self._build_row(name, title, auc, plan_cases) | {"target": target}

    def _build_row(
        self, name: str, title: str, expected: float, plan_cases: Callable[[int], int | None]
    ) -> Row:
        return {
            "statistic": name,
            "title": title,
            "expected": float(expected),
            "target": f"95% CI of ±{self.margin:g}",
            **{f"cases_{n}_readers": plan_cases(n) or _UNREACHABLE for n in self.reader_counts},
        }

    def _build_table(self, rows: list[Row], assumptions: str) -> Table:
        return Table(
            "planning",
            "Cases needed",
            f"Every reader reads every case, and cases are independent. {assumptions}",
            {"title": "Statistic", "expected": "Expected", "target": "Target"}
            | {f"cases_{count}_readers": f"{count} readers" for count in self.reader_counts},
            rows,
            "No kappa or ICC lies between 0 and 1, and there is no analysis of aided reading.",
        )
