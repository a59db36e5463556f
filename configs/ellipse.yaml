# yaml-language-server: $schema=schema.json
# The smallest ellipse around a plane cloud, step by step.
problem: ellipsoid
dataset: {synthetic: plane-cloud}
solvers: [wolfe-atwood, frank-wolfe]
grid:
  dataset.m: [100, 1000, 10000]
stop: {tol: 0.01}
plots: [animation, ellipse, progress]
