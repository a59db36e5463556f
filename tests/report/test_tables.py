import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import sparsebench as sb
from tests.helpers import ISTA, SMALL, cli, lasso_config, write

NASTY = [
    "=1+1",
    "<img src=x onerror=alert(1)>",
    r"$\bad{_%&#",
    "[bold]x[/red]",
    "_a|b\x1b[2J",
    "../up",
    "'007",
]


def test_a_solver_that_never_moves_is_never_fast(run, here):
    write(here / "s.py", "import numpy as np\ndef idle(problem):\n    yield np.zeros(problem.size)")
    results = run(
        lasso_config(solvers=["s.py:idle", "ista"], repeats=3, grid={"dataset.n": [20, 25]})
    )
    tables = json.loads(cli("compare", results.folder, "--format", "json").stdout)
    first, last = tables["ranking"][:2]
    assert (first["solver"], first["rank"], last["rank"], last["time to 1e-4"]) == (
        "ista",
        1,
        None,
        None,
    )
    assert first["time to 1e-6 min"] <= first["time to 1e-6"] <= first["time to 1e-6 max"]
    assert [(row["solver"], row["solved 1e-8"]) for row in tables["overall"]] == [
        ("ista", 1),
        ("s.py:idle", 0),
    ]
    times = np.array([row["time to 1e-8"] for row in tables["ranking"] if row["solver"] == "ista"])
    assert tables["overall"][0]["mean time 1e-8"] == pytest.approx(stats.gmean(times + 1e-3) - 1e-3)
    assert "not reached" in cli("compare", results.folder).stdout


def test_a_failed_run_ranks_last_however_far_it_got(run, here):
    write(
        here / "s.py",
        f"{ISTA}\ndef f(problem):\n    yield from map(next, [ista(problem)] * 200)\n    1 / 0",
    )
    rows = (
        sb.compare(run(lasso_config(solvers=["s.py:f", "bilevel-gd"], stop={"tol": 1e-13})))
        .tables["ranking"]
        .records()
    )
    assert (rows[1]["solver"], rows[1]["rank"], rows[1]["time to 1e-4"] > 0) == (
        "s.py:f",
        None,
        True,
    )


def test_several_folders(run):
    a, b = run(lasso_config(), out="a"), run(lasso_config(solvers=["ista", "fista"]), out="b")
    rows = sb.compare(a, b, run(lasso_config(seed=1), out="c")).tables["ranking"].records()
    assert {(row["dataset"], row["solver"]) for row in rows} == {
        ("correlated [a]", "ista [a]"), ("correlated [a]", "ista [b]"), ("correlated [a]", "fista"),
        ("correlated [c]", "ista [c]"),
    }  # fmt: skip
    assert [path.name for path in sb.plot(a, b, kinds="profile")] == ["combined-profile.png"]


def test_a_value_that_one_folder_sweeps_and_another_fixes(run):
    swept = run(lasso_config(lam_ratio=None, grid={"lam_ratio": [0.5, 0.2]}), out="a")
    rows = sb.compare(swept, run(lasso_config(solvers="fista"), out="b")).tables["pivot"].records()
    assert [(row["lam_ratio"], bool(row["fista"])) for row in rows] == [(0.5, False), (0.2, True)]


def test_means_and_paired_differences(run):
    results = run(
        {
            "problem": "recovery",
            "dataset": {"synthetic": "sparse-signal"},
            "solvers": ["omp", "lars"],
            "trials": 12,
            "repeats": 2,
        }
    )
    omp, lars = (
        results.summary.query(f"solver == '{name}' and repeat == 0").l2_error.to_numpy()
        for name in ("omp", "lars")
    )
    tables = sb.compare(results).tables
    for table, test in (
        ("means", stats.ttest_1samp(omp, 0)),
        ("differences", stats.ttest_rel(lars, omp)),
    ):
        row = tables[table].records()[0]
        assert (row["l2_error low"], row["l2_error high"]) == pytest.approx(
            test.confidence_interval()
        )


def test_names_stay_text(run):
    results = run(
        lasso_config(
            solvers=[{"ista": {"name": name}} for name in NASTY],
            dataset={**SMALL, "name": "@SUM(1)"},
        )
    )
    assert [r.solver for r in results.runs] == list(results.summary.solver) == NASTY
    comparison = sb.compare(results)
    for text in (comparison.render("csv"), (results.folder / "traces.csv").read_text()):
        assert not any(
            cell.startswith(("=", "@")) for row in csv.reader(io.StringIO(text)) for cell in row
        )
    assert r"\$\textbackslash{}bad\{\_\%\&\#" in comparison.render("latex")
    assert "<img" not in comparison.render("markdown")
    assert r"\_a\|b" in comparison.render("markdown")
    printed = cli("compare", results.folder).stdout
    assert "[bold]x[/red]" in printed
    assert "\x1b" not in printed
    drawing = sb.plot(results, kinds="convergence", format="svg")[0].read_text(encoding="utf-8")
    assert all(name in drawing for name in (r"$\bad{_%&amp;#", "_a|b", "&lt;img"))


def test_format_version_1_still_opens(here):
    results = sb.load(Path(__file__).parents[1] / "format-1")
    assert (results.manifest["format_version"], list(results.summary.solver)) == (
        1,
        ["lars", "ista"],
    )
    np.testing.assert_allclose(results.solutions[0], [2.8, -0.8])
    assert list(results.traces.objective[:2]) == pytest.approx([1.4, 0.76])
    assert results.runs[0].exhibit("iterates").shape == (2, 2)
    assert sb.compare(results).tables["ranking"].records()[0]["rank"] == 1
    assert len(sb.plot(results, out=here, kinds=["convergence", "trajectories"])) == 2


def test_a_later_format_is_refused_and_kept(run):
    manifest = run(lasso_config()).folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    for attempt in (lambda: sb.load(manifest.parent), lambda: run(lasso_config())):
        with pytest.raises(sb.InputError, match="format 2"):
            attempt()


def test_an_ellipsoids_centre_axes_and_volume_are_printed(here):
    corners = [[3, 2], [3, 0], [-1, 2], [-1, 0]]
    write(
        here / "c.yaml",
        {"problem": "ellipsoid", "dataset": {"points": corners}, "solvers": "active-set"},
    )
    printed = cli("run", "c.yaml").stdout
    report = (here / "results/c/report.html").read_text(encoding="utf-8")
    for words in ("(1, 1)", f"{4 * np.pi:.7g}", f"{8**0.5:.7g}", "(1.0000, 0.0000)"):
        assert words in printed
        assert words in report
