"""Methods that solve on a working set, for the outer loop in `working_set`."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from sparsebench.core.arrays import Array
from sparsebench.problems.regression.losses import Fit
from sparsebench.problems.regression.penalties import Penalty, Selection
from sparsebench.problems.regression.subsolvers.hessians import Hessian

MOST_SWEEPS = 2000  # in a round
FEWEST_SWEEPS = 8  # that are worth starting


class Request(NamedTuple):
    """Solve at `lam`, until the optimality conditions hold within `goal`.

    `enough` will do once the work has cost `round_cost`, since the set may be wrong anyway. Both
    are pressures.
    """

    lam: float
    goal: float
    enough: float
    round_cost: float


class Subsolver(ABC):
    """It sees the set grow at its end between calls, and is told when slots are dropped."""

    def __init__(self, hessian: Hessian) -> None:
        self.hessian = hessian

    @abstractmethod
    def improve(
        self, members: Selection, x: Array, c: Array, fit: Fit, request: Request
    ) -> Fit | None:
        """Improve x in place. c holds the exact correlations at x, and may be overwritten.

        Returns the fit at the new x, if that was found along the way.
        """

    def keep(self, slots: Array) -> None:
        self.hessian.keep(slots)


class DescentSubsolver(Subsolver):
    """It starts with sweeps of descent, and watches their cost to know when to change method."""

    def __init__(self, hessian: Hessian, penalty: Penalty) -> None:
        super().__init__(hessian)
        self._penalty = penalty
        self._spent = 0.0  # on sweeps that a Gram matrix would have made cheaper
        self._pace = 0.0  # sweeps per tenfold gain, as last seen


def in_correlations(request: Request, penalty: Penalty, members: Selection) -> Request:
    """The request with accuracies that hold for the correlations of every member."""
    if penalty.weights is None or not request.lam:
        return request
    weights = penalty.weights[members.groups[len(penalty.unpenalised) :]]
    least = float(weights.min()) if len(weights) else 1.0
    return request._replace(goal=least * request.goal, enough=least * request.enough)
