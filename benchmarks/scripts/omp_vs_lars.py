"""The OMP-against-LARS experiment as a plain scikit-learn script; an argument names its figure."""

import sys

import numpy as np
from sklearn.linear_model import lars_path, orthogonal_mp

n, p, sigma, trials, ks = 30, 50, 0.1, 200, range(1, 16)
rng, bound = np.random.default_rng(0), n * sigma**2


def lars(A, y):
    knots = lars_path(A, y, method="lasso")[2]
    residuals = y[:, None] - A @ knots
    last = np.argmax((residuals**2).sum(axis=0) <= bound)
    r, change = residuals[:, last - 1], residuals[:, last] - residuals[:, last - 1]
    a, b, c = change @ change, r @ change, r @ r - bound
    share = (-b - np.sqrt(max(b * b - a * c, 0))) / a if last else 1
    return knots[:, last - 1] + share * (knots[:, last] - knots[:, last - 1])


metrics = np.empty((len(ks), trials, 2, 2))
for row, k in enumerate(ks):
    for trial in range(trials):
        A, truth = rng.uniform(-1, 1, (n, p)), np.zeros(p)
        A /= np.linalg.norm(A, axis=0)
        truth[rng.permutation(p)[:k]] = rng.choice([-1, 1], k) * rng.uniform(1, 2, k)
        y = A @ truth + sigma * rng.standard_normal(n)
        for solver, x in enumerate([orthogonal_mp(A, y, tol=bound), lars(A, y)]):
            distance = 1 - np.count_nonzero(x * truth) / max(np.count_nonzero(x), k)
            metrics[row, trial, solver] = (
                np.linalg.norm(x - truth) / np.linalg.norm(truth),
                distance,
            )
means, margins = metrics.mean(axis=1), 1.96 * metrics.std(axis=1) / trials**0.5
print(means.reshape(len(ks), -1))

if sys.argv[1:]:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.1), dpi=150, layout="constrained")
    for metric, axes in enumerate(figure.subplots(1, 2)):
        for mean, margin in zip(means[..., metric].T, margins[..., metric].T, strict=True):
            axes.plot(ks, mean)
            axes.fill_between(ks, mean - margin, mean + margin, alpha=0.2)
    figure.savefig(sys.argv[1])
