"""Parsing a table's column of dates, without guessing the order of day and month."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_TIME_OF_DAY = re.compile(r"(?:,?\s+|t)\d{1,2}:\d\d.*$")
_ORDERS = frozenset({"dmy", "mdy", "ymd"})
_MIN_YEAR, _MAX_YEAR = 1900, 2099
_LAST_TWO_DIGIT_YEAR = 2068  # as in POSIX


class DateColumn:
    """A column of dates. One value such as 14/03/2026 fixes the order for 01/02/2026 too."""

    def __init__(self, texts: Iterable[str]) -> None:
        candidates = (_parse_candidates(text) for text in set(texts))
        self._orders = _ORDERS.intersection(*filter(None, candidates))

    def parse_date(self, text: str) -> date:
        """Return the date. Raise ValueError, naming the cause, if it is invalid or ambiguous."""
        candidates = _parse_candidates(text)
        orders = self._orders or _ORDERS  # A column that mixes orders determines none.
        dates = sorted({value for order, value in candidates.items() if order in orders})
        if not dates:
            raise ValueError("which is not a date. Write it as YYYY-MM-DD")
        if len(dates) > 1:
            raise ValueError(f"which may be {' or '.join(map(str, dates))}. Write it as YYYY-MM-DD")
        return dates[0]


def _parse_candidates(text: str) -> dict[str, date]:
    """Return the date that `text` is in a column of each order in which it is valid."""
    text = _TIME_OF_DAY.sub("", text.casefold().strip())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    if len(parts) != 3:
        return {}
    month_index = next((index for index, part in enumerate(parts) if part.isalpha()), None)
    if len(parts[0]) == 4 and parts[0].isdigit():
        fixed_order = "ymd"
    elif month_index is not None:
        fixed_order = "mdy" if month_index == 0 else "dmy"
    else:
        orders = _ORDERS if "-" in text else _ORDERS - {"ymd"}
        return {order: value for order in orders if (value := _build_date(parts, order))}
    value = _build_date(parts, fixed_order)
    return dict.fromkeys(_ORDERS, value) if value else {}


def _build_date(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    named = (n for n, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month))
    with suppress(ValueError, OverflowError):
        full_year = int(year)
        if len(year) == 2:
            full_year += 2000 if full_year + 2000 <= _LAST_TWO_DIGIT_YEAR else 1900
        if _MIN_YEAR <= full_year <= _MAX_YEAR:
            return date(full_year, next(named, None) or int(month), int(day))
    return None
