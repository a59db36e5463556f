"""Fit the Lasso or sparse logistic regression, choosing λ by cross-validation unless it is set."""

import contextlib
import logging
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Ge

from sparsebench.config import plan
from sparsebench.config.reader import read_config
from sparsebench.config.specs import Experiment
from sparsebench.core.arrays import Array
from sparsebench.core.data import Data
from sparsebench.core.errors import ConvergenceWarning, InputError
from sparsebench.core.parameters import check_options, options_of
from sparsebench.datasets.encoding import LibsvmEncoding, TableEncoding
from sparsebench.datasets.splits import fold_numbers
from sparsebench.execution.inspection import Inspection
from sparsebench.execution.loading import Loader
from sparsebench.fitting.request import Answer, Request
from sparsebench.problems.regression.api import default_grid, solve_posed
from sparsebench.problems.regression.path import Grid
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.validation import Choice, CrossValidation, Fold, Rule, choose
from sparsebench.report.figures import figures_of
from sparsebench.report.look import Look
from sparsebench.report.table import Number, Table, number

_FOLD_TOL = 1e-6  # of the objective at zero; held-out errors are far noisier than this
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The keys that `fit` has beyond a config's."""

    folds: Annotated[int, Ge(2)] = 5
    rule: Rule = "min"


class Selection(NamedTuple):
    """The held-out errors along a grid, and the place on it of the λ that is used."""

    validation: CrossValidation
    grid: Grid
    choice: Choice
    misclassified: Array | None


def fit(request: Request) -> Answer:
    own_keys = tuple(options_of(Plan))
    document = request.document({"intercept": True, "standardize": True}, own_keys)
    with document.at():
        given = {key: document.values.pop(key) for key in own_keys if key in document.values}
        how = Plan(**check_options(Plan, given))
    has_lam = bool(document.values.keys() & {"lam", "lam_ratio"})
    if not has_lam:
        document.values["lam"] = 0.0  # stands in until one is chosen
    with contextlib.closing(Inspection()) as inspection:
        experiment = read_config(document, figures_of, inspection)
    (draw,) = plan.draws(experiment)
    if draw.spec.preprocess != "none":
        raise InputError(
            "`fit` answers in the data's units, so it takes `standardize`, not `preprocess`"
        )
    data = Loader(experiment).load(draw)[0]
    problem = experiment.kind.pose(data.protected(), experiment.tol, experiment.parameters)
    assert isinstance(problem, Regression)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        selection = _selection(problem, experiment, how, has_lam, bool(request.figure_format))
        caught.clear()  # a fold that falls short matters little; the fit itself is judged below
        if selection is not None:
            problem.lam = float(selection.grid.lams[selection.choice.place])
        result = solve_posed(problem, max_iterations=experiment.budget.iterations)
        said = [str(w.message) for w in caught if w.category is ConvergenceWarning]
        names = _feature_names(data)
        figure = None
        if request.figure_format and selection is not None:
            look = Look(**experiment.resolved.get("figure", {}))
            figure = _figure(selection, names, look, request.figure_format)
    record = _record(problem, result.x, result.intercept, names, selection)
    tables = [_coefficients(record, data), _summary(record, len(names), has_lam, how)]
    trouble = "" if result.converged else said[-1].removeprefix("did not converge: ")
    return Answer(tables, record, trouble, figure)


def _selection(
    problem: Regression, experiment: Experiment, how: Plan, has_lam: bool, is_drawn: bool
) -> Selection | None:
    """None if λ is set, and the rows cannot be divided."""
    lams = default_grid(problem) if is_drawn or not has_lam else np.empty(0)
    if has_lam:
        lams = np.unique([*lams, problem.lam])[::-1]
    grid = Grid(lams, np.full(len(lams), problem.l2))
    try:
        validation = CrossValidation(problem, _folds(problem, how.folds, experiment.seed))
        losses, misclassified = validation.errors(grid, _FOLD_TOL)
    except InputError as error:
        if not has_lam:
            raise type(error)(f"cannot choose λ: {error}, or set `lam`") from None
        _LOG.warning("There is no held-out error: %s", error)
        return None
    choice = choose(losses, how.rule)
    if has_lam:
        choice = choice._replace(place=int(np.argmax(lams == problem.lam)))
    rates = None if misclassified is None else misclassified.mean(axis=0)
    return Selection(validation, grid, choice, rates)


def _folds(problem: Regression, count: int, seed: int) -> list[Fold]:
    """Rows are shuffled, since a file is often sorted. Those with weight 0 are in no fold."""
    everyone = np.arange(problem.design.n)
    rows = everyone if problem.weights is None else np.flatnonzero(problem.weights)
    count = min(count, len(rows))
    numbers = fold_numbers(problem.y[rows], count, np.random.default_rng(seed))
    return [Fold(rows[numbers != fold], rows[numbers == fold]) for fold in range(count)]


def _feature_names(data: Data) -> list[str]:
    """Distinct. A column without a name is known by its place in the file."""
    p = data.A.shape[1]
    first = data.encoding.index_base if isinstance(data.encoding, LibsvmEncoding) else 1
    places: Any = range(first, first + p)
    if isinstance(data.encoding, TableEncoding):
        sources = data.encoding.features
        places = [
            s.position + 1 for s in sources for _ in range(len(s.levels) - 1 if s.levels else 1)
        ]
    names = data.names[:p] or [""] * p
    counts = Counter(names)

    def distinct(name: str, place: int) -> str:
        if not name:
            return f"column {place}"
        return name if counts[name] == 1 else f"{name} (column {place})"

    return [distinct(name, place) for name, place in zip(names, places, strict=True)]


def _record(
    problem: Regression, x: Array, intercept: Any, names: list[str], selection: Selection | None
) -> dict[str, Any]:
    """The features come in order of their effect over one standard deviation."""
    sizes = np.abs(problem.scaled(x)).reshape(len(x), -1).max(axis=1)
    chosen = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    record = {
        "intercept": intercept,
        "coefficients": {names[j]: x[j] for j in chosen},
        "lam": problem.lam,
        "alpha": problem.lam / problem.design.total_weight,
    }
    if selection is not None:
        means, standard_errors, place = selection.choice
        record["folds"] = len(selection.validation.folds)
        record["held_out_error"] = means[place]
        record["held_out_stderr"] = standard_errors[place]
        if selection.misclassified is not None:
            record["held_out_misclassified"] = selection.misclassified[place]
    return {**record, **problem.metrics(x)}


def _coefficients(record: dict[str, Any], data: Data) -> Table:
    tasks = np.size(record["intercept"])
    targets = data.names[data.A.shape[1] :] or [""] * tasks
    columns = (
        ["coefficient"] if tasks == 1 else [t or f"task {k}" for k, t in enumerate(targets, 1)]
    )
    rows = [
        [name, *(number(float(value), ".6g") for value in np.atleast_1d(values))]
        for name, values in [("(intercept)", record["intercept"]), *record["coefficients"].items()]
    ]
    return Table(
        "coefficients", "Chosen features, in the data's units", ["feature", *columns], rows
    )


def _summary(record: dict[str, Any], features: int, has_lam: bool, how: Plan) -> Table:
    has_classes = "held_out_misclassified" in record or "test_loss" in record
    loss = "logistic loss" if has_classes else "mean squared error"
    rows: list[list[Any]] = [
        ["features chosen", Number(f"{len(record['coefficients']):,} of {features:,}", None)],
        ["λ", number(record["lam"], ".6g")],
        ["λ / n, which is scikit-learn's alpha", number(record["alpha"], ".6g")],
    ]
    note = ""
    if "folds" in record:
        error = (
            f"{record['held_out_error']:.4g} ± {float(format(record['held_out_stderr'], '.2g')):g}"
        )
        rows.append([f"held-out {loss}", Number(error, None)])
        if has_classes:
            rows.append(
                ["held-out rows misclassified", number(record["held_out_misclassified"], ".1%")]
            )
        note = f"Held-out errors are means over {record['folds']} folds, ± their standard error."
    if not has_lam:
        rule = (
            "has the least error"
            if how.rule == "min"
            else "is the largest within a standard error of the best"
        )
        note += f" This λ {rule}."
    if "test_error" in record:
        what, style = ("rows misclassified", ".1%") if has_classes else (loss, ".4g")
        rows.append([f"test {what}", number(record["test_error"], style)])
    return Table("fit", "The fit", ["quantity", "value"], rows, note)


def _figure(selection: Selection, names: list[str], look: Look, format: str) -> bytes:
    from sparsebench.report.drawing import rendered
    from sparsebench.report.figures.lasso import validation

    columns, X = selection.validation.on_all_rows(selection.grid).used()
    loss = "mean squared error" if selection.misclassified is None else "logistic loss"
    pages = validation(
        look, selection.grid.lams, selection.choice, loss, X, [names[j] for j in columns]
    )
    return next(rendered(look, "fit", pages, format)).content
