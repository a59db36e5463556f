problem: least-squares
dataset: {file: ../../configs/decay.csv}
model: ../../configs/decay.py:decay
start: [100, 0.6, 0]
solvers: [levenberg-marquardt, gauss-newton]
