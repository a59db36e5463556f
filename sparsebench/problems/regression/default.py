"""The default solver: the outer loop, with the evaluator and the subsolver that suit the problem."""

import contextlib
import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, require_finite
from sparsebench.core.errors import LimitError
from sparsebench.core.imports import resolve
from sparsebench.core.problem import Scores
from sparsebench.core.solver import last, stops_itself, supports
from sparsebench.kernels import threads
from sparsebench.kernels.select import peak
from sparsebench.problems.regression import FEATURES
from sparsebench.problems.regression.compiled import gram_pays
from sparsebench.problems.regression.design import by_row
from sparsebench.problems.regression.evaluators import ByGram, ByPasses, Evaluator, own_copy
from sparsebench.problems.regression.losses import Logistic, Squared
from sparsebench.problems.regression.narrow import is_narrow, solve_narrow
from sparsebench.problems.regression.penalties import L1
from sparsebench.problems.regression.problem import Regression, certificate_in, scores_of
from sparsebench.problems.regression.span import can_factorise
from sparsebench.problems.regression.subsolvers import Subsolver
from sparsebench.problems.regression.subsolvers.blocks import Blocks
from sparsebench.problems.regression.subsolvers.newton import Newton
from sparsebench.problems.regression.subsolvers.quadratic import Quadratic
from sparsebench.problems.regression.unpenalised import least_squares
from sparsebench.problems.regression.working_set import WorkingSet

Iterates = Generator[Array, None, Scores]

_WORTH_BORROWING = 50_000  # the cost of a pass; below it, BLAS starts no threads
# What the whole Gram matrix saves; a smaller λ takes more rounds.
_PASSES_PER_SOLVE, _PASSES_PER_DECADE = 2, 5
_MANY_SOLVES, _LARGEST_SQUARE = 20, 1500  # along such a path, it pays on square data too
# Where a pass costs this much, it pays only if this share of the columns would enter at x = 0.
_WORTH_SELECTING, _MOST_COLUMNS = 100_000, 0.75
_ORDINARY_STALL = 1e-11  # an error that rounding can leave on well-conditioned data
_ROUNDING_COSINE = 1e-12  # this small, it hides nothing that QR could find
_LARGEST_EXACT_SUPPORT = 2000  # for following the path instead, after a stall


@supports(*FEATURES)
@stops_itself
def working_set(problem: Regression) -> Iterates:
    """Working sets with coordinate descent or Newton steps, chosen by cost; the fastest."""
    problem = own_copy(problem)
    if problem.is_least_squares:
        return (yield from least_squares(problem))
    if (
        problem.is_unpenalised
        and isinstance(problem.loss, Logistic)
        and problem.refit_of_all.is_affordable
    ):
        require_finite(problem.A, "A")
        # From zero, so that the steps show whether the classes are separated.
        x = problem.refit_of_all(np.zeros(problem.shape), np.zeros(problem.design.n))[0]
        yield (x := problem.in_data_units(x))
        return problem.score(x)
    if problem.lam == 0:  # then groups make no difference
        problem = problem.without_groups()
    if is_narrow(problem) and (found := solve_narrow(problem)):
        yield (x := problem.in_data_units(found[0]))
        return {**scores_of(found[1], x), "intercept": problem.intercept_at(x)}
    work = yield from solve_with(subsolver_for, problem)
    x, error = work.solution(), work.certificate.error
    hides_little = not problem.is_unpenalised or error <= _ROUNDING_COSINE
    if error <= max(problem.tol, _ORDINARY_STALL) and hides_little:
        intercept = problem.intercept_at(x, work.evaluator.fit)
        return {**scores_of(work.certificate, work.x), "intercept": intercept}
    return (yield from _with_more_digits(problem, x))


def subsolver_for(evaluator: Evaluator, single: bool) -> Subsolver:
    loss, penalty = evaluator.problem.loss, evaluator.penalty
    on_squares = (Quadratic if isinstance(penalty, L1) else Blocks)(
        evaluator.hessian(single), penalty
    )
    return Newton(on_squares, loss, penalty) if isinstance(loss, Logistic) else on_squares


def evaluator_for(problem: Regression, solves: int) -> Evaluator:
    """For so many solves, down to the problem's λ."""
    by_passes = ByPasses(problem)
    design = by_passes.design
    # The Gram matrix gives no r, which unpenalised columns need.
    needs_r = problem.penalty.unpenalised_slots or problem.lam == 0
    may_be_square = solves >= _MANY_SOLVES and design.p <= _LARGEST_SQUARE
    least_rows = design.p if may_be_square else 2 * design.p
    if design.n < least_rows or needs_r or not isinstance(problem.loss, Squared):
        return by_passes
    if solves == 1 and not design.sparse and by_passes.cost > _WORTH_SELECTING:
        violators = np.count_nonzero(by_passes.pressures > problem.lam)
        if violators < _MOST_COLUMNS * len(by_passes.pressures):
            return by_passes
    decades = math.log10(max(peak(by_passes.pressures) / problem.lam, 1.0))
    saved = _PASSES_PER_SOLVE * (solves + 1) + _PASSES_PER_DECADE * min(decades, 3)
    pays = design.gram_cost() < saved * by_passes.cost and gram_pays(design.A)
    return ByGram(problem, design.gram(), by_passes.c, by_passes.fit.value) if pays else by_passes


def using_threads(problem: Regression) -> contextlib.AbstractContextManager[Any]:
    worthwhile = problem.design.pass_cost > _WORTH_BORROWING  # type: ignore[attr-defined]
    return threads.borrowed() if worthwhile else contextlib.nullcontext()


def solve_with(
    make_subsolver: Callable[[Evaluator, bool], Subsolver], problem: Regression
) -> Generator[Array, None, WorkingSet]:
    """Run the outer loop on a solver's `own_copy` of a problem, and yield after each round."""
    with using_threads(problem):
        evaluator = evaluator_for(problem, solves=1)
        work = yield from _run(evaluator, make_subsolver)
        if not evaluator.is_reliable(work.members, work.x, work.certificate.objective):
            problem.x0 = work.solution()
            work = yield from _run(ByPasses(problem), make_subsolver)
    return work


def _run(
    evaluator: Evaluator, make_subsolver: Callable[[Evaluator, bool], Subsolver]
) -> Generator[Array, None, WorkingSet]:
    problem = evaluator.problem
    work = WorkingSet(evaluator, make_subsolver(evaluator, not problem.is_unpenalised))
    has_stepped = False
    for _ in work.rounds():
        has_stepped = True
        yield work.solution()
    if not has_stepped:
        yield work.solution()
    return work


def _with_more_digits(problem: Regression, x: Array) -> Iterates:
    """Either only rounding hides that x is optimal, or the columns need a QR factorisation."""
    scores = problem.score(x)
    error = certificate_in(scores).error
    if error <= max(problem.tol, _ORDINARY_STALL):
        return scores
    with contextlib.suppress(LimitError):
        if (exact := _by_qr(problem, problem.scaled(x))) is not None:
            exact = problem.in_data_units(exact)
            if certificate_in(exact_scores := problem.score(exact)).error < error:
                yield exact
                return exact_scores
    return scores


def _by_qr(problem: Regression, x: Array) -> Array | None:
    """The scaled solution, where a refit or the exact path can give it."""
    design, loss, penalty = problem.design, problem.loss, problem.penalty
    if problem.is_unpenalised:
        refit = problem.refit_of_all
        return refit(x, np.zeros(loss.y.shape))[0] if refit.is_affordable else None
    is_a_lasso = isinstance(penalty, L1) and not (penalty.l2 or penalty.positive)
    if not isinstance(loss, Squared) or not is_a_lasso or penalty.unpenalised_slots:
        return None
    if np.count_nonzero(x) > _LARGEST_EXACT_SUPPORT:
        return None
    A, y, weights = design.A, loss.target, penalty.weights_of(penalty.everything)
    if not design.is_plain or penalty.weights is not None:
        if not can_factorise(A, design.p):
            return None
        A = design.explicit() / weights
        y = y if loss.weights is None else by_row(np.sqrt(loss.weights), y)
    knots = resolve("sparsebench.problems.regression.lars.knots:knots")
    return last(knots(A, y, problem.lam)).solution(design.p) / weights
