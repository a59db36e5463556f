"""Penalised regression: a design, a loss and a penalty, and the scoring of its iterates.

    P(x, b) = L(Ax + b) + λ Σ f_g ‖x_g‖ + (l2/2) ‖x‖²

An iterate is x alone, in the data's units; the problem finds the best intercept b for it.
"""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, Matrix
from sparsebench.core.errors import BadIterate, Unsolvable
from sparsebench.core.imports import resolve
from sparsebench.core.optimum import Optimum
from sparsebench.core.problem import Problem, Scores
from sparsebench.core.solver import last
from sparsebench.problems.regression.certificate import Certificate, certify, is_inflated
from sparsebench.problems.regression.design import EVERY, Design, Index, by_row
from sparsebench.problems.regression.equations import Equations
from sparsebench.problems.regression.held_out import HeldOut
from sparsebench.problems.regression.losses import Fit, LogisticFit, Loss, Squared
from sparsebench.problems.regression.penalties import L1, Penalty, Selection, by_columns
from sparsebench.problems.regression.refit import Refit
from sparsebench.problems.regression.rounding import SUSPECT, Rounding, length_of

GRID_POINTS = 100  # of a default path
_GRID_DEPTH, _WIDE_GRID_DEPTH = 1e-3, 1e-2
_REFERENCE_SOLVER = "sparsebench.problems.regression.default:working_set"
_REFERENCE_TOL = 1e-14
_USEFUL_GAP, _SAFETY = 1e-9, 10  # of the objective, and in units of its rounding
_ORDINARY_ROUNDING = 1e-13  # a certificate this good needs no second look
_NEARLY_ORTHOGONAL = 1e-4  # a cosine that is small enough to mislead
_TRAJECTORY_COLUMNS = 200
_WORTH_BATCHING = 4_000_000  # entries of A; beyond the caches, a pass costs the same for many


def scores_of(certificate: Certificate, x: Array) -> Scores:
    return {**certificate._asdict(), "nonzeros": int(np.count_nonzero(x))}


def certificate_in(scores: Scores) -> Certificate:
    return Certificate(scores["objective"], scores["gap"], scores["violation"])


class Regression(Problem):
    """Users' solvers read `A`, `y`, `lam`, and the attributes named after the options.

    Our own work on `design`, `loss` and `penalty`, with x scaled as the design's columns are.
    """

    held_out: HeldOut | None = None

    def __init__(
        self, design: Design, loss: Loss, penalty: Penalty, lam: float, tol: float,
        x0: Array | None = None,
    ) -> None:  # fmt: skip
        self.design, self.loss, self.penalty = design, loss, penalty
        self.A, self.y, self.lam, self.tol, self.x0 = design.A, loss.y, lam, tol, x0
        self.intercept, self.standardize = design.centred, design.standardized
        self.weights, self.penalty_weights = design.weights, penalty.weights
        self.l2, self.positive, self.groups = penalty.l2, penalty.positive, penalty.labels
        self.size = design.p * (loss.y.size // design.n)
        self.keeps_iterates = self.size <= _TRAJECTORY_COLUMNS
        large = not design.sparse and design.A.size >= _WORTH_BATCHING
        self.scores_in_batches = large and loss.y.ndim == 1 and not penalty.unpenalised_slots

    @property
    def shape(self) -> tuple[int, ...]:
        return self.design.p, *self.y.shape[1:]

    def features(self) -> set[str]:
        present = {
            "intercept": self.intercept,
            "weights": self.weights is not None,
            "penalty_weights": self.penalty.has_own_weights,
            "l2": self.l2 > 0,
            "positive": self.positive,
            "standardize": self.standardize,
            "x0": self.x0 is not None,
            "groups": self.groups is not None,
            "tasks": self.y.ndim > 1,
        }
        return {name for name, is_present in present.items() if is_present}

    def inputs(self) -> dict[str, Any]:
        names = self.features() - {"tasks"} | (
            {"penalty_weights"} if self.groups is not None else set()
        )
        options = {name: getattr(self, name) for name in sorted(names)}
        return {"A": self.A, "y": self.y, "lam": self.lam, **options}

    @property
    def grid_depth(self) -> float:
        """A default path's last λ over its first."""
        return _WIDE_GRID_DEPTH if self.design.n < self.design.p else _GRID_DEPTH

    @property
    def is_unpenalised(self) -> bool:
        return self.lam == 0 and self.l2 == 0

    @property
    def is_least_squares(self) -> bool:
        return self.is_unpenalised and isinstance(self.loss, Squared) and not self.positive

    @property
    def projects_out_unpenalised(self) -> bool:
        """Whether `fit_at` does, so that only their span matters to a step."""
        return bool(self.penalty.unpenalised_slots and self.lam and self.refit.is_projection)

    @functools.cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.design, self.loss, self.penalty)

    @functools.cached_property
    def equations(self) -> Equations:
        assert isinstance(self.loss, Squared)
        return Equations(self.design, self.loss)

    @functools.cached_property
    def refit(self) -> Refit:
        """Over the unpenalised groups, which are the first slots of every support."""
        columns = self.penalty.select(self.penalty.unpenalised).columns
        return Refit(self.design, self.loss, self.penalty, columns)

    @functools.cached_property
    def refit_of_all(self) -> Refit:
        return Refit(self.design, self.loss, self.penalty, np.arange(self.design.p))

    def set_penalty(self, lam: float, l2: float) -> None:
        """This changes the `penalty` object too."""
        self.lam = float(lam)
        self.l2 = self.penalty.l2 = float(l2)

    def without_groups(self) -> "Regression":
        penalty = by_columns(self.shape, None, self.l2, self.positive)
        return Regression(self.design, self.loss, penalty, self.lam, self.tol, self.x0)

    def scaled(self, x: Array, columns: Index = EVERY) -> Array:
        factors = self.design.factors
        return x if factors is None else by_row(1 / factors[columns], x)

    def in_data_units(self, x: Array, columns: Index = EVERY) -> Array:
        factors = self.design.factors
        return x if factors is None else by_row(factors[columns], x)

    def start(self) -> Array:
        """Scaled, and within the constraint."""
        if self.x0 is None:
            return np.zeros(self.shape)
        x = self.scaled(np.maximum(self.x0, 0.0) if self.positive else self.x0)
        return by_row(self.design.moments.norms > 0, x)

    def fit_at(self, support: Selection, x: Array) -> Fit:
        """x is scaled, and given over the support. Its unpenalised part is refitted, in place."""
        if not len(x):
            return self.loss.fit_at_zero()
        columns, free = support.columns, self.penalty.unpenalised_slots
        if not free or self.is_unpenalised or not self.refit.is_affordable:
            return self.loss.fit(self.design.times(columns, x))
        x[:free], fit = self.refit(x[:free], self.design.times(columns[free:], x[free:]))
        return fit

    def lam_max(self) -> float:
        """The least λ at which every penalised coefficient is zero."""
        posed, penalty = copy.copy(self), self.penalty
        posed.lam = 1.0
        if penalty.unpenalised_slots and not self.refit.is_affordable:
            fit = self._fit_of_unpenalised()
        else:
            free = penalty.select(penalty.unpenalised)
            fit = posed.fit_at(free, np.zeros((len(free.columns), *self.shape[1:])))
        c = self.design.correlate(fit.r, penalty.everything.columns)
        return float(penalty.pressures(c, penalty.everything).max())

    def _fit_of_unpenalised(self) -> Fit:
        """Where they are too many for QR, they are a regression of their own."""
        design, columns = self.design, self.refit.columns
        part = Design(self.A[:, columns], design.weights, design.centred, design.standardized)
        penalty = by_columns((len(columns), *self.shape[1:]), None, self.l2, self.positive)
        alone = Regression(part, self.loss, penalty, 0.0, self.tol)
        x = last(resolve(_REFERENCE_SOLVER)(alone))
        return self.loss.fit(part.times(EVERY, alone.scaled(x)))

    def certify(
        self, fit: Fit, support: Selection, x: Array, c: Array, pressures: Array
    ) -> Certificate:
        """Of the x and the fit that `fit_at` left. c need be right only over the support."""
        if self.is_unpenalised:
            if isinstance(fit, LogisticFit):
                fit.loss.require_overlap(fit.z + fit.intercept)
            cosine = self._cosine(fit, self._spread(support, x), c, EVERY)
            return Certificate(fit.value, fit.value * cosine, cosine)
        inside = c[support.columns]
        certificate = certify(fit, self.penalty, self.lam, support, x, inside, pressures)
        if self.penalty.unpenalised_slots and not self.l2 and not self.refit.is_affordable:
            cosine = self._cosine(fit, self._spread(support, x), c, self.refit.columns)
            return certificate._replace(gap=certificate.gap + fit.value * cosine)
        return certificate

    def _spread(self, support: Selection, x: Array) -> Array:
        whole = np.zeros(self.shape)
        whole[support.columns] = x
        return whole

    def _cosine(self, fit: Fit, x: Array, c: Array, columns: Index) -> float:
        """No gap can close on unpenalised columns. Their largest cosine with r stands in for it."""
        length = length_of(self.loss.unweighted(fit.r))
        if length <= self.rounding.of_fit(x):
            return 0.0
        c, norms = c[columns], self.design.moments.norms[columns]
        slopes = np.where(x[columns] > 0, np.abs(c), c) if self.positive else np.abs(c)
        slope = float(by_row(1 / np.where(norms > 0, norms, np.inf), slopes).max())
        return max(slope - self.rounding.of_residual(x), 0.0) / length

    def _fit_of(self, x: Array) -> Fit:
        scaled = self.scaled(x)
        columns = self.penalty.support(scaled).columns
        return self.loss.fit(self.design.times(columns, scaled[columns]))

    def score(self, x: Array) -> Scores:
        return self.score_fit(x, self._fit_of(x), None)

    def score_many(self, iterates: Sequence[Array]) -> list[Scores]:
        if not self.scores_in_batches:
            return super().score_many(iterates)
        # A lone iterate is paired, because BLAS would round it differently by itself, and how
        # iterates fall into batches depends on the clock.
        X = np.array([*iterates, *iterates] if len(iterates) == 1 else iterates).T
        fits = [self.loss.fit(z) for z in self.design.times(EVERY, self.scaled(X)).T.copy()]
        C = self.design.correlate(np.array([fit.r for fit in fits]).T)
        return list(map(self.score_fit, iterates, fits, C.T.copy()))

    def score_fit(self, x: Array, fit: Fit, c: Array | None) -> Scores:
        """`score`, given the fit at x, and its correlations if they are known."""
        if not math.isfinite(fit.value):
            return scores_of(Certificate(math.inf, math.inf, math.inf), x)
        scaled, penalty = self.scaled(x), self.penalty
        support = penalty.support(scaled)
        inside = scaled[support.columns]
        objective = fit.value + self.lam * penalty.weighted_norm(inside, support)
        objective += penalty.ridge(inside)
        if self.positive and x.min() < 0:
            raise BadIterate("with `positive`, an iterate must have no negative entry")
        if penalty.unpenalised_slots:  # the dual point comes from their best fit
            fit = self.fit_at(support, inside)
            scaled = self._spread(support, inside)
        c = self.design.correlate(fit.r) if c is None else c
        pressures = penalty.pressures(c[penalty.everything.columns], penalty.everything)
        found = self.certify(fit, support, inside, c, pressures)
        if self.is_unpenalised:
            found = self._checked_by_refit(found, scaled, fit)
        elif found.error > max(self.tol, _ORDINARY_ROUNDING):
            found = self.rounding.improved(self.lam, scaled, fit, c, found)
            if found.error > self.tol and found.objective - fit.value < 0.5 * self.tol * fit.value:
                found = self._with_negligible_penalty(found, self.in_data_units(scaled))
        if penalty.unpenalised_slots:
            gain = max(objective - found.objective - self._noise(scaled, fit), 0.0)
            found = Certificate(objective, found.gap + gain, found.violation)
        return scores_of(found, x)

    def _with_negligible_penalty(self, found: Certificate, x: Array) -> Certificate:
        """A penalty below the rounding of Aᵀr closes no gap, but can be added to the gap without it."""
        bare = Regression(
            self.design, self.loss, by_columns(self.shape, None, 0.0, self.positive), 0.0, self.tol
        )
        if not x.any():
            return found
        try:
            loss, gap, violation = certificate_in(bare.score(x))
        except Unsolvable:
            return found
        other = Certificate(found.objective, gap + max(found.objective - loss, 0.0), violation)
        return min(found, other, key=lambda certificate: certificate.error)

    def _checked_by_refit(self, found: Certificate, x: Array, fit: Fit) -> Certificate:
        """Nearly dependent columns can all be at right angles to r while a combination of them is
        not. So the gap is at least what a refit would gain."""
        noise = self.rounding.of_fit(x)
        if found.violation >= _NEARLY_ORTHOGONAL or math.sqrt(2 * fit.value) <= noise:
            return found
        if self.is_least_squares and self.equations.dense is not None:
            removable = self.equations.removable(x)
            gain = 0.5 * max(removable - noise, 0.0) ** 2
            return found._replace(
                gap=gain if removable <= SUSPECT * noise else max(found.gap, gain)
            )
        if not self.is_least_squares and self.refit_of_all.is_affordable:
            best = self.refit_of_all(x, np.zeros(self.y.shape))[1]
            return found._replace(gap=max(found.gap, fit.value - best.value - self._noise(x, fit)))
        return found

    def _noise(self, x: Array, fit: Fit) -> float:
        """The rounding of the loss."""
        rounding = self.rounding
        return math.sqrt(2 * fit.value) * rounding.of_residual(x) + rounding.of_fit(x) ** 2

    def solved(self, scores: Scores) -> bool:
        return certificate_in(scores).error <= self.tol

    def metrics(self, x: Array) -> Scores:
        if self.held_out is None:
            return {}
        used = np.flatnonzero(x.reshape(len(x), -1).any(axis=1))
        intercept = self.intercept_at(x[used], None, used)
        loss, wrong = self.held_out.errors(used, x[None, used], np.array([intercept]))
        if wrong is None:
            return {"test_error": float(loss[0])}
        return {"test_error": float(wrong[0]), "test_loss": float(loss[0])}

    def intercept_at(self, x: Array, fit: Fit | None = None, columns: Index = EVERY) -> Any:
        """In the data's units, as x is, which is given over `columns`. Each task has its own."""
        if not self.intercept:
            return np.zeros(self.shape[1:]) if x.ndim > 1 else 0.0
        design = self.design
        if isinstance(self.loss, Squared):
            found = self.loss.level - design.moments.means[columns] @ x
        else:
            fit = fit or self.loss.fit(design.times(columns, self.scaled(x, columns)))
            found = fit.intercept - (0.0 if design.shifts is None else design.shifts[columns] @ x)
        return found if x.ndim > 1 else float(found)

    def optimum(self) -> Optimum | None:
        exacting = copy.copy(self)
        exacting.tol = _REFERENCE_TOL
        x = last(resolve(_REFERENCE_SOLVER)(exacting))
        fit = self._fit_of(x)
        value, gap, _ = certificate_in(exacting.score_fit(x, fit, None))
        noise = self._noise(self.scaled(x), fit)
        if not gap <= _USEFUL_GAP * value + _SAFETY * noise:
            return Optimum.lowest_seen(value, 0.0)  # then a bound would flatten every curve
        guard = "violation" if is_inflated(value, fit.value) else ""
        return Optimum.certified(value, gap, noise, guard=guard)

    def describe(self, x: Array) -> Scores:
        shows_intercept = self.intercept and x.ndim == 1
        return {
            "lambda": self.lam,
            **({"fitted_intercept": self.intercept_at(x)} if shows_intercept else {}),
        }


def plain_lasso(A: Matrix, y: Array, lam: float, tol: float) -> Regression:
    return Regression(Design(A), Squared(y), L1(A.shape[1]), lam, tol)
