import json
import re
import resource
from pathlib import Path

import jsonschema
import pytest

import sparsebench as sb
from sparsebench import api
from sparsebench.config import plan, yaml_file
from tests.helpers import cli, lasso_config, write

CONFIGS = Path(__file__).parents[2] / "configs"
GOOD = """\
problem: lasso
dataset:
  synthetic: gaussian
  n: 10
solvers:
  - ista
  - bilevel: {memory: 5}
grid:
  lam_ratio: [0.1, 0.5]
stop: {tol: 1e-6}
"""


@pytest.fixture
def read(here):
    return lambda text, *settings: api.read_experiment(write(here / "c.yaml", text), settings)


def test_yaml_means_what_version_1_2_says():
    values = yaml_file.parse(
        "[1e-6, 1E3, no, On, y, 010, 0o10, 1:30, 1_000, 2020-01-02, '5', true, ~]", ""
    )[0]
    assert values == [
        1e-6,
        1000.0,
        "no",
        "On",
        "y",
        10,
        8,
        "1:30",
        "1_000",
        "2020-01-02",
        "5",
        True,
        None,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lasso", "laso", "line 1: problem: .*did you mean 'lasso'"),
        ("synthetic", "sinthetic", "line 3: .*did you mean 'synthetic'"),
        ("gaussian", "gausian", "line 3: dataset.synthetic: .*did you mean 'gaussian'"),
        ("n: 10", "n: 0", "line 4: dataset.n: .*greater than or equal to 1"),
        ("n: 10", "n: [1, 2]", "line 4: .*only `grid`"),
        ("n: 10", "n: true", "line 4: .*number"),
        ("n: 10", "preproces: none", "line 4: .*did you mean 'preprocess'"),
        ("n: 10", "builtin: digits", "line 3: .*exactly one of"),
        ("synthetic: gaussian\n  n: 10", "libsvm: minst", "line 3: .*did you mean 'mnist'"),
        ("synthetic: gaussian\n  n: 10", "file: nowhere.csv", "line 3: .*no file"),
        ("- ista", "- itsa", "line 6: solvers: .*did you mean 'ista'"),
        ("- ista", "- mine.py:f", "line 6: .*no file"),
        ("- ista", "- ista\n  - ista", "line 7: .*listed twice"),
        ("memory", "memroy", "line 7: solvers.bilevel.memroy: .*did you mean 'memory'"),
        ("lam_ratio", "lam_ration", "line 9: grid.lam_ration: .*did you mean 'lam_ratio'"),
        ("lam_ratio", "n", "line 9: .*'dataset.n'"),
        ("lam_ratio", "fista.step", "line 9: .*unknown solver 'fista'"),
        ("lam_ratio", "ista.step", "line 1: .*exactly one of `lam` and `lam_ratio`"),
        ("0.5]", "-1]", "line 9: .*greater than or equal to 0"),
        ("0.5]", ".nan]", "line 9: .*finite"),
        ("0.5]", "0.1]", "line 9: .*repeated"),
        ("[0.1, 0.5]", "{from: 0, to: 1, num: 3, log: true}", "line 9: .*positive"),
        ("[0.1, 0.5]", "{from: 0.1, to: 1}", "line 9: .*`num` or `step`"),
        ("tol", "toll", "line 10: stop.toll: .*did you mean 'tol'"),
        ("1e-6", "small", "line 10: stop.tol: .*number"),
        ("stop", "stopp", "line 10: stopp: .*did you mean 'stop'"),
        ("stop: {tol: 1e-6}", "plots: [convergance]", "line 10: .*did you mean 'convergence'"),
        ("stop: {tol: 1e-6}", "solvers: [ista]", "line 10: .*'solvers' repeats line 5"),
        ("stop: {tol: 1e-6}", "seed: !!python/object/apply:os.getpid []", "line 10: .*not allowed"),
        ("  n: 10", "\tn: 10", "line 4: .*tabs"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(read, old, new, message):
    with pytest.raises(sb.InputError, match=rf"c\.yaml, {message}"):
        read(GOOD.replace(old, new, 1))


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        ("---\n" + GOOD + "\n\n---\n").encode(),
        GOOD.replace("problem: lasso", "Problem: LASSO")
        .replace("ista", "ISTA")
        .replace("tol", "Tol")
        .encode(),
        GOOD.replace("  - ista\n  - bilevel", "  ista:\n  bilevel").encode(),
        GOOD.replace("n: 10", "<<: {n: 10}").encode(),
    ],
)
def test_forms_of_one_config(here, read, text):
    expected = read(GOOD)
    (here / "c.yaml").write_bytes(text)
    found = api.read_experiment(here / "c.yaml")
    assert (found.datasets, found.solvers, found.axes, found.tol) == (
        expected.datasets, expected.solvers, expected.axes, 1e-6,
    )  # fmt: skip


def test_ranges_and_the_size_of_the_plan(read):
    experiment = read(
        GOOD, "lam_ratio={from: 1e-3, to: 1, num: 4, log: true}", "grid.dataset.p={from: 5, to: 7}",
        "grid.bilevel.memory=[5, 20]", "repeats=2", "trials=3",
    )  # fmt: skip
    assert [axis.values for axis in experiment.axes] == [[0.001, 0.01, 0.1, 1], [5, 6, 7], [5, 20]]
    assert plan.count_runs(experiment) == 4 * 3 * (1 + 2) * 2 * 3


def test_set(read):
    experiment = read(GOOD, "stop.seconds=1e1", "dataset.n=7", "ista.step=0.5", "lam_ratio=0.3")
    assert (experiment.budget.seconds, experiment.datasets[0].options) == (10, {"n": 7})
    assert (experiment.solvers[0].options, experiment.axes[0].values) == ({"step": 0.5}, [0.3])
    with pytest.raises(sb.InputError, match=r"--set stop\.secs=1: .*did you mean 'seconds'"):
        read(GOOD, "stop.secs=1")


def test_paths_are_relative_to_the_config(here, run, monkeypatch):
    write(here / "études 1/mes données/é t.csv", "a,no,b\n1,2,0\n0,1,1\n")
    monkeypatch.setenv("HOME", str(here / "études 1"))
    for path in ("mes données/é t.csv", "mes données\\é t.csv", "~/mes données/é t.csv"):
        text = f"problem: lasso\nsolvers: lars\nlam: 0.5\ndataset:\n  file: {path}\n  target: no\n"
        assert list(run(write(here / "études 1/c.yaml", text)).solutions[0]) == [1.5, 0.5]


def test_a_dry_run_loads_nothing_and_writes_nothing(here):
    write(here / "broken.csv", "a,y\n1,x\n")
    result = cli(
        "run",
        write(here / "c.yaml", lasso_config(dataset={"file": "broken.csv"}, repeats=4)),
        "--dry-run",
    )
    assert (result.returncode, "4 runs" in result.stdout) == (0, True)
    assert not (here / "results").exists()


def test_the_shipped_schema_is_current_and_fits_the_configs():
    schema = json.loads((CONFIGS / "schema.json").read_text(encoding="utf-8"))
    assert schema == json.loads(api.config_schema()), "run `make schema`"
    jsonschema.Draft202012Validator.check_schema(schema)
    assert not re.search(r'"(ge|gt|le|lt)":', api.config_schema())  # which validators ignore
    for path in CONFIGS.glob("*.yaml"):
        jsonschema.validate(yaml_file.read(path)[0], schema)


@pytest.mark.parametrize(
    "wrong",
    [
        {"solver": "ista"},
        {"dataset": {"synthetic": "gaussian", "rows": 3}},
        {"dataset": {"synthetic": "gaussian", "n": 0}},
        {"repeats": 0},
        {"threads": 5000},
        {"lam_ratio": -1},
        {"stop": {"seconds": 0}},
        {"stop": {"tol": -1}},
        {"solvers": [{"ista": {"step": 0}}]},
        {"grid": {"dataset.n": {"from": 1, "to": 5, "num": 0}}},
    ],
)
def test_the_schema_refuses_what_the_runner_does(wrong):
    with pytest.raises(sb.InputError):
        api.read_experiment(lasso_config(**wrong))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(lasso_config(**wrong), json.loads(api.config_schema()))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
WIDE_TEXT = {"synthetic": "sparse-text", "n": 16_000, "p": 62_000, "density": 1e-4}
PAST_A_LIMIT = {
    "a range": (lasso_config(grid={"dataset.n": {"from": 1, "to": 1e15}}), "coarser"),
    "a product": (
        lasso_config(grid={f"dataset.{k}": {"from": 1, "to": 999} for k in "np"}),
        "coarser",
    ),
    "trials": (lasso_config(trials=10**9), "split"),
    "runs": (lasso_config(repeats=10**9), "split"),
    "size": (GOOD + "#" * 2_000_000, "file of its own"),
    "aliases": (BOMB, "aliases"),
    "depth": ("a: " + "[" * 99 + "]" * 99, "nested"),
    "a generator": (
        lasso_config(dataset={"synthetic": "gaussian", "n": 10**6, "p": 10**6}),
        "smaller",
    ),
    "standardising": (
        lasso_config(dataset={**WIDE_TEXT, "preprocess": "standardize"}),
        "normalize",
    ),
    "a ridge system": (
        lasso_config(dataset=WIDE_TEXT, solvers=[{"bilevel": {"screening": False}}]),
        "working-set",
    ),
    "decompression": (lasso_config(dataset={"file": "bomb.svm"}), "decompress it first"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_comes_a_refusal_under_a_cap_on_memory_and_time(here, case):
    import gzip

    config, way_out = PAST_A_LIMIT[case]
    (here / "bomb.svm").write_bytes(
        gzip.compress(b" " * 10**7) * (1000 if case == "decompression" else 1)
    )
    result = cli("run", write(here / "c.yaml", config), "--no-plot", preexec_fn=capped)
    assert result.returncode == 2
    assert "past the limit" in result.stderr
    assert way_out in result.stderr


def test_a_range_is_rounded_for_a_parameter_that_takes_whole_numbers():
    grid = {
        "dataset.p": {"from": 200, "to": 3000, "num": 5, "log": True},
        "lam": {"from": 1, "to": 2, "num": 3},
    }
    experiment = api.read_experiment(lasso_config(grid=grid, lam_ratio=None))
    assert [axis.values for axis in experiment.axes] == [[200, 394, 775, 1524, 3000], [1, 1.5, 2]]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("loss", None),
        ("alpha", None),
        ("sigma", None),
        ("gird", "grid"),
        ("lambda", "lam"),
        ("plot", "plots"),
    ],
)
def test_only_a_near_name_is_suggested(read, name, meant):
    with pytest.raises(sb.InputError, match=f"did you mean '{meant}'" if meant else "choose from"):
        read(f"{GOOD}\n{name}: 1")


def test_tabs_between_words_and_short_numbers():
    assert yaml_file.parse("a:\t.5e3\t# half\n1: '.5e3'", "")[0] == {"a": 500, "1": ".5e3"}
