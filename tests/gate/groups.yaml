problem: lasso
dataset:
  - {name: wide, synthetic: grouped, n: 40, p: 120}
  - {name: tasks, synthetic: multitask, n: 30, p: 60, tasks: 6}
  - {name: sparse, synthetic: sparse-text, n: 80, p: 200, density: 0.05}
solvers: [working-set, bilevel, fista]
lam_ratio: 0.1
intercept: true
grid:
  groups: [1, 5]
stop: {tol: 1e-8, iterations: 120}
