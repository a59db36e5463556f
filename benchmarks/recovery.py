"""OMP, basis pursuit, and a whole Monte-Carlo experiment."""

import importlib.util
import logging
import shutil
import sys

import numpy as np
import spgl1
from sklearn.linear_model import orthogonal_mp
from threadpoolctl import threadpool_limits

import sparsebench as sb
from benchmarks.common import CLI, HERE, OUT, command, race, show, versus
from sparsebench.datasets.synthetic import sparse_signal

logging.getLogger("spgl1").setLevel(logging.ERROR)
rng, rows = np.random.default_rng(0), []


def batch_omp(n, p, signals, k, threads):
    A = sparse_signal(rng, n=n, p=p, matrix="gaussian").A
    Y = np.asfortranarray(rng.standard_normal((n, signals)))
    name, peer = "scikit-learn", lambda: orthogonal_mp(A, Y, n_nonzero_coefs=k, precompute=True)
    if importlib.util.find_spec("spams"):
        import spams

        name, peer = "SPAMS", lambda: spams.omp(Y, A, L=k, numThreads=threads)
    with threadpool_limits(threads):
        times = race(
            {"ours": lambda: sb.omp(A, Y, k=k), "peer": peer}, least=5, rest=0.2 * (threads > 1)
        )
    label = f"OMP, {n} × {p:,}, {signals:,} signals, k = {k}, {threads} thread{'s' * (threads > 1)}"
    rows.append([label, name, *versus(*times.values())])


def basis_pursuit(n, p, k, sigma):
    data = sparse_signal(rng, n=n, p=p, k=k, sigma=sigma, matrix="gaussian")
    A, y, eps = data.A, data.y, sigma * n**0.5
    exact = sb.basis_pursuit(A, y, eps=eps).x
    for tol in 10.0 ** -np.arange(3, 13):  # the loosest that gives x to six digits

        def peer(tol=tol):
            return spgl1.spgl1(
                A, y, sigma=eps, opt_tol=tol, bp_tol=tol, ls_tol=tol, iter_lim=10**4
            )[0]

        if np.linalg.norm(peer() - exact) <= 1e-6 * np.linalg.norm(exact):
            break
    times = race({"ours": lambda: sb.basis_pursuit(A, y, eps=eps), "peer": peer})
    rows.append(
        [f"Basis pursuit, {n:,} × {p:,}, k = {k}, σ = {sigma}", "spgl1", *versus(*times.values())]
    )


def experiment(*options):
    shutil.rmtree(OUT / "omp-vs-lars", ignore_errors=True)
    command(
        *CLI,
        "run",
        HERE.parent / "configs/omp-vs-lars.yaml",
        "--out",
        OUT / "omp-vs-lars",
        *options,
    )


batch_omp(256, 1024, 2000, 16, 1)
batch_omp(256, 1024, 2000, 16, 2)
batch_omp(64, 256, 20_000, 6, 1)
basis_pursuit(200, 1000, 30, 0)
basis_pursuit(200, 1000, 30, 0.01)
basis_pursuit(1000, 5000, 150, 0)
script = [sys.executable, HERE / "scripts/omp_vs_lars.py"]
for label, ours, theirs in [
    ("", ["--no-plot"], []),
    (", with its figure", [], [OUT / "script.png"]),
]:
    times = race(
        {"ours": lambda o=ours: experiment(*o), "peer": lambda t=theirs: command(*script, *t)}
    )
    rows.append(
        [
            f"OMP against LARS, 6,000 solves, whole process{label}",
            "a script",
            *versus(*times.values()),
        ]
    )
show("Sparse recovery", ["task", "peer", "ours", "its time", "ratio"], rows)
