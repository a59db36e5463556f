# yaml-language-server: $schema=schema.json
# OMP against LARS on the same draws, both stopped at ε² = nσ².
problem: recovery
dataset: {synthetic: sparse-signal, n: 30, p: 50, sigma: 0.1}
solvers: [omp, lars]
grid:
  dataset.k: {from: 1, to: 15}
trials: 200
