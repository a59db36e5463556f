# The limit of 140 iterations lies between what ISTA needed in release 0.1 and what it needs now.
problem: lasso
dataset: {synthetic: gaussian, n: 60, p: 20}
solvers: [plain.py:ista, plain.py:restarted, celer, skglm, sklearn]
grid: {lam_ratio: [0.1, 0.01]}
stop: {tol: 1e-8, iterations: 140}
