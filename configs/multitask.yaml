# yaml-language-server: $schema=schema.json
# Celer against smooth bilevel on the multitask problems of Poon and Peyré (2021).
problem: lasso
dataset:
  - {name: "300 × 1000, 100 tasks", synthetic: multitask, n: 300, p: 1000, tasks: 100, k: 5}
  - {name: "50 × 1200, 20 tasks", synthetic: multitask, n: 50, p: 1200, tasks: 20, k: 10}
  - {name: "30 × 1000, 100 tasks", synthetic: multitask, n: 30, p: 1000, tasks: 100, k: 5}
solvers:
  - celer
  - bilevel
  - bilevel: {screening: false, name: plain bilevel}
  - fista
grid:
  lam_ratio: [0.1, 0.05, 0.02, 0.01]
stop: {suboptimality: 1e-8, seconds: 10}
plots: [convergence]
