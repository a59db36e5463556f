"""The file readers."""

import bz2
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

import sparsebench as sb
from benchmarks.common import command, race, show, versus
from sparsebench.datasets.sources import Request, read_file
from sparsebench.report.table import duration

SECOND_RUN = """
import time
from sparsebench import api
from sparsebench.execution import loading
from sparsebench.config import plan
start = time.perf_counter()
experiment = api.read_experiment({{"problem": "lasso", "solvers": "ista", "lam": 1,
                                  "dataset": {{"libsvm": "mnist", "preprocess": "{}"}}}})
loader, (draw,) = loading.Loader(experiment), plan.draws(experiment)
start = time.perf_counter()
loader.identity(draw), loader.load(draw)
print(time.perf_counter() - start)
"""

data, rows = Path(os.environ["SPARSEBENCH_DATA"]), []
with tempfile.TemporaryDirectory() as folder:
    for name in ("mnist.bz2", "news20.bz2", "riboflavin.bz2", "w8a"):
        path, content = Path(folder) / "plain", (data / name).read_bytes()
        size = path.write_bytes(bz2.decompress(content) if name.endswith(".bz2") else content)
        times = race(
            {"ours": lambda p=path: sb.read_libsvm(p), "peer": lambda p=path: load_svmlight_file(p)}
        )
        label = f"LIBSVM text, {name.removesuffix('.bz2')}, {size / 1e6:.0f} MB"
        rows.append([label, "scikit-learn", *versus(*times.values())])
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((100_000, 20))).add_prefix("v")
    with_words = table.assign(v3=np.where(table["v3"] > 0, "treated", "control"))
    for label, written, style in [
        ("commas", table, {}),
        ("decimal commas", table, {"sep": ";", "decimal": ","}),
        ("a column of words", with_words, {}),
    ]:
        written.to_csv(path, index=False, **style)
        times = race({
            "ours": lambda: read_file(Request(path, True, True)),
            "peer": lambda s=style: pd.read_csv(path, **s),
        })  # fmt: skip
        rows.append([f"Table, 100,000 × 20, {label}", "pandas", *versus(*times.values())])

raw, standard = (
    min(float(command(sys.executable, "-c", SECOND_RUN.format(method))) for _ in range(3))
    for method in ("none", "standardize")
)
summary = f"A second run on MNIST has its data in {duration(raw)}, or standardised in {duration(standard)}."
show("Reading", ["file", "peer", "ours", "its time", "ratio"], rows, summary)
