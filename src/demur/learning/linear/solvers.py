"""Penalised logistic regressions that scikit-learn lacks: with an offset, and over bags."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from demur.models.linear.model import sigmoid

# Gives the logits for some coefficients, and a function from their gradient to the coefficients'.
Forward = Callable[[np.ndarray], tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]]


def _solve(
    forward: Forward, labels: np.ndarray, weights: np.ndarray | float, penalties: np.ndarray
) -> np.ndarray:
    # Stepping in units that even out the penalties takes L-BFGS far fewer iterations.
    unit = 1 / np.sqrt(penalties + 0.1 * np.sum(weights * np.ones(len(labels))))

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = steps * unit
        logits, backward = forward(coefficients)
        loss = np.sum(weights * log_loss(logits, labels)) + penalties @ coefficients**2 / 2
        return loss, unit * (
            backward(weights * (sigmoid(logits) - labels)) + penalties * coefficients
        )

    options = {"maxiter": 1000, "ftol": 1e-11}
    return minimize(objective, 0 * unit, jac=True, method="L-BFGS-B", options=options).x * unit  # type: ignore[no-any-return]


def log_loss(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, logits) - labels * logits  # type: ignore[no-any-return]


def logistic(
    design: np.ndarray,
    labels: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray | float = 1.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The coefficients that best correct `offset`, each shrunk by its own penalty."""
    return _solve(lambda w: (offset + design @ w, lambda g: g @ design), labels, weights, penalties)


def soft_maximum(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The log-sum-exp of each bag; `sizes` says how many scores in a row make up each."""
    return np.logaddexp.reduceat(scores, np.cumsum(sizes) - sizes)


def bagged_logistic(
    design: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray | float = 1.0,
    offset: np.ndarray | float = 0.0,
    sharpness: float = 1.0,
) -> np.ndarray:
    """Multiple-instance learning: a bag of rows has one label, which its soft maximum predicts.

    The greater the `sharpness`, the nearer that is to the plain maximum.
    """

    def forward(coefficients: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        scores = sharpness * (offset + design @ coefficients)
        logits = soft_maximum(scores, sizes)
        shares = np.exp(scores - np.repeat(logits, sizes))
        return logits / sharpness, lambda gradient: (np.repeat(gradient, sizes) * shares) @ design

    return _solve(forward, labels, weights, penalties)


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column that never varies gets the scale zero."""
    known = np.ma.masked_invalid(values)
    spread = known.std(axis=0).filled(0)
    return known.mean(axis=0).filled(0), (spread > 1e-6) / np.maximum(spread, 1e-6)


def unscaled(solved: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Coefficients and intercept for standardised columns, restated for the raw ones."""
    coefficients = solved[: len(scale)] * scale
    return np.r_[coefficients, solved[len(scale)] - centre @ coefficients]  # type: ignore[no-any-return]
