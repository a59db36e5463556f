import warnings

import numpy as np
from benchopt import BaseSolver
from celer import Lasso


class Solver(BaseSolver):
    name = "celer"
    sampling_strategy = "iteration"

    def set_objective(self, A, y, lam):
        self.A, self.y, self.alpha = A, y, lam / len(y)

    def run(self, budget):
        warnings.simplefilter("ignore")
        model = Lasso(self.alpha, max_iter=budget, tol=1e-15, fit_intercept=False)
        model.copy_X = False  # as in our own adapter
        self.x = model.fit(self.A, self.y).coef_ if budget else np.zeros(self.A.shape[1])

    def get_result(self):
        return {"x": self.x}
