# yaml-language-server: $schema=schema.json
# How the time to an accurate answer grows with the number of columns, drawn for one column of a paper.
problem: lasso
dataset: {synthetic: correlated, n: 200}
lam_ratio: 0.05
solvers: [working-set, celer, sklearn, fista]
grid:
  dataset.p: [250, 1000, 4000, 16000]
stop: {suboptimality: 1e-8, seconds: 2}
repeats: 3
plots: [scaling]
figure:
  width: 3.25
  labels: {celer: Celer, sklearn: scikit-learn, fista: FISTA}
