# yaml-language-server: $schema=schema.json
# A whole path of 100 values of λ, against the peers' own path functions, with a fifth of the rows
# held out. A call counts as accurate once its worst λ is.
problem: lasso-path
dataset: {builtin: digits, preprocess: standardize, test: 0.2}
solvers: [working-set, celer, sklearn]
repeats: 3
plots: [convergence, path]
