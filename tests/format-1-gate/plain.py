"""Solvers that never change, so that their curves in the baseline stay true."""

import numpy as np

import sparsebench


def ista(problem):
    A, y, x = problem.A, problem.y, np.zeros(problem.size)
    tau = 1 / np.linalg.norm(A, 2) ** 2
    while True:
        x = x - tau * A.T @ (A @ x - y)
        x = np.sign(x) * np.maximum(abs(x) - tau * problem.lam, 0)
        yield x


@sparsebench.restarts()
def restarted(problem, budget):
    return next(x for step, x in enumerate(ista(problem), 1) if step == budget)
