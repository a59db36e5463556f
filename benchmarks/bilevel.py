"""Screened bilevel against Celer, on the Lasso benchmark's cells."""

import sparsebench as sb
from benchmarks import contest, lasso
from benchmarks.common import lasso_datasets
from benchmarks.configs.lasso_peers import ladder


@ladder
def bilevel(problem, budget):
    return sb.lasso(problem.A, problem.y, problem.lam, tol=10.0**-budget, solver="bilevel").x


def cells():
    celer = {"Celer": lasso.PEERS["Celer"]}
    lasso.warm_up(celer)
    for name, A, y in lasso_datasets():
        for ratio in lasso.RATIOS:
            yield contest.cell_for(("", name, ratio), contest.posed(A, y, ratio), bilevel, celer)


if __name__ == "__main__":
    contest.show_table("Bilevel against Celer", ["data", "λ ratio"], contest.run_all(cells()), "")
