# yaml-language-server: $schema=schema.json
# Celer against smooth bilevel on MNIST (60,000 × 780). The optimum is 155915.584035.
problem: lasso
dataset:
  libsvm: mnist
  preprocess: standardize
solvers:
  - celer
  - bilevel
  - bilevel: {screening: false, name: plain bilevel}
grid:
  lam_ratio: [0.1]
stop: {tol: 1e-12, seconds: 60}
repeats: 3
