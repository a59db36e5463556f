"""The models of NIST's nonlinear regression datasets, and a reader for their files."""

import re

import numpy as np
from numpy import arctan, cos, exp, pi, sin


def _decays(b, x):
    return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x)


def _peaks(b, x):
    bumps = b[2] * exp(-(((x - b[3]) / b[4]) ** 2)) + b[5] * exp(-(((x - b[6]) / b[7]) ** 2))
    return b[0] * exp(-b[1] * x) + bumps


def _rational(b, x):
    split = (len(b) + 1) // 2
    return np.polyval(b[:split][::-1], x) / (1 + x * np.polyval(b[split:][::-1], x))


def _seasons(b, x):
    waves = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in waves)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda b, x: b[0] * (1 - exp(-b[1] * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x)),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _seasons,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], _peaks),
    **dict.fromkeys(["Hahn1", "Kirby2", "Thurber"], _rational),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], _decays),
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[0] * exp(-b[2] * x[1]),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
}


def read(folder, name):
    """The residual function, the two starts, the certified values and their standard errors."""
    text = (folder / f"{name}.dat").read_text()
    *starts, certified, errors = np.loadtxt(re.findall(r"(?m)^\s*b\d+ =(.*)$", text)).T
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    y, x = np.log(y) if name == "Nelson" else y, np.squeeze(x)
    return lambda b: MODELS[name](b, x) - y, starts, certified, errors
