problem: recovery
dataset: {synthetic: sparse-signal, n: 30, p: 50, k: 7}
solvers: [omp, lars, basis-pursuit]
trials: 20
