# yaml-language-server: $schema=schema.json
# A problem that is not built in, with two solvers of its own. Its gap certifies the optimum.
problem: square_root.py:SquareRootLasso
dataset: {synthetic: correlated, n: 300, p: 1000}
solvers:
  - square_root.py:scaled_lasso: {name: scaled Lasso}
  - square_root.py:primal_dual: {name: primal-dual}
grid:
  lam_ratio: [0.5, 0.3]
repeats: 3
figure:
  colors: {primal-dual: "#0072B2"}
