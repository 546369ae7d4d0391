"""Cross-validated logistic discrimination, with all folds fitted at once.

Selecting features by leave-one-out within leave-one-out takes millions of tiny fits, which
scikit-learn would need hours for. Newton's method from the fit to all cases needs a step or two.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.folds import Folds

# Enough to keep separable classes finite, on standardised features; scikit-learn's C is 1 / RIDGE.
RIDGE = 0.01

_MAX_STEPS = 100
_MAX_STEP_SIZE = 3.0
_TOLERANCE = 1e-6
# Newton steps shrink fast, so a score this many step sizes from zero will not change sign.
_SIGN_MARGIN = 4.0


def compute_held_out_logits(
    features: FloatArray, y_true: NDArray[np.bool_], folds: Folds, signs_only: bool = False
) -> FloatArray:
    """Return each case's logit from a fit without its fold; `signs_only` converges only signs."""
    std = features.std(axis=0)
    scaled = (features - features.mean(axis=0)) / np.where(std > 0, std, 1)
    problem = _LogisticProblem(np.column_stack([scaled, np.ones(len(scaled))]), y_true)
    start = problem.fit_all_cases()

    in_training = np.arange(folds.max() + 1)[:, None] != folds
    steps = problem.compute_newton_steps(start, in_training)
    coefficients = start + steps
    for _ in range(_MAX_STEPS):
        logits = np.vecdot(coefficients[folds], problem.design)
        error_bound = (np.abs(steps[folds]) * np.abs(problem.design)).sum(axis=1)
        is_unconverged = error_bound > _TOLERANCE
        if signs_only:
            is_unconverged &= _SIGN_MARGIN * error_bound > np.abs(logits)
        active = np.unique(folds[is_unconverged])
        if len(active) == 0:
            break
        steps[active] = problem.compute_newton_steps(coefficients[active], in_training[active])
        coefficients[active] += steps[active]
    return logits


class _LogisticProblem:
    """`design` has a last column of ones, for the intercept."""

    def __init__(self, design: FloatArray, y_true: NDArray[np.bool_]) -> None:
        self.design, self.y_true = design, y_true
        self.products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        self.ridge = np.append(np.full(design.shape[1] - 1, RIDGE), 1e-9)
        self.ridge_matrix = np.diag(self.ridge)

    def fit_all_cases(self) -> FloatArray:
        coefficients = np.zeros((1, len(self.ridge)))
        all_cases = np.ones((1, len(self.design)), bool)
        for _ in range(_MAX_STEPS):
            step = self.compute_newton_steps(coefficients, all_cases)
            coefficients += step
            # This only initialises the folds, so a loose tolerance is enough.
            if np.abs(step).max() < 0.01:
                break
        return coefficients

    def compute_newton_steps(
        self, coefficients: FloatArray, in_training: NDArray[np.bool_]
    ) -> FloatArray:
        """Return a step per row of `in_training`; `coefficients` has as many rows, or one."""
        fitted = expit(coefficients @ self.design.T)
        gradients = (in_training * (self.y_true - fitted)) @ self.design - self.ridge * coefficients
        curvatures = (in_training * (fitted * (1 - fitted))) @ self.products
        hessians = curvatures.reshape(-1, *self.ridge_matrix.shape) + self.ridge_matrix
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        return steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _MAX_STEP_SIZE, 1)
