"""A user's model fitted to a table."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from sparsebench.core.arrays import Array, as_floats, as_vector
from sparsebench.core.errors import InputError
from sparsebench.core.problem import Scores
from sparsebench.core.tracebacks import describe_error
from sparsebench.problems.least_squares.differences import Differences
from sparsebench.problems.least_squares.residuals import Residuals, checked_jacobian
from sparsebench.problems.least_squares.start import Start
from sparsebench.problems.least_squares.uncertainty import Uncertainty

_VECTOR_NAMES = {"p", "params", "parameters", "theta", "beta", "b", "coef", "coefs", "coefficients"}
_MOST_DRAWN = 20_000


def _caller(
    function: Callable[..., Any], start: Start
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


def _checked_sigma(sigma: Any, rows: int) -> Array:
    errors = as_vector(np.atleast_1d(as_floats(sigma, "sigma")), "sigma")
    if len(errors) not in (1, rows):
        raise InputError(f"sigma must be one number or one per point, {rows}, not {len(errors)}")
    if errors.min() <= 0:
        raise InputError(
            f"sigma must be positive, but entry {errors.argmin() + 1} is {errors.min():g}"
        )
    return np.broadcast_to(errors, rows)


class ModelFit(Residuals):
    """The residual is (model - y) / sigma, as a function of the parameters that are not fixed."""

    held_out: tuple[Array, Array] | None = None  # x and y of the test rows

    def __init__(
        self, x: Array, y: Array, sigma: Any, model: Callable[..., Any],
        jacobian: Callable[..., Any] | None, start: Start, tol: float, labels: Sequence[str] = (),
    ) -> None:  # fmt: skip
        self.x, self.y, self.labels = x, y, labels
        self.absolute_errors = sigma is not None
        self.sigma = np.ones(len(y)) if sigma is None else _checked_sigma(sigma, len(y))
        self._model, self.all_names = _caller(model, start)
        self._derivative = None if jacobian is None else _caller(jacobian, start)[0]
        settings = [start[name] for name in self.all_names] if isinstance(start, dict) else start
        self._values, lower, upper, fixed = np.array(settings, float).reshape(-1, 4).T
        self.free = np.flatnonzero(fixed == 0)
        if not len(self.free):
            raise InputError("`start` has no parameter that is free to fit")
        values = self._values[self.free]
        try:
            shape = np.shape(self.predict(x, values))
        except Exception as error:
            raise InputError(f"the model fails at the start: {describe_error(error)}") from None
        if shape not in ((), y.shape):
            raise InputError(f"the model must return one value per row, {y.shape}, not {shape}")
        super().__init__(
            self._misfit,
            None if jacobian is None else self._free_columns,
            values,
            np.array([lower[self.free], upper[self.free]]),
            tol,
            [self.all_names[j] for j in self.free],
        )
        if jacobian is not None:
            self._check_jacobian(values)

    def whole(self, p: Array) -> Array:
        """With the fixed parameters put in their places."""
        values = self._values.copy()
        values[self.free] = p
        return values

    def predict(self, x: Array, p: Array) -> Any:
        return self._model(x, self.whole(p))

    def metrics(self, x: Array) -> Scores:
        if self.held_out is None:
            return {}
        predictors, y = self.held_out
        return {"test_error": float(np.mean(np.square(self.predict(predictors, x) - y)))}

    def _misfit(self, p: Array) -> Any:
        misfit = self.predict(self.x, p) - self.y
        return misfit / self.sigma if self.absolute_errors else misfit

    def _free_columns(self, p: Array) -> Array:
        assert self._derivative is not None
        shape = len(self.y), len(self._values)
        J = checked_jacobian(self._derivative(self.x, self.whole(p)), shape)
        return J[:, self.free] / self.sigma[:, None]

    def _check_jacobian(self, p: Array) -> None:
        """Scoring uses it too, so a wrong one would make a wrong fit look converged."""
        try:
            given = self.raw_jacobian(p)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the Jacobian fails at the start: {describe_error(error)}") from None
        found = self.differences().jacobian(p, self.first_residual, True, {})
        errors, sizes = (np.linalg.norm(J, axis=0) for J in (given - found.matrix, found.matrix))
        allowed = (1e-3 + 10 * found.errors) * sizes + 1e-9 * sizes.max()
        for name, mismatch, limit in zip(self.names, errors, allowed, strict=True):
            if not mismatch <= limit:
                raise InputError(f"the Jacobian's column for {name} is not the model's derivative")

    def fit_columns(self, x: Array, uncertainty: Uncertainty) -> Scores:
        found = super().fit_columns(x, uncertainty)
        for name, value in zip(self.all_names, self._values.tolist(), strict=True):
            found.setdefault(f"fit.{name}", value)
            found.setdefault(f"stderr.{name}", 0.0)
        return found

    def exhibits(self, x: Array) -> dict[str, Array]:
        shown = slice(None, None, 1 + len(self.y) // _MOST_DRAWN)
        uncertainty = self.uncertainty(x)
        arrays = {
            "y": self.y[shown],
            "fitted": (self.raw_residual(x) * self.sigma + self.y)[shown],
            "labels": np.array(self.labels, dtype=str),
            **self.uncertainty_exhibits(uncertainty, shown),
        }
        if self.absolute_errors:
            arrays["sigma"] = self.sigma[shown]
        if self.x.ndim == 1:
            arrays["x"] = self.x[shown]
            # A smooth curve between few points, if the model accepts another x.
            fine = np.linspace(self.x.min(), self.x.max(), 300)
            for across in (fine, self.x) if len(self.y) < 200 else (self.x,):
                with contextlib.suppress(Exception):
                    arrays["curve"], arrays["band"] = self._curve(across, x, uncertainty)
                    break
        return arrays

    def _curve(self, across: Array, p: Array, uncertainty: Uncertainty) -> tuple[Array, Array]:
        """The fitted curve, and the half-width of its 95% confidence band."""

        def heights(p: Array) -> Array:
            return np.broadcast_to(np.asarray(self.predict(across, p), float), across.shape)

        fitted = heights(p)
        J = Differences(heights, self.bounds).jacobian(p, fitted, True, {}).matrix
        spread = np.sqrt(np.einsum("ij,ij->i", J @ uncertainty.covariance, J))
        quantile = stdtrit(np.inf if self.absolute_errors else uncertainty.dof, 0.975)
        order = np.argsort(across)[:: 1 + len(across) // _MOST_DRAWN]
        return np.array([across, fitted])[:, order], quantile * spread[order]
