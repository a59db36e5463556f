import numpy as np
from benchopt import BaseObjective


class Objective(BaseObjective):
    name = "Ridge"
    parameters = {"reg": [1.0, 10.0]}

    def skip(self, X, y):
        return (True, "too strong") if self.reg > 1000 else (False, None)

    def set_data(self, X, y):
        self.X, self.y = X, y

    def get_objective(self):
        return {"X": self.X, "y": self.y, "reg": self.reg}

    def get_one_result(self):
        return {"w": np.zeros(self.X.shape[1])}

    def evaluate_result(self, w):
        r = self.y - self.X @ w
        return {"value": (r @ r + self.reg * w @ w) / 2, "norm": np.linalg.norm(w), "note": "text"}
