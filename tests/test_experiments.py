"""The shipped configs show what they are meant to show."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sparsebench as sb
from sparsebench.config import registry
from sparsebench.report.figures import figures_of
from sparsebench.report.figures.recovery import donoho_tanner

CONFIGS = Path(__file__).parents[1] / "configs"


def figures(results):
    return {path.name for path in (results.folder / "figures").iterdir()}


def test_demo(run):
    results = run(CONFIGS / "demo.yaml", set="repeats=2", plot=True)
    assert set(results.summary.status) == {"converged"}
    assert figures(results) == {"convergence.png", "solution.png"}
    assert sb.plot(results, kinds="gap", format="pdf")[0].read_bytes().startswith(b"%PDF")


def test_mnist(run, public_data, monkeypatch):
    monkeypatch.setenv("SPARSEBENCH_DATA", str(public_data / "libsvm"))
    results = run(CONFIGS / "mnist.yaml", set=["repeats=1", "solvers=[celer, bilevel]"])
    summary = results.summary
    assert results.manifest["data"][0]["shape"] == [60_000, 780]
    assert list(summary["lambda"]) == pytest.approx([7371.78447] * 2, abs=1e-5)
    assert list(summary.objective) == pytest.approx([155915.584035] * 2, abs=1e-6)
    assert list(summary.nonzeros) == [86, 86]


def test_ista_against_bilevel(run):
    results = run(CONFIGS / "ista-vs-bilevel.yaml", plot=True)
    assert figures(results) == {"trajectories.png", "iterations.png"}
    np.testing.assert_allclose(results.solutions[1:], [results.solutions[0]] * 2, atol=1e-4)


def test_choosing_lambda(run):
    results = run(
        CONFIGS / "choose-lambda.yaml",
        set=["lam={from: 0.02, to: 1, num: 12, log: true}"],
        plot=True,
    )
    best = results.summary.loc[results.summary.groupby("trial").l2_error.idxmin()]
    assert 0.1 < best.lam.median() < 0.24
    assert figures(results) == {"lambda-error.png", "stems.png", "lambda-path.png", "objective.png"}


def test_irls_reaches_the_lasso_at_the_same_lambda(run):
    solvers = "solvers=[lars, working-set, irls, {irls: {method: cg}}]"
    results = run(CONFIGS / "choose-lambda.yaml", set=[solvers, "lam=0.3", "trials=1", "stop={}"])
    np.testing.assert_allclose(results.solutions, [results.solutions[0]] * 4, atol=1e-7)
    assert results.summary.support_distance.nunique() == 1


def test_omp_against_lars(run):
    results = run(
        CONFIGS / "omp-vs-lars.yaml", set=["dataset.k=[3, 7, 11, 15]", "trials=500"], plot=True
    )
    groups = results.summary.groupby(["dataset.k", "solver"])[["l2_error", "support_distance"]]
    published = [  # LARS then OMP at each k, with standard errors of at most 0.013
        (0.173, 0.555), (0.095, 0.100), (0.231, 0.510), (0.204, 0.180),
        (0.398, 0.499), (0.690, 0.460), (0.590, 0.476), (0.960, 0.521),
    ]  # fmt: skip
    # Theirs are means of twice as many trials.
    assert (np.abs(groups.mean() - np.array(published)) <= 3.5 * groups.sem() * 1.5**0.5).all(
        axis=None
    )
    assert figures(results) == {"metrics.png"}


def test_the_phase_transition_lies_on_the_curve(run):
    assert donoho_tanner(np.array([0.25, 0.5])) == pytest.approx([0.267, 0.386], abs=6e-4)
    rhos = np.arange(0.15, 0.55, 0.02).round(2)
    settings = [
        "dataset.delta=[0.25, 0.5]",
        f"dataset.rho={rhos.tolist()}",
        "dataset.p=300",
        "trials=15",
    ]
    results = run(CONFIGS / "phase-transition.yaml", set=settings, plot=True)
    exact = results.summary.query("solver == 'basis-pursuit'").assign(
        ok=lambda table: table.l2_error < 1e-4
    )
    # The area under the success rate is where it falls through one half.
    crossings = 0.14 + 0.02 * len(rhos) * exact.groupby("dataset.delta").ok.mean()
    assert list(crossings) == pytest.approx([0.267, 0.386], abs=0.02)
    assert figures(results) == {"phase-transition.png"}


def test_four_points(run):
    results = run(CONFIGS / "four-points.yaml", set="repeats=1", plot=True)
    np.testing.assert_allclose(results.solutions, [[4.9999, 4.000307, 1.999813]] * 5, atol=1e-6)
    fixed, adaptive = results.summary.iteration[:2]
    assert fixed > 8 * adaptive
    assert "circles.png" in figures(results)


def test_the_noisy_arc_diverges_on_eight_points(run):
    assert not run(CONFIGS / "noisy-arc.yaml", set="repeats=1").failures
    eight = run(
        CONFIGS / "noisy-arc.yaml", set=["repeats=1", "dataset.x=[-1,0,1,1.5,2,2.5,3,4]"], plot=True
    )
    (failure,) = eight.failures
    assert (failure.solver, failure.status) == ("gradient-descent", "diverged")
    assert "smaller `step`" in failure.reason
    assert len(failure.trace["objective"]) > 10


def test_a_fitted_model(run):
    results = run(CONFIGS / "decay.yaml", plot=True)
    fits = sb.compare(results).tables["fits"].records()
    for row, true in zip(fits, (120, 0.45, 8), strict=True):
        assert abs(row["estimate"] - true) < 3 * row["standard error"]
    assert "fit.png" in figures(results)


def test_the_animated_ellipse(run):
    results = run(CONFIGS / "ellipse.yaml", set="dataset.m=1000", plot=True)
    assert figures(results) == {"animation.gif", "ellipse.png", "progress.png"}
    with Image.open(results.folder / "figures/animation.gif") as animation:
        assert animation.n_frames > 10
    assert (results.summary.eps_plus <= 0.01).all()
    assert (results.summary.remaining < 100).all()


def test_ellipsoid_variants(run):
    results = run(
        CONFIGS / "ellipsoid-variants.yaml",
        set=["dataset.m=200", "dataset.d=4", "stop.iterations=3000"],
        plot=True,
    )
    away = results.summary.query("solver != 'frank-wolfe'")
    assert (away.status == "converged").all()
    assert (away.groupby("dataset").core.nunique() == 1).all()


@pytest.mark.parametrize("problem", ["lasso", "recovery", "circle", "ellipsoid"])
def test_every_figure_copes_with_a_run_that_gave_nothing(run, here, problem):
    (here / "s.py").write_text("def broken(problem):\n    raise RuntimeError")
    source = {"lasso": "gaussian", "recovery": "sparse-signal"}.get(problem, "noisy-arc")
    config = {"problem": problem, "dataset": {"synthetic": source}, "solvers": ["s.py:broken"]}
    results = run({**config, **({"lam": 1} if problem == "lasso" else {})})
    assert sb.plot(results, kinds=figures_of(registry.kinds()[problem]), format="html")[0].exists()


def test_a_fit_with_outliers(run):
    results = run(CONFIGS / "outliers.yaml")
    assert set(results.summary.status) == {"converged"}
    assert results.summary["fit.rate"][0] == pytest.approx(
        0.45, abs=2 * results.summary["stderr.rate"][0]
    )


def test_multitask(run):
    results = run(CONFIGS / "multitask.yaml", set=["lam_ratio=0.1"], plot=True)
    assert set(results.summary.status) == {"converged"}
    assert results.summary.nonzeros[1] == 5 * 100  # the true rows, in every task
    assert figures(results) == {"convergence.png"}


@pytest.mark.parametrize("name", ["logistic", "groups"])
def test_logistic_and_groups_on_real_data(run, name):
    results = run(CONFIGS / f"{name}.yaml", set=["repeats=1"], plot=True)
    assert set(results.summary.status) == {"converged"}
    assert figures(results) == {"convergence.png", "solution.png"}
    if name == "groups":
        chosen = results.solutions[0].reshape(3, 10) != 0
        assert (chosen == chosen[0]).all()
        assert 0 < chosen[0].sum() < 10
