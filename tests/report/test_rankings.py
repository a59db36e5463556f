"""What a rank means: the accuracy asked for, measured from a reference that can be trusted."""

from pathlib import Path

import numpy as np
import pytest

import sparsebench as sb
from tests.helpers import lasso_config, write
from tests.problems.test_conditioning import with_a_large_mean

CONFIGS = Path(__file__).parents[2] / "configs"


def ranks(*results):
    return {row["solver"]: row["rank"] for row in sb.compare(*results).tables["ranking"].records()}


@pytest.mark.parametrize("mean", [1e5, 1e9, 1e12])
def test_solvers_that_miss_what_a_large_mean_hides_have_no_rank(run, here, mean):
    A, y = with_a_large_mean(mean, p=300)
    np.savez(here / "data.npz", A=A, y=y)
    write(here / "s.py", """
        import sparsebench

        def at(problem, lam):
            yield sparsebench.lasso(problem.A, problem.y, lam).x
    """)  # fmt: skip
    wrong = [{"s.py:at": {"lam": lam, "name": name}} for lam, name in ((900, "mean"), (40, "near"))]
    dataset = {"file": "data.npz"}
    results = run(lasso_config(dataset=dataset, lam_ratio=None, lam=20, solvers=["lars", *wrong]))
    assert list(results.summary.status) == ["converged", "stalled", "stalled"]
    assert ranks(results) == {"lars": 1, "mean": None, "near": None}


def test_suboptimality_is_relative_to_the_optimum(run):
    results = run(lasso_config())
    optimum = results.summary.optimum[0]
    expected = results.traces.objective / optimum - 1
    np.testing.assert_allclose(results.traces.suboptimality, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("stop", "columns"),
    [
        ({}, ["1e-4", "1e-6", "1e-8"]),
        ({"suboptimality": 1e-6}, ["1e-4", "1e-6"]),
        ({"tol": 2.5e-3}, ["2.5e-3"]),
        ({"suboptimality": 1e-11}, ["1e-4", "1e-6", "1e-8", "1e-11"]),
    ],
)
def test_ranks_follow_the_accuracy_asked_for(run, stop, columns):
    results = run(lasso_config(solvers=["ista", "celer"], stop=stop, grid={"dataset.n": [20, 25]}))
    tables = sb.compare(results).tables
    assert [c[8:] for c in tables["ranking"].columns if c.startswith("time to")] == columns
    assert [row[f"solved {columns[-1]}"] for row in tables["overall"].records()] == [1, 1]


def test_the_ellipse_example_is_solved(run):
    overall = sb.compare(run(CONFIGS / "ellipse.yaml")).tables["overall"].records()
    assert [row["solved 1e-2"] for row in overall] == [1, 1]


TWO_MINIMA = """
import numpy as np

def wave(x, frequency):
    return np.sin(frequency * x)

def oracle(problem):
    yield [7.0]
"""


def test_without_a_certificate_the_reference_is_the_lowest_objective(run, here):
    write(here / "m.py", TWO_MINIMA)
    x = np.linspace(0, 6, 60)
    y = np.sin(7 * x) + 0.3 * np.sin(x)
    config = {
        "problem": "least-squares", "model": "m.py:wave", "start": [1.0],
        "dataset": {"points": np.c_[x, y].tolist()},
    }  # fmt: skip
    ours = run({**config, "solvers": "gauss-newton"}, out="ours")
    theirs = run({**config, "solvers": "m.py:oracle"}, out="theirs")
    both = run({**config, "solvers": ["gauss-newton", "m.py:oracle"]}, out="both")
    local, best = both.summary.objective
    assert list(both.summary.optimum) == [best, best]
    assert list(both.summary.suboptimality) == pytest.approx([local / best - 1, 0])
    assert ranks(both) == ranks(ours, theirs) == {"m.py:oracle": 1, "gauss-newton": None}
    assert sb.compare(both, baseline=ours).ok
