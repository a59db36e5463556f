import json
import os
import subprocess

import pytest

from tests.helpers import COMMAND, cli, lasso_config, write


def imported(*words):
    lines = cli(*words, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_a_command_imports_only_what_it_needs(here):
    heavy = {"numba", "scipy", "sklearn", "celer", "matplotlib", "pandas"}
    assert not imported("--help") & {*heavy, "numpy", "pydantic"}
    write(here / "c.yaml", lasso_config(solvers=["working-set"], plots=[]))
    assert not imported("run", "c.yaml") & {"sklearn", "celer", "matplotlib", "pandas"}
    assert not imported("run", "c.yaml") & heavy
    assert not imported("compare", "results/c") & heavy


def test_list():
    listed = json.loads(cli("list", "--format", "json").stdout)
    assert list(listed) == ["problems", "solvers", "datasets", "figures"]
    assert (
        "memory=10"
        in next(row for row in listed["solvers"] if row["solver"] == "bilevel")["parameters"]
    )


@pytest.mark.parametrize(
    "words", [("run", "absent.yaml"), ("run", "."), ("compare", "."), ("plot", "absent"), ("run",)]
)
def test_bad_arguments_exit_2(here, words):
    result = cli(*words)
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("words", "figure"),
    [
        (["run", "c.yaml"], "results/c/figures/convergence.png"),
        (["fit", "circle", "points.csv", "--plot", "circle.png"], "circle.png"),
    ],
)
def test_figures_are_drawn_though_nobody_reads_the_output(here, words, figure):
    write(here / "c.yaml", lasso_config())
    write(here / "points.csv", "x,y\n1,0\n0,1.1\n-1,0\n0,-0.9\n0.7,0.7\n")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed_pipe:
        assert subprocess.run([*COMMAND, *words], stdout=closed_pipe).returncode == 0
    assert (here / figure).exists()


def test_examples_never_replace_a_file(here):
    assert cli("examples").returncode == 0
    write(here / "configs/demo.yaml", "mine")
    assert cli("examples").returncode == 2
    assert (here / "configs/demo.yaml").read_text() == "mine"
