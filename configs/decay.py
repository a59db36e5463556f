import numpy as np


def decay(t, amplitude, rate, background):
    return amplitude * np.exp(-rate * t) + background
