"""Prints each interval's coverage, and the type I error of the ORH test, as Markdown tables.

Run it as `python -m tests.benchmarks.interval_coverage [RUN_COUNT]`.
"""

import sys

from tests.statistics import simulations

PATIENT_COUNTS = (10, 30, 100)
MRMC_SIZES = ((3, 50), (5, 100), (10, 200))  # readers and cases


def print_coverage(run_count):
    print("| Interval |", *(f"{count} patients |" for count in PATIENT_COUNTS))
    print("|---" * (len(PATIENT_COUNTS) + 1) + "|")
    for scenario in simulations.SCENARIOS:
        results = [simulations.measure_coverage(scenario, n, run_count) for n in PATIENT_COUNTS]
        for name in results[-1]:
            cells = (
                f"{coverage:.1%}"
                + (f" ({1 - defined_fraction:.0%} none)" if defined_fraction < 0.995 else "")
                for coverage, defined_fraction in (result[name] for result in results)
            )
            print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


def print_type_i_errors(run_count):
    print(
        "| Structure |", *(f"{readers} readers, {cases} cases |" for readers, cases in MRMC_SIZES)
    )
    print("|---" * (len(MRMC_SIZES) + 1) + "|")
    for name in simulations.ROE_METZ_STRUCTURES:
        rates = (simulations.measure_rejection_rate(name, *size, run_count) for size in MRMC_SIZES)
        print(f"| {name} |", *(f"{rate:.1%} |" for rate in rates), flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print_coverage(count)
    print_type_i_errors(count)
