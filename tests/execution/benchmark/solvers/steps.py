import numpy as np
from benchmark_utils import Descent


class Solver(Descent):
    name = "steps"
    parameters = {"start": np.arange(2.0).tolist()}

    def run(self, n_iter):
        self.w = np.full(len(self.b), self.start)
        for _ in range(n_iter):
            self.advance()
