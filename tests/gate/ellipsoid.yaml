problem: ellipsoid
dataset: {synthetic: gaussian-cloud, m: 500, d: 4}
solvers: [active-set, wolfe-atwood, frank-wolfe]
stop: {iterations: 400}
