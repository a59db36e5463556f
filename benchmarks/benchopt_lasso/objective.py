import numpy as np
from benchopt import BaseObjective


class Objective(BaseObjective):
    name = "Lasso"
    parameters = {"ratio": [0.1]}  # noqa: RUF012

    def set_data(self, A, y):
        self.A, self.y, self.lam = A, y, self.ratio * np.abs(A.T @ y).max()

    def get_objective(self):
        return {"A": self.A, "y": self.y, "lam": self.lam}

    def get_one_result(self):
        return {"x": np.zeros(self.A.shape[1])}

    def evaluate_result(self, x):
        r = self.y - self.A @ x
        value = 0.5 * r @ r + self.lam * np.abs(x).sum()
        shrunk = self.y - r / max(1, np.abs(self.A.T @ r).max() / self.lam)
        return {"value": value, "gap": 2 * (value + 0.5 * shrunk @ shrunk) / (self.y @ self.y) - 1}
