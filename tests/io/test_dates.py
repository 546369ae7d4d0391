"""A column of dates gives the same dates however it is spelled, or names the ambiguity."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobula.io.tables.dates import DateColumn

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT10:30:00Z", "%Y-%m-%d 00:00:00", "%d.%m.%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y 9:05 AM", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%d%b%Y"),
]


@settings(max_examples=200, derandomize=True)
@given(st.dates(date(1990, 1, 1), date(2060, 1, 1)), st.sampled_from(SPELLINGS))
def test_one_unambiguous_date_fixes_the_order_of_its_column(expected, spelling):
    text = expected.strftime(spelling)
    assert DateColumn([text, date(2026, 3, 14).strftime(spelling), ""]).parse_date(text) == expected


@pytest.mark.parametrize(
    "others", [[], ["2026-03-14"], ["14 March 2026"], ["14/03/2026", "03/14/2026"]]
)
def test_ambiguous_date_names_both_readings(others):
    with pytest.raises(ValueError, match="2026-01-02 or 2026-02-01"):
        DateColumn(["01/02/2026", *others]).parse_date("01/02/2026")


@pytest.mark.parametrize(
    "text", ["46095", "2026-02-30", "March 2026", "1/2/3", "a b c", "9" * 5000]
)
def test_other_text_is_not_a_date(text):
    with pytest.raises(ValueError, match="not a date"):
        DateColumn([text]).parse_date(text)
