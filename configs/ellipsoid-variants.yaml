# yaml-language-server: $schema=schema.json
# Both classic methods, with both starts and both updates, against the default solver.
problem: ellipsoid
dataset:
  - {synthetic: gaussian-cloud, m: 2000, d: 10}
  - {synthetic: heavy-tailed, m: 5000, d: 30}
solvers: [active-set, wolfe-atwood, frank-wolfe]
grid:
  wolfe-atwood.start: [kumar-yildirim, uniform]
  wolfe-atwood.update: [rank-one, refactor]
  frank-wolfe.start: [kumar-yildirim, uniform]
  frank-wolfe.update: [rank-one, refactor]
stop: {tol: 1e-8, iterations: 20000, seconds: 10}
plots: [convergence, ellipse]
