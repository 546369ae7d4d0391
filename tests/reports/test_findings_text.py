from dataclasses import replace

import pytest

from lobula.annotations.readings import Findings
from lobula.reports.findings_text import format_findings
from tests.export.factories import FINDINGS


def test_findings_text_includes_every_rating_and_the_size():
    assert format_findings(FINDINGS, "12.0 × 6.0 mm") == (
        "Right breast, 2 o'clock, 3.5 cm from the nipple: irregular, hypoechoic mass with "
        "non-parallel orientation, angular and spiculated margin, and posterior shadowing, "
        "measuring 12.0 × 6.0 mm. BI-RADS category 4C, high suspicion for malignancy."
    )


@pytest.mark.parametrize(
    ("findings", "sentence"),
    [
        (Findings(), "Mass."),
        (Findings(shape="oval", posterior="none"), "Oval mass with no posterior features."),
        (Findings(clock=0.5, side="left"), "Left breast, 12:30 position: mass."),
        (Findings(margins=("not circumscribed",)), "Mass with non-circumscribed margin."),
        (replace(Findings(shape="oval"), kind="lymph node"), "Lymph node."),
    ],
)
def test_findings_text_omits_unset_ratings(findings, sentence):
    assert format_findings(findings) == sentence
