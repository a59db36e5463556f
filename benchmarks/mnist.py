"""The headline experiment through the command line, and bilevel's memory on it."""

import json
import tracemalloc

import sparsebench as sb
from benchmarks.common import CLI, HERE, OUT, command, lasso_datasets, show
from sparsebench.report.table import duration

command(*CLI, "run", HERE.parent / "configs/mnist.yaml", "--out", OUT / "mnist", "--force")
ranking = json.loads(command(*CLI, "compare", OUT / "mnist", "--format", "json"))["ranking"]
times = {row["solver"]: row["time to 1e-8"] for row in ranking}
summary = sb.load(OUT / "mnist").summary.groupby("solver").last()

((_, A, y),) = lasso_datasets("mnist")
tracemalloc.start()
sb.lasso(A, y, summary["lambda"].iloc[0], solver="bilevel")
held = 1 + tracemalloc.get_traced_memory()[1] / A.nbytes
show(
    "MNIST",
    ["solver", "time to 1e-8", "Celer's over it", "final objective"],
    [
        [name, duration(time), f"{times['celer'] / time:.1f}", f"{summary.objective[name]:.6f}"]
        for name, time in times.items()
    ],
    f"At its peak bilevel holds {held:.2f} times the dense matrix, the matrix included.",
)
