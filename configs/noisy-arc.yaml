# yaml-language-server: $schema=schema.json
# Six noisy points on the upper half of a circle. The step 0.2 is barely stable: with
# --set 'dataset.x=[-1,0,1,1.5,2,2.5,3,4]', eight points, gradient descent diverges.
problem: circle
dataset:
  synthetic: noisy-arc
  center: [2, 2]
  radius: 3
  x: [-1, 0, 2, 2.5, 3, 4]
  noise: 0.1
start: [2.3794, 2.2532, 3.037]
solvers:
  - gradient-descent: {step: 0.2}
  - barzilai-borwein: {step: 0.2}
  - gauss-newton
  - levenberg-marquardt
  - scipy
repeats: 5
