"""Textbook methods in plain NumPy, as a researcher would write them for a comparison."""

import numpy as np
from scipy import linalg

from sparsebench.problems.regression.textbook.ista import largest_eigenvalue


def kumar_yildirim(points):
    d, u = points.shape[1], np.zeros(len(points))
    free = np.eye(d)
    for _ in range(d):
        heights = points @ free[free.diagonal().argmax()]
        high, low = heights.argmax(), heights.argmin()
        u[[high, low]] = 1
        span = free @ (points[high] - points[low])
        free -= np.outer(span, span / (span @ span))
    return u / u.sum()


def wolfe_atwood(points, tol, steps=10**6, away=True):
    """With rank-one updates of the inverse, the Kumar-Yıldırım start, and elimination."""
    X, u = np.column_stack([points, np.ones(len(points))]), kumar_yildirim(points)
    n, core = X.shape[1], u > 0
    inverse = np.linalg.inv(X[core].T * u[core] @ X[core])
    w = np.einsum("ij,ij->i", X @ inverse, X)
    for step in range(steps):
        high, low = w.argmax(), np.where(u > 0, w, np.inf).argmin()
        above, below = w[high] / n - 1, away * (1 - w[low] / n)
        if max(above, below) <= tol:
            break
        i = high if above > below else low
        t, solved = max((w[i] - n) / ((n - 1) * w[i]), -u[i]), inverse @ X[i]
        factor = t / (1 + t * w[i])
        w = (w - factor * (X @ solved) ** 2) * (1 + t)
        inverse = (inverse - np.outer(factor * solved, solved)) * (1 + t)
        u[i] += t
        u /= 1 + t
        if step % 20 == 5:
            delta = max(w.max() / n - 1, 0)
            level = n * (1 + delta * n / 2 - np.sqrt(delta * n - delta + (delta * n) ** 2 / 4))
            if (kept := (w > level) | (u > 0)).mean() < 0.9:
                X, u, w = X[kept], u[kept], w[kept]
    return -0.5 * np.linalg.slogdet(inverse)[1] + (n - 1) / 2 * np.log(w.max() - 1)


def proximal_gradient(A, y, lam, steps, momentum):
    # Our own estimate of the norm: an SVD would cost more than all the steps.
    tau, t = 1 / largest_eigenvalue(lambda v: A.T @ (A @ v), A.shape[1]), 1.0
    x = ahead = np.zeros(A.shape[1])
    for _ in range(steps):
        moved = ahead - tau * (A.T @ (A @ ahead - y))
        previous, x = x, np.sign(moved) * np.maximum(np.abs(moved) - tau * lam, 0)
        if momentum and (ahead - x) @ (x - previous) > 0:
            t = 1.0
        last, t = t, 0.5 + np.sqrt(0.25 + t * t)
        ahead = x + (last - 1) / t * (x - previous) if momentum else x
    return x


def irls(A, y, lam, steps):
    gram, h, x = A.T @ A, A.T @ y, np.ones(A.shape[1])
    for _ in range(steps):
        x = linalg.cho_solve(linalg.cho_factor(gram + np.diag(lam / (np.abs(x) + 1e-16))), h)
    return x


def bilevel_gd(A, y, lam, steps):
    v = np.ones(A.shape[1])
    for _ in range(steps):
        slope = A.T @ np.linalg.solve(A * v**2 @ A.T + lam * np.eye(len(y)), y)
        v = v - 0.25 * v * (1 - slope**2)
    return v**2 * slope


def circle(points, p, steps, method):
    last = None
    for _ in range(steps):
        offsets = points - p[:2]
        distances = np.hypot(*offsets.T)
        J, r = (
            np.column_stack([offsets / distances[:, None], np.ones(len(points))]),
            p[2] - distances,
        )
        gradient, gamma = J.T @ r, 0.5 / len(points)
        if method == "barzilai-borwein" and last is not None:
            change = gradient - last[1]
            gamma = abs((p - last[0]) @ change) / (change @ change)
        last = p, gradient
        p = p - (
            np.linalg.solve(J.T @ J, gradient) if method == "gauss-newton" else gamma * gradient
        )
    return p
