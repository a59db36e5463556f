# yaml-language-server: $schema=schema.json
# A model of your own, fitted to a table. The readings are simulated.
problem: least-squares
dataset: {file: decay.csv, target: counts}
model: decay.py:decay
start: {amplitude: 50, rate: 1, background: 0}
solvers: [levenberg-marquardt, scipy]
