import numpy as np
from benchmark_utils import Descent
from benchopt.stopping_criterion import SufficientProgressCriterion


class Solver(Descent):
    name = "tolerance"
    stopping_criterion = SufficientProgressCriterion(strategy="tolerance", patience=5)

    def get_next(self, tol):
        return min(tol / 10, 1)

    def run(self, tol):
        self.w = np.zeros(len(self.b))
        while np.linalg.norm(self.H @ self.w - self.b) > max(tol, 1e-12):
            self.advance()
