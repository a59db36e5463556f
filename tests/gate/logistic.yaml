problem: logistic
dataset:
  - {name: wide, synthetic: two-classes, n: 40, p: 120}
  - {name: unbalanced, synthetic: two-classes, n: 500, p: 60, share: 0.05}
solvers: [working-set, fista]
lam_ratio: 0.1
intercept: true
grid:
  groups: [1, 5]
stop: {tol: 1e-8, iterations: 120}
