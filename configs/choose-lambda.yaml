# yaml-language-server: $schema=schema.json
# Which λ recovers a sparse signal best, and does the discrepancy principle find it?
problem: recovery
dataset: {synthetic: sparse-signal, n: 100, p: 200, k: 4, sigma: 0.1}
solvers: [irls]
grid:
  lam: {from: 1e-2, to: 2, num: 30, log: true}
stop: {iterations: 100}
trials: 10
plots: [lambda-error, stems, lambda-path, objective]
