# yaml-language-server: $schema=schema.json
# The rate of exact recovery without noise, over δ = n/p and ρ = k/n.
problem: recovery
dataset: {synthetic: sparse-signal, matrix: gaussian, p: 200, sigma: 0}
solvers: [basis-pursuit, omp]
grid:
  dataset.delta: {from: 0.05, to: 0.95, step: 0.05}
  dataset.rho: {from: 0.05, to: 0.95, step: 0.05}
trials: 10
