# yaml-language-server: $schema=schema.json
# A circle through four points, from a rough start.
problem: circle
dataset:
  points: [[3, 4], [3.982, 2.279], [5, 6], [6.275, 5.541]]
start: [5.5, 4.3, 1.9]
solvers:
  - gradient-descent: {step: 0.1}
  - barzilai-borwein: {step: 0.1}
  - gauss-newton
  - levenberg-marquardt
  - scipy
repeats: 5
