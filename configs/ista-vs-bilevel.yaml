# yaml-language-server: $schema=schema.json
# ISTA against gradient descent on the bilevel function, coefficient by coefficient.
problem: lasso
dataset: {synthetic: gaussian, n: 10, p: 20, k: 10}
lam_ratio: 0.5
seed: 4  # a draw with several non-zeros
solvers:
  - ista
  - bilevel-gd: {step: 0.05}
  - bilevel: {screening: false}
stop: {iterations: 10000}
plots: [trajectories, iterations]
