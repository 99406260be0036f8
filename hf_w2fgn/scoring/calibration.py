"""Fitting Platt's scaling, so that a score is the chance that an entity is right."""

from collections.abc import Sequence

import numpy as np

from ..core.decoding_options import Calibration, logit

LEAST_SLOPE = 0.05  # the order of the scores is kept


def fit_calibration(outcomes: Sequence[tuple[float, bool]]) -> Calibration:
    """From each prediction's probability and whether it is right, by logistic regression with Newton's method.

    A standard normal prior around no change steadies a small sample.
    """
    inputs = np.array([[logit(probability), 1.0] for probability, _ in outcomes]).reshape(-1, 2)
    targets, start = np.array([right for _, right in outcomes], float), np.array(Calibration())

    def loss(weights: np.ndarray) -> float:
        logits = inputs @ weights
        return float((np.logaddexp(0, logits) - targets * logits).sum() + ((weights - start) ** 2).sum() / 2)

    weights = start
    for _ in range(50):
        scores = (1 + np.tanh(inputs @ weights / 2)) / 2
        gradient = inputs.T @ (scores - targets) + weights - start
        step = np.linalg.solve(inputs.T * (scores * (1 - scores)) @ inputs + np.eye(2), gradient)
        weights = min((weights - step / 2**halvings for halvings in range(16)), key=loss)
        if abs(step).max() < 1e-6:
            break
    return Calibration(round(max(float(weights[0]), LEAST_SLOPE), 4), round(float(weights[1]), 4))
