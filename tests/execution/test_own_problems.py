"""A problem of the user's gets all that a built-in one gets."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special

import sparsebench as sb
from sparsebench.testing import check_solver
from tests.helpers import cli, lasso_config, write

CONFIGS = Path(__file__).parents[2] / "configs"
TALL = {"synthetic": "correlated", "n": 40, "p": 6, "k": 3}
HUBER = """
import numpy as np
import sparsebench

class Huber(sparsebench.Problem):
    def __init__(self, data, delta: float = 1.0):
        self.A, self.y, self.delta, self.size = data.A, data.y, delta, data.A.shape[1]

    def objective(self, x):
        r = np.abs(self.A @ x - self.y)
        return np.where(r < self.delta, r * r / 2, self.delta * (r - self.delta / 2)).sum()

    def metrics(self, x):
        return {"size": np.abs(x).sum(), "delta": 7, "seconds": 9}

def descent(problem, step: float = 1.0, steps: int = 10**6):
    A, x = problem.A, np.zeros(problem.size)
    step /= np.linalg.norm(A, 2) ** 2
    for _ in range(steps):
        x = x - step * A.T @ np.clip(A @ x - problem.y, -problem.delta, problem.delta)
        yield x

@sparsebench.restarts(growth=1.3)
def restarted(problem, budget):
    return list(descent(problem, steps=budget))[-1]
"""
RIDGE = """
import numpy as np
import sparsebench

class Ridge(sparsebench.Problem):
    def __init__(self, data, scale: float = 1.0, honesty: float = 1.0):
        self.A, self.Y, self.mu, self.honesty = data.A, data.y, scale, honesty
        self.shape = data.A.shape[1], data.y.shape[1]

    def gradient(self, X):
        return self.A.T @ (self.A @ X - self.Y) + self.mu * X

    def objective(self, X):
        return (np.sum((self.A @ X - self.Y) ** 2) + self.mu * np.sum(X**2)) / 2

    def gap(self, X):
        return self.honesty * np.sum(self.gradient(X) ** 2) / (2 * self.mu) - (self.honesty < 1)

def descent(problem):
    X, step = np.zeros(problem.shape), 1 / (np.linalg.norm(problem.A, 2) ** 2 + problem.mu)
    while True:
        X = X - step * problem.gradient(X)
        yield X

def direct(problem):
    A = problem.A
    yield np.linalg.solve(A.T @ A + problem.mu * np.eye(A.shape[1]), A.T @ problem.Y)
"""


@pytest.fixture
def huber(here):
    write(here / "mine.py", HUBER)

    def config(*solvers, **changes):
        listed = list(solvers) or ["mine.py:descent"]
        return {"problem": "mine.py:Huber", "dataset": TALL, "solvers": listed, **changes}

    return config


def descent(name, **options):
    return {"mine.py:descent": {"name": name, **options}}


def test_without_a_gap_the_best_run_is_the_reference(run, huber, here):
    rng = np.random.default_rng(0)
    A, y = rng.standard_normal((40, 6)), rng.standard_normal(40)
    np.savez(here / "d.npz", A=A, y=y)
    solvers = descent("full"), descent("short", steps=4), "mine.py:restarted"
    config = huber(*solvers, dataset={"file": "d.npz"}, grid={"delta": [0.5, 2]}, repeats=2)
    results = run(config)
    for delta, rows in results.summary.query("repeat == 0").groupby("delta"):
        least = optimize.minimize(lambda x, d=delta: special.huber(d, A @ x - y).sum(), [0] * 6).fun
        assert list(rows.optimum) == pytest.approx([least] * 3, rel=1e-9)
        assert list(rows.status) == ["converged", "stalled", "converged"]
        assert rows.suboptimality.iloc[1] == pytest.approx(rows.objective.iloc[1] / least - 1, 1e-4)
        assert rows.iteration.max() < 1000
    assert {"size", "metric.delta", "metric.seconds"} <= set(results.traces)
    ranking = sb.compare(results).tables["ranking"].records()
    assert [row["rank"] for row in ranking if row["solver"] == "short"] == [None, None]
    run(config)
    assert run.computed == 0
    write(here / "mine.py", HUBER.replace("r * r / 2", "r * r / 2 + 0"))
    run(config)
    assert run.computed == 12


def test_every_table_and_figure_says_that_it_is_not_certified(run, huber):
    results = run(huber(grid={"delta": [0.5, 1, 2, 4]}), plot=True)
    comparison = sb.compare(results)
    for table in "ranking", "overall", "pivot", "optima", "history":
        for format in "markdown", "latex", "csv", "json":
            assert "not certified" in comparison.render(format, table)
    assert "not certified" in comparison.verdict
    paths = sb.plot(results, kinds=["convergence", "profile", "scaling", "size"], format="svg")
    assert len(paths) == 4
    assert all("not certified" in path.read_text(encoding="utf-8") for path in paths)
    assert (results.folder / "figures/measured.png").exists()
    assert "class Huber(" in (results.folder / "report.html").read_text(encoding="utf-8")


def test_a_later_run_that_does_better_changes_the_ranking(run, huber):
    short = run(huber(descent("short", steps=4)), out="a")
    assert sb.compare(short).tables["ranking"].records()[0]["rank"] == 1
    full = run(huber(descent("full")), out="b")
    both = run(huber(descent("short", steps=4), descent("full")), out="a")
    assert run.computed == 1
    for comparison in sb.compare(short, full), sb.compare(both):
        rows = comparison.tables["ranking"].records()
        assert [(r["solver"], r["rank"], r["status"]) for r in rows] == [
            ("full", 1, "converged"),
            ("short", None, "stalled"),
        ]


def test_a_regression_that_all_solvers_share_fails_the_gate(run, huber, here):
    baseline = run(huber(), out="baseline")
    assert sb.compare(run(huber(), out="same"), baseline=baseline).ok
    write(here / "mine.py", HUBER.replace("10**6", "5"))
    gated = sb.compare(run(huber(), out="worse"), baseline=baseline)
    assert not gated.ok
    assert "no longer reaches" in gated.render()
    write(here / "mine.py", HUBER.replace("r * r / 2", "r * r"))
    write(here / "mine.py", HUBER.replace(".sum()\n\n    def m", ".sum() + 1\n\n    def m"))
    with pytest.raises(sb.InputError, match="different problems"):
        sb.compare(run(huber(), out="edited"), baseline=baseline)


def test_a_gap_certifies_a_matrix(run, here, caplog):
    write(here / "r.py", RIDGE)
    config = {
        "problem": "r.py:Ridge",
        "dataset": {"synthetic": "multitask", "n": 30, "p": 8, "tasks": 3, "k": 2},
        "solvers": ["r.py:descent", "r.py:direct"],
        "grid": {"scale": [2.0]},
    }
    results = run(config)
    summary = results.summary
    assert (list(summary.status), list(summary["problem.scale"])) == (["converged"] * 2, [2, 2])
    assert results.solutions[0].shape == (8, 3)
    assert "certified" not in sb.compare(results).render()
    least = summary.objective[1]
    # Alone and cut short, a solver is measured from its bound, and so is not flattered.
    cut = run({**config, "solvers": ["r.py:descent"], "stop": {"iterations": 5}}, out="cut")
    (row,) = cut.summary.itertuples()
    assert row.optimum - row.optimum_gap <= least < row.optimum
    assert row.suboptimality >= (row.objective - least) / row.scale > 1e-4
    wrong = run({**config, "honesty": 0}, out="wrong")
    assert "`gap` is too small" in caplog.text
    assert "not certified" in sb.compare(wrong).render()


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("data.A.shape[1]", "data.B", 2, "no attribute 'B' (mine.py, line 7)"),
        ("self.size =", "self.length =", 2, "`size` or `shape`, of an iterate, in whole numbers (mine.py, line 5)"),
        ("self.delta, self", "self.features, self", 2, "sets `features`"),
        ("self.delta, self", "self.tol, self", 2, "sets `tol`"),
        ("def metrics", "def score", 2, "defines `score`"),
        ("def objective", "def objectif", 2, "define objective(self, x) (mine.py, line 5)"),
        ("(sparsebench.Problem)", "", 2, "subclass of sparsebench.Problem (mine.py, line 5)"),
        ("class Huber(sparsebench.Problem):", "class Huber(sparsebench.Problem)", 2, "line 5"),
        ("self.A @ x - self.y)", "self.A @ z)", 1, "'z' is not defined (mine.py, line 10)"),
        ("/ 2)).sum()", "/ 2))", 1, "not an array of shape (40,) (mine.py, line 9)"),
        ('"delta": 7', '"delta": "x"', 1, "for 'delta', not 'x' (mine.py, line 13)"),
    ],
)  # fmt: skip
def test_a_mistake_names_its_line(huber, here, old, new, code, words):
    write(here / "mine.py", HUBER.replace(old, new, 1))
    result = cli("run", write(here / "c.yaml", huber()), "--no-plot")
    assert result.returncode == code
    assert words in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"delta": "big"}, "delta should be a valid number"),
        ({"delt": 2}, "did you mean 'delta'"),
        ({"grid": {"delta": [1, "x"]}}, "grid.delta"),
        ({"solvers": None}, "no default solver"),
        ({"metrics": ["mine.py:Huber", "mine.py:Huber"]}, "two metrics"),
    ],
)
def test_its_keywords_are_validated(run, huber, changes, words):
    with pytest.raises(sb.InputError, match=words):
        run(huber(**changes))


def test_from_an_entry_point(huber, here):
    import os

    write(here / "site/mine_pkg.py", HUBER)
    write(here / "site/m-1.dist-info/METADATA", "Name: m\nVersion: 1\n")
    write(
        here / "site/m-1.dist-info/entry_points.txt",
        "[sparsebench.problems]\nhuber = mine_pkg:Huber",
    )
    write(here / "c.yaml", huber(problem="huber", delta=2))
    environment = {
        **os.environ,
        "PYTHONPATH": f"{here / 'site'}:{os.environ.get('PYTHONPATH', '')}",
    }
    assert "converged" in cli("run", "c.yaml", "--no-plot", env=environment).stdout
    listed = json.loads(cli("list", "--format", "json", env=environment).stdout)["problems"]
    assert (listed[-1]["problem"], listed[-1]["parameters"]) == ("huber", "delta=1")


def test_a_config_adds_a_metric_to_a_built_in_problem(run, here):
    source = "def norm(problem, x):\n    return {} * abs(x).sum()\ndef both(problem, x):\n    return dict(a=1, b=2)"
    write(here / "m.py", source.format(1))
    config = lasso_config(solvers=["working-set", "celer"], metrics=["m.py:norm", "m.py:both"])
    results = run(config)
    assert list(results.summary.norm) == pytest.approx([abs(x).sum() for x in results.solutions])
    assert results.metrics == ["norm", "a", "b"]
    assert sb.figure(results, "norm").axes[0].get_ylabel() == "norm"
    write(here / "m.py", source.format(2))
    assert list(run(config).summary.norm) == pytest.approx(list(2 * results.summary.norm))


def test_a_constraint_and_a_run_that_never_settles(run, huber, here):
    write(here / "mine.py", HUBER + """
class Positive(Huber):
    def objective(self, x):
        return super().objective(x) if x.min() >= 0 else np.inf

def late(problem):
    yield -np.ones(problem.size)
    yield np.ones(problem.size)

def never(problem):
    yield -np.ones(problem.size)
""")  # fmt: skip
    results = run(huber("mine.py:late", "mine.py:never", problem="mine.py:Positive"), plot=True)
    assert list(results.summary.status) == ["converged", "stalled"]
    comparison = sb.compare(run(huber(stop={"iterations": 5})))
    assert comparison.verdict.startswith("No solver converged")
    assert "may be far lower" in comparison.render()


def test_check_solver(here):
    names = {}
    exec(HUBER, names)
    check_solver(names["descent"], names["Huber"], parameters={"delta": 2.0})
    with pytest.raises(AssertionError, match="a search from there found"):
        check_solver(names["descent"], names["Huber"], options={"steps": 3})
    write(here / "r.py", RIDGE)
    exec(RIDGE, names)
    check_solver(names["descent"], "r.py:Ridge", data=(np.eye(3), np.ones((3, 2))))


def test_the_square_root_lasso_agrees_with_cvxpy(run, here):
    cp = pytest.importorskip("cvxpy")
    rng = np.random.default_rng(0)
    A = rng.standard_normal((40, 30))
    y = A[:, :3].sum(axis=1) + rng.standard_normal(40)
    np.savez(here / "d.npz", A=A, y=y)
    settings = [f"dataset={{file: '{here / 'd.npz'}'}}", "lam_ratio=[0.4]", "repeats=1"]
    summary = run(CONFIGS / "square-root.yaml", set=settings).summary
    x, lam = cp.Variable(30), 0.4 * np.abs(A.T @ y).max() / np.linalg.norm(y)
    least = cp.Problem(cp.Minimize(cp.norm(y - A @ x) + lam * cp.norm1(x))).solve()
    assert list(summary.status) == ["converged"] * 2
    assert list(summary.objective) == pytest.approx([least] * 2, rel=1e-7)
