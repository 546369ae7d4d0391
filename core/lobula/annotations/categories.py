"""The BI-RADS assessment categories: their names, probability ranges and usual management."""

from collections.abc import Mapping
from typing import NamedTuple


class Category(NamedTuple):
    name: str
    recommendation: str  # the usual term of the descriptor "recommendation"
    range_text: str = ""
    # The results of `get_category_for_probability` that agree with it; None if all do.
    compatible: tuple[str, ...] | None = None


CATEGORY_DEFINITIONS: Mapping[str, Category] = {
    "0": Category("incomplete", "additional imaging"),
    "1": Category("negative", "routine screening", compatible=("3",)),
    "2": Category("benign", "routine screening", compatible=("3",)),
    "3": Category("probably benign", "short-interval follow-up", "up to 2%", ("3",)),
    "4": Category("suspicious", "biopsy", "2–95%", ("4A", "4B", "4C")),
    "4A": Category("low suspicion for malignancy", "biopsy", "2–10%", ("4A",)),
    "4B": Category("moderate suspicion for malignancy", "biopsy", "10–50%", ("4B",)),
    "4C": Category("high suspicion for malignancy", "biopsy", "50–95%", ("4C",)),
    "5": Category("highly suggestive of malignancy", "biopsy", "95% or more", ("5",)),
    "6": Category("known biopsy-proven malignancy", "clinical management"),
}


def get_category_for_probability(probability: float) -> str:
    """Return the category whose range contains a reader's `probability` (0 to 1)."""
    if probability >= 0.95:
        return "5"
    upper_limits = {"3": 0.02, "4A": 0.1, "4B": 0.5}
    return next((key for key, limit in upper_limits.items() if probability <= limit), "4C")


def find_implied_category(category: str | None, probability: float | None) -> str | None:
    """Return the category that the reader's `probability` implies, if `category` contradicts it."""
    definition = CATEGORY_DEFINITIONS.get(category or "")
    if definition is None or definition.compatible is None or probability is None:
        return None
    implied_category = get_category_for_probability(probability)
    return None if implied_category in definition.compatible else implied_category
