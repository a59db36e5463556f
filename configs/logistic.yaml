# yaml-language-server: $schema=schema.json
# Sparse logistic regression on real data: is a handwritten digit even?
problem: logistic
dataset: {builtin: digits, label: [0, 2, 4, 6, 8], preprocess: standardize}
solvers: [working-set, celer, liblinear, fista]
grid:
  lam_ratio: [0.1, 0.01]
stop: {suboptimality: 1e-8}
repeats: 3
