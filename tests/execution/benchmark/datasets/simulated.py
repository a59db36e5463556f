import numpy as np
from benchopt import BaseDataset


class Dataset(BaseDataset):
    name = "Simulated"
    parameters = {"n, p": [(30, 5), (40, 8)], "offsets": [(0, 1)]}

    def get_data(self):
        assert isinstance(self.offsets, tuple)
        rng = np.random.default_rng(self.get_seed())
        return {"X": rng.standard_normal((self.n, self.p)), "y": rng.standard_normal(self.n)}
