# yaml-language-server: $schema=schema.json
# Celer against smooth bilevel, on real data that needs no download.
problem: lasso
dataset:
  - {builtin: digits, preprocess: standardize}
  - {builtin: diabetes, preprocess: standardize}
solvers: [celer, bilevel, working-set]
grid:
  lam_ratio: [0.1, 0.01]
repeats: 3
plots: [convergence, solution]
