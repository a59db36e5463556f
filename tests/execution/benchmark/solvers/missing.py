import a_package_that_nobody_has
from benchopt import BaseSolver


class Solver(BaseSolver):
    name = "missing"
    requirements = ["pip::nobodys-package"]
    solve = a_package_that_nobody_has.solve
