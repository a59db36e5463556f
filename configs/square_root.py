"""The square-root Lasso (Belloni, Chernozhukov & Wang 2011), with two solvers for it."""

import numpy as np

import sparsebench


class SquareRootLasso(sparsebench.Problem):
    """Minimise ‖y - Ax‖ + λ‖x‖₁. Unlike the Lasso's, a good λ does not depend on the noise."""

    def __init__(self, data, lam_ratio: float = 0.3):
        self.A, self.y, self.size = data.A, data.y, data.A.shape[1]
        self.lam = lam_ratio * np.abs(self.A.T @ self.y).max() / np.linalg.norm(self.y)

    def objective(self, x):
        return np.linalg.norm(self.y - self.A @ x) + self.lam * np.abs(x).sum()

    def gap(self, x):
        # The dual maximises y·u over ‖u‖ ≤ 1 and ‖Aᵀu‖∞ ≤ λ. The residual, shrunk, is such a u.
        r = self.y - self.A @ x
        u = r / max(np.linalg.norm(r), np.abs(self.A.T @ r).max() / self.lam)
        return self.objective(x) - self.y @ u

    def metrics(self, x):
        return {"noise_estimate": np.linalg.norm(self.y - self.A @ x) / np.sqrt(len(self.y))}


def scaled_lasso(problem):
    """Sun & Zhang (2012): in turn, estimate the noise and solve a Lasso at λ times that."""
    x = np.zeros(problem.size)
    while True:
        lam = problem.lam * np.linalg.norm(problem.y - problem.A @ x)
        x = sparsebench.lasso(problem.A, problem.y, lam, solver="lars").x
        yield x


def primal_dual(problem, balance: float = 1.0):
    """Chambolle & Pock (2011). `balance` is the primal step over the dual one, in natural units."""
    A, y = problem.A, problem.y
    norm = np.linalg.norm(A, 2)
    primal_step = balance * np.linalg.norm(y) / norm**2
    dual_step = 0.99 / (primal_step * norm**2)
    x, u = np.zeros(problem.size), np.zeros(len(y))
    while True:
        moved = x + primal_step * (A.T @ u)
        x, before = np.sign(moved) * np.maximum(np.abs(moved) - primal_step * problem.lam, 0), x
        u += dual_step * (y - A @ (2 * x - before))
        u /= max(np.linalg.norm(u), 1)
        yield x
