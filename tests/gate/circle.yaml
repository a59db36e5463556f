problem: circle
dataset: {synthetic: noisy-arc, m: 30, degrees: 270}
start: [2.5, 1.5, 2]
solvers: [levenberg-marquardt, gauss-newton, gradient-descent, barzilai-borwein]
