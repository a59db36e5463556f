# yaml-language-server: $schema=schema.json
# A fit with error bars, a bound, a fixed parameter and a robust loss. The readings are simulated.
problem: least-squares
dataset: {file: outliers.csv, target: counts, sigma: error}
model: decay.py:decay
start:
  amplitude: 50
  rate: {value: 1, min: 0}
  background: {value: 8, fixed: true}
loss: cauchy
solvers: [levenberg-marquardt, scipy]
