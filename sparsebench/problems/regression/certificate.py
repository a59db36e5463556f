"""The rule that says whether an iterate is within a tolerance. Every caller uses this one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.penalties import Penalty, Selection

_INFLATED = 1e3


class Certificate(NamedTuple):
    """The gap is judged against the objective.

    That is not enough, since one huge coefficient inflates the objective, and the solution at a
    larger λ then has a small gap. So the violation, ‖Aᵀr‖∞/λ - 1 for the Lasso, must be small too.
    """

    objective: float
    gap: float
    violation: float

    @property
    def error(self) -> float:
        """The least tolerance that the iterate meets."""
        relative_gap = self.gap / self.objective if self.objective else 0.0
        return max(relative_gap, self.violation * self.violation)


UNKNOWN = Certificate(1.0, math.inf, math.inf)


def is_inflated(objective: float, loss: float) -> bool:
    """Whether the penalty so outweighs the loss that the objective can hide a poor fit."""
    return objective > _INFLATED * loss


def certify(
    fit: Fit, penalty: Penalty, lam: float, support: Selection, x: Array, c: Array, pressures: Array
) -> Certificate:
    """For λ > 0 or a ridge term. Without a ridge, the unpenalised columns must be fitted exactly.

    x and c = Aᵀr are given over `support`, and `pressures` over all groups. The gap is the sum of
    the loss's and the penalty's shares, so it keeps more digits than a difference of objectives.
    """
    value = lam * penalty.weighted_norm(x, support)
    if penalty.l2:
        gap, violation = _with_ridge(fit, penalty, lam, support, x, c, pressures, value)
        objective = fit.value + value + penalty.ridge(x)
    else:
        # The dual point is r, shrunk until no pressure exceeds λ.
        top, free = max(float(pressures[pressures.argmax()]), lam), penalty.unpenalised_slots
        alignment = float(np.vdot(x[free:], c[free:]) if free else np.vdot(x, c))
        gap = fit.gap(lam / top) + value - lam / top * alignment
        objective, violation = fit.value + value, top / lam - 1
    if lam and is_inflated(objective, fit.value):
        hidden = _excess_size(penalty, lam, support, x, c, fit.value or objective)
        violation = max(violation, hidden)
    return Certificate(objective, max(gap, 0.0), violation)


def certify_many(
    losses: Array, loss_gaps: Callable[[Array], Array], penalty: Penalty, stops: Array,
    support: Selection, X: Array, C: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """`certify` for each row of X at once, with ℓ₁ on every column. Returns the pressures too.

    `stops` has each row's λ and l2, and `loss_gaps` is `Fit.gap` of each. C holds Aᵀr over all the
    columns, and is overwritten. A ridge term is taken as more rows of data.
    """
    lams, l2s = stops[:, 0], stops[:, 1]
    ridges = 0.5 * l2s * np.einsum("ij,ij->i", X, X)
    C[:, support.columns] = inside = C[:, support.columns] - l2s[:, None] * X
    pressures = penalty.pressures(C, penalty.everything)
    shrinks = lams / np.maximum(pressures.max(axis=1), lams)
    values = lams * (np.abs(X) * penalty.weights_of(support)).sum(axis=1)
    alignments = np.einsum("ij,ij->i", X, inside)
    gaps = loss_gaps(shrinks) + ridges * (1 - shrinks) ** 2 + values - shrinks * alignments
    objectives, violations = losses + ridges + values, 1 / shrinks - 1
    for i in np.flatnonzero(objectives > _INFLATED * losses):
        c, loss = inside[i] + penalty.l2 * X[i], losses[i] or objectives[i]
        violations[i] = max(violations[i], _excess_size(penalty, lams[i], support, X[i], c, loss))
    return np.column_stack((objectives, np.maximum(gaps, 0.0), violations)), pressures


def errors_of(certificates: Array) -> Array:
    """`Certificate.error` of each row."""
    objectives, gaps, violations = certificates.T
    return np.maximum(gaps / np.where(objectives > 0, objectives, np.inf), violations**2)


def _with_ridge(
    fit: Fit, penalty: Penalty, lam: float, support: Selection, x: Array, c: Array,
    pressures: Array, value: float,
) -> tuple[float, float]:  # fmt: skip
    """The gap and the violation. r itself is a dual point, at a price for each excess pressure."""
    l2, ridge, free = penalty.l2, penalty.ridge(x), penalty.unpenalised_slots
    excess = np.maximum(pressures - lam, 0.0) * penalty.weights_of(penalty.everything)
    loose = np.maximum(c[:free], 0.0) if penalty.positive else c[:free]
    price = float(excess @ excess + np.vdot(loose, loose)) / (2 * l2)
    gap = value + ridge - float(np.vdot(x, c)) + price
    if not lam:
        return gap, 0.0
    balanced = pressures.copy()
    ridge_pressures = penalty.pressures(l2 * x, support)
    balanced[support.groups] *= lam / (lam + ridge_pressures)
    violation = max(float(balanced.max()) / lam - 1, 0.0)
    if not free:  # a tiny ridge term is better taken as more rows of a Lasso
        balanced[support.groups] = penalty.pressures(c - l2 * x, support)
        shrink = lam / max(float(balanced.max()), lam)
        alignment = float(np.vdot(x, c)) - 2 * ridge
        gap = min(gap, fit.gap(shrink) + ridge * (1 - shrink) ** 2 + value - shrink * alignment)
    return gap, violation


def _excess_size(
    penalty: Penalty, lam: float, support: Selection, x: Array, c: Array, loss: float
) -> float:
    """An inflated objective also hides coefficients that are too large: their pressure is short of λ.

    One that is as good as zero is excused by what it adds to the gap, next to the loss.
    """
    sizes = penalty.norms(x, support)
    levels = lam * penalty.weights_of(support) + penalty.l2 * sizes
    levels = np.where(levels > 0, levels, np.inf)
    shortfalls = penalty.norms(penalty.imbalances(lam, x, c, support), support) / levels
    shares = (lam * penalty.weights_of(support) + penalty.l2 * sizes) * sizes * shortfalls / loss
    return float(np.minimum(shortfalls, np.sqrt(shares)).max(initial=0.0))
