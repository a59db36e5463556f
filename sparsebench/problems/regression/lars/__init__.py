"""LARS: the exact, piecewise-linear path of the plain Lasso."""
