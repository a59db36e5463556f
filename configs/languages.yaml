# yaml-language-server: $schema=schema.json
# R's glmnet and a solver in C race ours. Each is skipped unless it is installed, or has been built
# with: cc -O2 -o descent descent.c -lm
problem: lasso
dataset: {synthetic: correlated, n: 200, p: 1000}
solvers:
  - working-set
  - {command: [Rscript, glmnet.R], name: glmnet}
  - {command: [./descent], name: descent in C}
lam_ratio: 0.05
repeats: 3
