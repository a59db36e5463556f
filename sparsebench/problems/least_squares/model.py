"""A user's model fitted to a table."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsebench.core.arrays import Array, as_dense
from sparsebench.core.errors import InputError
from sparsebench.core.problem import Data
from sparsebench.core.recorder import describe_error
from sparsebench.problems.least_squares.differences import central_differences
from sparsebench.problems.least_squares.residuals import Residuals

_VECTOR_NAMES = {"p", "params", "parameters", "theta", "beta", "b", "coef", "coefs", "coefficients"}
_MOST_DRAWN = 20_000


def _caller(
    function: Callable[..., Any], start: list[float] | dict[str, float]
) -> tuple[Callable[[Array, Array], Any], list[str]]:
    """Accept f(x, a, b, ...), f(x, p) or f(p, x). Returns a caller, and the parameters' names."""
    parameters = inspect.signature(function).parameters.values()
    arguments = [
        p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    required = [p.name for p in parameters if p.name in arguments and p.default is p.empty]
    names = list(start) if isinstance(start, dict) else [f"p{i + 1}" for i in range(len(start))]
    if isinstance(start, dict) and set(names) <= {p.name for p in parameters}:
        names = [p.name for p in parameters if p.name in start]  # the order of a Jacobian's columns
        return lambda x, p: function(x, **dict(zip(names, p, strict=True))), names
    if len(required) == 2 and (arguments[1] in ("x", "t", "X") or arguments[0] in _VECTOR_NAMES):
        return lambda x, p: function(p, x), names
    if len(required) == 2 and (len(names) > len(arguments) - 1 or arguments[1] in _VECTOR_NAMES):
        return function, names
    if not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        if isinstance(start, dict) or not len(required) <= 1 + len(names) <= len(arguments):
            raise InputError(
                f"`start` does not match {function.__name__}({', '.join(arguments)}): "
                "it needs a value for each parameter after the first"
            )
        names = arguments[1 : 1 + len(names)]
    return lambda x, p: function(x, *p), names


class ModelFit(Residuals):
    """The model gets x as a vector if the table has one predictor, and else as a matrix."""

    def __init__(
        self, data: Data, model: Callable[..., Any], jacobian: Callable[..., Any] | None,
        start: list[float] | dict[str, float], tol: float,
    ) -> None:  # fmt: skip
        predictors = as_dense(data.A)
        self.x, self.y = predictors[:, 0] if predictors.shape[1] == 1 else predictors, data.target
        self.predict, names = _caller(model, start)
        self.labels = data.names
        derivative = None if jacobian is None else _caller(jacobian, start)[0]
        values = np.array(
            [start[name] for name in names] if isinstance(start, dict) else start, float
        )
        try:
            shape = np.shape(self.predict(self.x, values.copy()))
        except Exception as error:
            raise InputError(f"the model fails at the start: {describe_error(error)}") from None
        if shape not in ((), self.y.shape):
            raise InputError(
                f"the model must return one value per row, {self.y.shape}, not {shape}"
            )
        super().__init__(
            lambda p: self.predict(self.x, p) - self.y,
            None if derivative is None else lambda p: derivative(self.x, p),
            values,
            tol,
        )
        self.names = names
        if jacobian is not None:
            self._check_jacobian(values)

    def _check_jacobian(self, p: Array) -> None:
        """Scoring uses it too, so a wrong one would make a wrong fit look converged."""
        try:
            given = self.jacobian(p)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the Jacobian fails at the start: {describe_error(error)}") from None
        found = central_differences(self.trial_residual, p, self.residual(p))
        errors, sizes = (np.linalg.norm(J, axis=0) for J in (given - found, found))
        for name, mismatch, size in zip(self.names, errors, sizes, strict=True):
            if not mismatch <= 1e-3 * size + 1e-9 * sizes.max():
                raise InputError(f"the Jacobian's column for {name} is not the model's derivative")

    def exhibits(self, x: Array) -> dict[str, Array]:
        shown = slice(None, None, 1 + len(self.y) // _MOST_DRAWN)
        arrays = {"y": self.y[shown], "fitted": (self.residual(x) + self.y)[shown]}
        arrays["labels"] = np.array(self.labels, dtype=str)
        if self.x.ndim == 1:
            arrays["x"] = self.x[shown]
            if len(self.y) < 200:
                # A smooth curve between few points, if the model accepts another x.
                fine = np.linspace(self.x.min(), self.x.max(), 300)
                with contextlib.suppress(Exception):
                    arrays["curve"] = np.array([fine, self.predict(fine, x.copy())], float)
        return arrays
