"""Race our regression solvers against the fastest peer in each cell, at equal accuracy.

A contender is a function of a budget, which stands for the tolerance 10^-budget. Each is timed at
the least budget whose answer is accurate. That is found in a heat, in a process that is killed if a
call falls far behind the best so far. Those near the best then race ours, call by call.
"""

import json
import math
import os
import signal
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import sparsebench as sb
from benchmarks.common import in_numpy_1, note, race, show, versus
from sparsebench.core.solver import import_requirements, traits_of
from sparsebench.problems.regression.losses import Squared
from sparsebench.problems.regression.options import Options, pose

TARGET = 1e-8
BUDGETS = range(2, 17)
CONTENDER = 1.6  # a peer within this factor of the best is in the final
LONGEST, SHORTEST = 30.0, 0.02  # limits on a call in a heat, in seconds
FIRST_LIMIT = 60  # times ours, for the first peer
STEADY = 0.2  # seconds, beside which page faults do not count

warnings.simplefilter("ignore")


class Cell(NamedTuple):
    labels: tuple
    ours: Callable
    peers: dict
    is_accurate: Callable


class Outcome(NamedTuple):
    mine: float
    theirs: float
    peer: str


def posed(A, y, ratio, loss=Squared, **options):
    problem = pose(A, y, loss, Options(**options), TARGET)
    problem.lam = ratio * problem.lam_max()
    return problem


def call_of(solver, problem):
    """A solver of a config as a contender, or None if it does not apply."""
    traits = traits_of(solver)
    try:
        import_requirements(solver)
    except sb.Skip:
        return None
    if problem.features() - traits.supports:
        return None
    if traits.form == "restarts":
        return lambda budget: solver(problem, 2 * budget if traits.tolerances else budget)
    return lambda budget: next(solver(problem)) if budget == BUDGETS[0] else None


def cell_for(labels, problem, ours, peers):
    least = problem.optimum().value
    calls = {name: call_of(solver, problem) for name, solver in peers.items()}
    return Cell(
        labels,
        call_of(ours, problem),
        {name: call for name, call in calls.items() if call},
        lambda x: problem.score(x)["objective"] <= (1 + TARGET) * least,
    )


def ladder(call, is_accurate, limit=0.0):
    """The least sufficient budget and its call's time. A call past the `limit` ends the process."""
    for budget in BUDGETS:
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        x = call(budget)
        seconds = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        if x is None:
            break
        if is_accurate(x):
            return budget, seconds
    return None, math.inf


def heat(call, is_accurate, limit):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            budget, seconds = ladder(call, is_accurate, CONTENDER * limit + SHORTEST)
            if seconds < STEADY:  # a first call in a new process is slowed by page faults
                start = time.perf_counter()
                call(budget)
                seconds = time.perf_counter() - start
            os.write(writing, json.dumps([budget, seconds]).encode())
        except sb.Skip:
            pass
        except Exception as error:
            note("  failed:", repr(error)[:200])
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else (None, math.inf)


def warm_up(solvers, problem):
    """On a small problem, so that what a peer compiles is there in every heat."""
    for solver in solvers.values():
        if call := call_of(solver, problem):
            try:
                call(BUDGETS[0])
            except sb.Skip:
                continue


def run(cell, favourite=None, to_beat=LONGEST):
    budget, seconds = ladder(cell.ours, cell.is_accurate)
    if budget is None:
        sys.exit(f"our solver is not accurate on {cell.labels}")
    if seconds > 2:  # it may have been compiled in that call
        seconds = race({"": lambda: cell.ours(budget)}, 0, 1)[""]
    best, heats = min(FIRST_LIMIT * seconds, to_beat, LONGEST), {}
    for name in sorted(cell.peers, key=lambda name: name != favourite):
        heats[name] = heat(cell.peers[name], cell.is_accurate, best)
        best = min(best, heats[name][1])
    finalists = {
        name: lambda name=name, enough=enough: cell.peers[name](enough)
        for name, (enough, seconds) in heats.items()
        if seconds <= CONTENDER * best
    }
    if not finalists:
        return Outcome(seconds, math.inf, "")
    times = race({"": lambda: cell.ours(budget), **finalists}, 0.3, 3 if best < 1 else 1)
    mine = times.pop("")
    fastest = min(times, key=times.get)
    return Outcome(mine, times[fastest], fastest)


def run_all(cells, times_to_beat=()):
    outcomes, favourite = {}, None
    to_beat = {tuple(labels): seconds for labels, seconds in times_to_beat}
    for cell in cells:
        if cell.peers:
            outcomes[cell.labels] = found = run(cell, favourite, to_beat.get(cell.labels, LONGEST))
            note(*cell.labels, found)
            favourite = found.peer
    return outcomes


def against_all(module, cells):
    """`cells(in_adelies_environment)` gives them. adelie races ours again there, with NumPy 1."""
    if "--adelie" in sys.argv:
        print(json.dumps(list(run_all(cells(True), json.loads(sys.argv[-1])).items())))
        sys.exit()
    outcomes = run_all(cells(False))
    to_beat = [(labels, found.theirs) for labels, found in outcomes.items()]
    for labels, values in in_numpy_1(module, to_beat):
        other, known = Outcome(*values), outcomes.get(tuple(labels))
        if known is None or other.theirs / other.mine < known.theirs / known.mine:
            outcomes[tuple(labels)] = other
    return outcomes


def show_table(title, columns, outcomes, first):
    """Of the cells whose first label is `first`; `columns` name their other labels."""
    chosen = {key[1:]: found for key, found in outcomes.items() if key[0] == first}
    if not chosen:
        return
    rows = [
        [*key, found.peer, *versus(found.mine, found.theirs)]
        if found.peer
        else [*key, "none in time", versus(found.mine, 1)[0], "", ""]
        for key, found in chosen.items()
    ]
    ratios = [found.theirs / found.mine for found in chosen.values() if found.peer]
    summary = f"Geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}."
    show(title, [*columns, "fastest peer", "ours", "its time", "ratio"], rows, summary)
