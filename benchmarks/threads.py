"""`sparsebench.lasso` on two threads against one."""

import statistics

import numpy as np
from threadpoolctl import ThreadpoolController

import sparsebench as sb
from benchmarks import lasso
from benchmarks.common import lasso_datasets, race, show
from sparsebench.report.table import duration


def main():
    sb.lasso(np.eye(2), [1, 2], 1)  # so that both of its BLAS libraries are loaded
    pools, rows, ratios = ThreadpoolController(), [], []

    def solve(threads, A, y, lam):
        with pools.limit(limits=threads):
            sb.lasso(A, y, lam)

    for name, A, y in lasso_datasets():
        rows.append([name])
        for ratio in lasso.RATIOS:
            given = A, y, ratio * np.abs(A.T @ y).max()
            times = race({k: lambda k=k, given=given: solve(k, *given) for k in (1, 2)}, least=5)
            ratios.append(times[2] / times[1])
            rows[-1].append(f"{ratios[-1]:.2f} of {duration(times[1])}")
    summary = f"Geometric mean {statistics.geometric_mean(ratios):.2f}, greatest {max(ratios):.2f}."
    show("Time on two threads", ["data", *(f"λ ratio {r}" for r in lasso.RATIOS)], rows, summary)


if __name__ == "__main__":
    main()
