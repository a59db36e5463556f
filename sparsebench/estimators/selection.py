"""Choose `alpha`, and `l1_ratio` if there are several, by cross-validation."""

import numbers
from typing import Any, Self, get_args

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from sparsebench.core.arrays import Array, as_count, as_number, as_vector
from sparsebench.core.errors import InputError, unknown
from sparsebench.estimators.base import Penalised, Solved, as_scikit_learns_warnings, grid_of
from sparsebench.problems.regression.api import top_of_grid
from sparsebench.problems.regression.problem import Regression
from sparsebench.problems.regression.validation import CrossValidation, Fold, Rule, choose

_LEAST_ALPHA = 1e-15  # the grid, where even alpha = 0 selects nothing


class CrossValidated(Penalised):
    _losses_attribute = "mse_path_"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """As without cross-validation. `params`, such as `groups`, go to the splitter."""
        if self.rule not in get_args(Rule):
            raise InputError(unknown("rule", self.rule, get_args(Rule)))
        X, y, targets = self._validated(X, y)
        problems = self._problems(X, targets, sample_weight)
        ratios = as_vector(np.atleast_1d(self._setting("l1_ratio", 1)), "l1_ratio").tolist()
        alphas = alphas_for(problems, ratios, self.alphas, self.eps)
        total = problems[0].design.total_weight
        grids = [grid_of(*pair).times(total) for pair in zip(alphas, ratios, strict=True)]

        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        rows = np.arange(len(y))  # a splitter may give lists or masks
        folds = [Fold(rows[train], rows[test]) for train, test in splitter.split(X, y, **params)]
        jobs = None if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        with as_scikit_learns_warnings():
            validations = [CrossValidation(problem, folds, jobs) for problem in problems]
            losses = [
                np.mean([each.errors(grid, self.tol).loss for each in validations], axis=0)
                for grid in grids
            ]
            best = int(np.argmin([by_fold.mean(axis=0).min() for by_fold in losses]))
            place = choose(losses[best], self.rule).place
            fits = [each.on_all_rows(grids[best].part(place, place + 1)) for each in validations]

        self.alpha_ = alphas[best][place]
        is_made = isinstance(self.alphas, numbers.Integral)
        self.alphas_ = alphas if is_made and len(ratios) > 1 else alphas[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[best]
        setattr(self, self._losses_attribute, np.squeeze(np.swapaxes(losses, 1, 2)))
        solved = [
            Solved(fit.whole(0), fit.intercepts[0], fit.certificates[0, 1] / total, fit.iterations)
            for fit in fits
        ]
        self._keep(solved, y, X.dtype)
        return self

    def get_metadata_routing(self) -> Any:
        to_splitter = MethodMapping().add(caller="fit", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=to_splitter)


def alphas_for(problems: list[Regression], ratios: list[float], alphas: Any, eps: Any) -> Array:
    """A descending row for each `l1_ratio`, from a list of `alphas` or their number."""
    if not isinstance(alphas, numbers.Integral):
        given = np.sort(as_vector(alphas, "alphas"))[::-1]
        as_number(given[-1], "each of alphas")
        return np.tile(given, (len(ratios), 1))
    if not min(ratios):
        raise InputError("with l1_ratio = 0 no alpha selects nothing; give `alphas` as a list")
    if not (as_count(alphas, "alphas") and 0 < as_number(eps, "eps") <= 1):
        raise InputError("alphas must be at least 1, and eps above 0 and at most 1")
    top = max(top_of_grid(problem) / problem.design.total_weight for problem in problems)
    if top <= _LEAST_ALPHA:
        return np.full((len(ratios), int(alphas)), _LEAST_ALPHA)
    tops = top / np.array(ratios)
    return np.geomspace(tops, tops * eps, int(alphas)).T
