# sparsebench.lasso against every peer; an iteration is one cold call at a tighter tolerance.
# It runs as it stands. `make bench` takes its datasets, and drops the peers that are far behind.
problem: lasso
dataset:
  - {name: wide, synthetic: correlated, n: 500, p: 5000}
  - {name: square, synthetic: correlated, n: 2000, p: 2000}
  - {name: tall, synthetic: correlated, n: 20000, p: 500}
  - {libsvm: leukemia, preprocess: standardize}
  - {name: riboflavin, file: data/riboflavin.bz2, preprocess: standardize}
  - {libsvm: mnist, preprocess: standardize}
  - {libsvm: w8a}
  - {libsvm: a9a}
  - {name: news20, libsvm: news20.multiclass, label: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], preprocess: normalize-rows}
solvers:
  - lasso_peers.py:ours: {name: sparsebench}
  - lasso_peers.py:sklearn_gram: {name: scikit-learn Gram}
  - lasso_peers.py:spams: {name: SPAMS}
  - skglm
  - celer: {name: Celer}
  - sklearn: {name: scikit-learn}
  - lasso_peers.py:sklearn_lars: {name: scikit-learn LARS}
  - lasso_peers.py:glmnet: {name: glmnet}
  - lasso_peers.py:adelie: {name: adelie, requirements: [adelie, "numpy<2"]}
grid:
  lam_ratio: [0.1, 0.01, 0.001]
stop: {tol: 0, suboptimality: 1e-8, iterations: 32, seconds: 30}
plots: []
