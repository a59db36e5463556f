import numpy as np
from benchmark_utils import Descent


class Solver(Descent):
    name = "callback"
    sampling_strategy = "callback"

    def run(self, callback):
        self.w = np.zeros(len(self.b))
        while callback():
            self.advance()
