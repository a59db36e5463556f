problem: lasso
dataset:
  - {name: wide, synthetic: correlated, n: 40, p: 120}
  - {name: tall, synthetic: correlated, n: 500, p: 60}
  - {name: sparse, synthetic: sparse-text, n: 80, p: 200, density: 0.05}
solvers: [working-set, lars, bilevel, bilevel-gd, ista, fista, irls]
lam_ratio: 0.1
stop: {tol: 1e-8, iterations: 120}
