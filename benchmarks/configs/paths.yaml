# The settings that every race of benchmarks/paths.py shares; it sets the data and the solver.
problem: lasso-path
dataset: {builtin: diabetes}
lam_min_ratio: 0.01
stop: {suboptimality: 1e-8}
