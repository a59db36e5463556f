"""The timing rules, against a clock that only the tests move."""

import copy
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsebench as sb
from sparsebench.core import recorder
from sparsebench.core.budgets import BudgetSearch
from sparsebench.core.iterate_log import CAPACITY, Status, temporary_log
from sparsebench.core.optimum import Optimum
from sparsebench.core.problem import Problem
from sparsebench.core.recorder import Budget, Recorder, Surroundings


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class Shrink(Problem):
    """Minimise |x|. Scoring takes an hour."""

    size, tol = 1, 1e-3

    def __init__(self, clock):
        self.clock, self.scored_at = clock, []

    def score(self, x):
        self.scored_at.append(self.clock.now)
        self.clock.now += 3600
        return {"objective": abs(x[0])}

    def solved(self, scores):
        return scores["objective"] <= self.tol


@pytest.fixture
def problem(monkeypatch):
    monkeypatch.setattr(recorder, "perf_counter", clock := Clock())
    return Shrink(clock)


def record(problem, solver, capacity=CAPACITY, optimum=None, **budget):
    with temporary_log(capacity) as log:
        recorder = Recorder(problem, Budget(**budget), optimum, Surroundings(log, Status()))
        return recorder.run(solver, copy.copy(problem), {})


def column(curve, name):
    return np.array([row[name] for row in curve.rows])


def harmonic(seconds):
    def solver(problem):
        x = np.empty(1)
        for k in itertools.count(1):
            problem.clock.now += seconds
            x[0] = 1 / k  # in place, as real solvers do
            yield x

    return solver


def test_scoring_is_off_the_clock_and_iterates_are_copied(problem):
    curve = record(problem, harmonic(0.01))
    np.testing.assert_allclose(
        column(curve, "seconds"), 0.01 * column(curve, "iteration"), rtol=1e-6
    )
    np.testing.assert_allclose(column(curve, "objective"), 1 / column(curve, "iteration"))
    assert curve.status == "converged"


def test_a_short_run_is_scored_only_afterwards(problem):
    record(problem, lambda problem: itertools.islice(harmonic(1e-4)(problem), 30))
    assert problem.scored_at[0] == pytest.approx(30e-4)


def test_thinning_keeps_early_iterates_and_reads_within_a_few_percent(problem):
    problem.tol = 0
    steps = column(record(problem, harmonic(1e-6), iterations=50_000), "iteration")
    assert list(steps[:50]) == list(range(1, 51))
    assert (steps[51:] / steps[50:-1]).max() < 1.05
    assert len(steps) < 450
    assert steps[-1] == 50_000


def test_the_curve_does_not_depend_on_speed_or_on_the_room_for_iterates(problem):
    fast, slow = record(problem, harmonic(1e-7)), record(problem, harmonic(0.03))
    cramped = record(problem, harmonic(1e-7), capacity=300)
    assert (
        list(column(fast, "iteration"))
        == list(column(slow, "iteration"))
        == list(column(cramped, "iteration"))
    )


def test_the_last_iterate_is_always_kept(problem):
    curve = record(problem, lambda problem: itertools.islice(harmonic(1e-6)(problem), 777))
    assert (curve.rows[-1]["iteration"], curve.status) == (777, "stalled")


def test_the_time_limit(problem):
    curve = record(problem, harmonic(0.25), seconds=2)
    assert (curve.status, curve.reason, len(curve.rows)) == ("budget", "reached stop.seconds", 8)


def test_a_callback_cannot_swallow_the_stop(problem):
    @sb.callback
    def solver(problem, record):
        for x in harmonic(0.01)(problem):
            try:  # noqa: SIM105
                record(x)
            except Exception:
                pass

    assert record(problem, solver).status == "converged"


def test_each_restart_has_its_own_time_and_none_follows_the_target(problem):
    budgets = []

    @sb.restarts(growth=2)
    def solver(problem, budget):
        budgets.append(budget)
        problem.clock.now += 0.01 * budget
        return np.array([1 / budget])

    curve = record(problem, solver)
    assert budgets == [2**k for k in range(11)]
    np.testing.assert_allclose(column(curve, "seconds"), 0.01 * np.array(budgets), rtol=1e-6)


def test_restarts_that_change_nothing_stall(problem):
    assert record(problem, sb.restarts(lambda problem, budget: np.ones(1))).status == "stalled"


@pytest.mark.parametrize(
    ("last", "status", "reason"),
    [
        (np.array([np.nan]), "diverged", "iteration 2"),
        (np.ones(2), "failed", "length 1"),
        (None, "failed", "vector"),
    ],
)
def test_a_bad_iterate_keeps_the_curve_before_it(problem, last, status, reason):
    curve = record(problem, lambda problem: iter([np.ones(1), last]))
    assert (curve.status, len(curve.rows)) == (status, 1)
    assert reason in curve.reason


def test_an_objective_below_the_certified_bound_is_a_failure(problem):
    curve = record(problem, harmonic(0.01), optimum=Optimum.certified(0.15, 0.0, 0.0))
    assert (curve.status, len(curve.rows)) == ("failed", 6)
    assert "below the certified bound" in curve.reason


def test_a_restart_curve_is_in_order_and_ends_where_it_converged(problem):
    problem.tol = 1e-10
    solver = sb.restarts(lambda problem, budget: np.array([0.9**budget]))
    curve = record(problem, solver, optimum=Optimum.certified(0.0, 0.0, 0.0, scale=1.0))
    errors = column(curve, "objective")
    assert (curve.status, curve.x[0]) == ("converged", errors[-1])
    assert (np.diff(errors) < 0).all()
    assert errors[-1] <= 1e-10 < errors[-2]
    assert column(curve, "iteration").sum() < 5.5 * 219  # trying each rung costs 11 of the last


@given(st.floats(0.02, 2), st.floats(0.7, 2), st.integers(0, 30), st.sampled_from([1, 1.1]))
def test_few_budgets_find_each_target_within_15_percent(rate, power, plateau, growth):
    def error(budget):
        return np.exp(-rate * max(budget - plateau, 0) ** power)

    targets, tried = (1e-4, 1e-6, 1e-8), []
    search = BudgetSearch(growth, targets, 1e-10, 10**8)
    while (budget := search.next_budget()) is not None:
        tried.append(budget)
        search.report(budget, error(budget))
    assert len(set(tried)) == len(tried) <= 30
    assert error(max(tried)) <= 1e-10
    for target in targets:
        least = np.ceil(plateau + (-np.log(target) / rate) ** (1 / power))
        assert min(budget for budget in tried if error(budget) <= target) <= 1.15 * least
