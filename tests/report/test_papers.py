"""The pivot table, LaTeX that compiles, and the sentence on who won."""

import shutil
import subprocess

import pytest

import sparsebench as sb
from tests.helpers import SMALL, cli, lasso_config, write
from tests.report.test_tables import NASTY

# Each call takes the next of its pauses, counted in a file since nothing else outlives a run.
PAUSING = """
import time, sparsebench

def solve(problem, pauses, counter):
    with open(counter, "a") as file:
        file.write("x")
        time.sleep(pauses[file.tell() % len(pauses)])
    yield sparsebench.lasso(problem.A, problem.y, problem.lam, solver="lars").x
"""


@pytest.fixture
def race(run, here):
    write(here / "s.py", PAUSING)

    def of(repeats=3, **pauses):
        solvers = [
            {"s.py:solve": {"name": name, "pauses": values, "counter": name}}
            for name, values in pauses.items()
        ]
        return run(lasso_config(solvers=solvers, repeats=repeats, lam=2.5, lam_ratio=None))

    return of


def test_a_clear_winner(race):
    results = race(slow=[0.4], quick=[0.1])
    comparison = sb.compare(results, target=1e-5)
    (row,) = comparison.tables["pivot"].records()
    assert row["speed-up"] == row["slow ratio"] == row["slow"] / row["quick"]
    printed = cli("compare", results.folder, "--table", "pivot", "--format", "markdown").stdout
    assert printed.split("\n")[4].split("|")[3].strip().startswith("**")
    assert printed.count("**") == 2
    sentence = comparison.verdict
    assert sentence.startswith("quick was fastest to 1e-5")
    assert f"{row['speed-up']:.3g} times as fast as slow; at λ = 2.5 the optimum is" in sentence
    assert f"{results.summary.optimum[0]:.10g}" in sentence


def test_no_winner_is_claimed_when_repeats_overlap(race):
    comparison = sb.compare(race(steady=[0.2], erratic=[0.01, 0.02, 0.5]))
    assert comparison.verdict.startswith("There is no clear winner")
    assert comparison.render("latex", "pivot").count(r"\textbf") == 2


def test_run_ends_with_the_sentence(here):
    config = lasso_config(solvers=["fista", {"ista": {"step": 1e-7}}], stop={"iterations": 900})
    printed = cli("run", write(here / "c.yaml", config), "--no-plot").stdout
    assert printed.splitlines()[-1].startswith("fista alone reached 1e-8 in ")


def test_a_winner_over_trials_must_be_significant(run, here):
    config = {
        "problem": "recovery",
        "dataset": {"synthetic": "sparse-signal", "k": 2},
        "trials": 40,
    }
    clear = sb.compare(run({**config, "solvers": ["lars", "omp"]}))
    assert clear.verdict.startswith("omp had the lowest mean")
    assert "**-0." in clear.render("markdown", "differences")
    write(here / "s.py", "def broken(problem):\n    raise ValueError")
    assert (
        "the only solver" in sb.compare(run({**config, "solvers": ["omp", "s.py:broken"]})).verdict
    )
    twins = sb.compare(run({**config, "solvers": ["omp", {"omp": {"name": "twin"}}]}))
    assert twins.verdict.startswith("There is no clear winner")
    assert "**" not in twins.render("markdown", "differences")


@pytest.fixture
def compiled(here):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def log_of(body):
        start = "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
        write(here / "t.tex", start + body + "\n\\end{document}")
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "t.tex"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    return log_of


def test_the_catalogue_compiles(compiled):
    compiled(cli("list", "--format", "latex").stdout)


def test_any_label_compiles_and_the_pivot_fits_the_page(run, compiled):
    names = [*NASTY, "ρ=0.8", "ℓ₁ Größe ąþ 中文 😀", "ΑΩς µ ½ x²", "W" * 20]
    config = lasso_config(
        solvers=[{"lars": {"name": name}} for name in names],
        dataset={**SMALL, "name": "ρ=0.8, a name long enough to be wrapped over lines"},
        grid={"dataset.n": {"from": 20, "to": 64}},
    )
    comparison = sb.compare(run(config))
    compiled(comparison.render("latex"))
    pivot = comparison.render("latex", "pivot")
    assert r"$\rho$=0.8" in pivot
    assert "Overfull" not in compiled(pivot)


def test_the_tables_of_fits_compile(run, compiled):
    results = run({"problem": "circle", "dataset": {"synthetic": "noisy-arc"}})
    text = sb.compare(results).render("latex")
    assert r"$\chi$" in text
    compiled(text)
