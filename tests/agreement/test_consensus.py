import numpy as np
import pytest

from lobula.agreement.consensus import Votes, compute_staple
from tests.agreement.shapes import make_box

NESTED_BOXES = [make_box(0, 0, width, 10) for width in (10, 20, 30, 40)]


def test_staple_matches_simpleitk():
    y, x = np.mgrid[:40, :48]
    ovals = [(24, 20, 14, 10), (25, 20, 13, 11), (22, 21, 15, 9), (24, 19, 9, 7), (28, 22, 17, 14)]
    result = compute_staple(
        np.array([((x - i) / a) ** 2 + ((y - j) / b) ** 2 <= 1 for i, j, a, b in ovals])
    )
    assert result.sensitivity == pytest.approx([0.99739, 0.97217, 0.86241, 0.46487, 1], abs=1e-4)
    assert result.specificity == pytest.approx([0.99042, 0.97793, 0.96288, 1, 0.78932], abs=1e-4)
    assert result.mask.sum() == 424


def test_majority_vote_counts_tie_as_lesion():
    votes = Votes(NESTED_BOXES)
    assert votes.trace_outlines(votes.majority)[0].bounds == (0, 0, 30, 10)


def test_leave_one_out_dice_uses_majority_of_other_readers():
    assert Votes(NESTED_BOXES).compute_leave_one_out_dice() == pytest.approx(
        [2 / 4, 4 / 5, 4 / 5, 4 / 6]
    )
    assert Votes(NESTED_BOXES[:2]).compute_leave_one_out_dice() == pytest.approx([2 / 3, 2 / 3])


def test_disagreement_peaks_at_even_split():
    votes = Votes(NESTED_BOXES)
    cells = (
        (np.array([(x, 5) for x in (5, 15, 25, 35, 42)]) - votes.origin) / votes.cell_size
    ).astype(int)
    assert votes.disagreement[cells[:, 1], cells[:, 0]].tolist() == [0, 0.5, 1, 0.5, 0]


@pytest.mark.parametrize("reader_count", [1, 2, 70])
def test_staple_of_identical_outlines_returns_that_outline(reader_count):
    votes = Votes([make_box(3, 4, 203, 104)] * reader_count)
    assert votes.trace_outlines(votes.staple.mask)[0].bounds == (3, 4, 203, 104)
