# yaml-language-server: $schema=schema.json
# The group Lasso on real data. Ten features of a tumour's cells are each measured three ways (mean,
# standard error and worst), and the three are chosen or dropped together.
problem: lasso
dataset: {builtin: breast-cancer, preprocess: standardize}
groups: [
  radius, texture, perimeter, area, smoothness, compactness, concavity, points, symmetry, fractal,
  radius, texture, perimeter, area, smoothness, compactness, concavity, points, symmetry, fractal,
  radius, texture, perimeter, area, smoothness, compactness, concavity, points, symmetry, fractal,
]
solvers: [working-set, celer, bilevel, fista]
grid:
  lam_ratio: [0.1, 0.01]
stop: {suboptimality: 1e-8}
repeats: 3
