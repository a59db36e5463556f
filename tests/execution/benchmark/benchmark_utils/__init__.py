import numpy as np
from benchopt import BaseSolver


class Descent(BaseSolver):
    def set_objective(self, X, y, reg):
        self.H, self.b = X.T @ X + reg * np.eye(X.shape[1]), X.T @ y
        self.step = 1 / np.linalg.norm(self.H, 2)

    def advance(self):
        self.w = self.w - self.step * (self.H @ self.w - self.b)

    def get_result(self):
        return {"w": self.w}
