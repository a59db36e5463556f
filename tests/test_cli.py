import json
import os

import pytest

from tests.helpers import cli, lasso_config, write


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


def test_examples_never_replace_a_file(here):
    assert cli("examples").returncode == 0
    write(here / "configs/demo.yaml", "mine")
    assert cli("examples").returncode == 2
    assert (here / "configs/demo.yaml").read_text() == "mine"
