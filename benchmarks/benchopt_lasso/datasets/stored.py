import os

import numpy as np
from benchopt import BaseDataset


class Dataset(BaseDataset):
    name = "stored"

    def get_data(self):
        with np.load(os.environ["LASSO_DATA"]) as stored:
            return {"A": stored["A"], "y": stored["y"]}
