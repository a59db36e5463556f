# yaml-language-server: $schema=schema.json
# Celer against smooth bilevel on three more sets from the LIBSVM collection.
problem: lasso
dataset:
  - {libsvm: w8a, preprocess: standardize}
  - {libsvm: connect-4, preprocess: standardize}
  - {libsvm: leukemia, preprocess: standardize}
solvers: [celer, bilevel]
grid:
  lam_ratio: [0.1]
stop: {tol: 1e-10, seconds: 60}
repeats: 3
