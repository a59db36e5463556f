"""The suboptimalities at which solvers are timed, ranked and gated."""

STANDARD = 1e-4, 1e-6, 1e-8
_TIGHTEST_DEFAULT = 1e-10  # of the problems' tolerances, which are set below the standard targets
_MEASURABLE = 1e-12  # a reference optimum is seldom certified much further


def targets_for(tol: float, suboptimality: float | None) -> tuple[float, ...]:
    """From the loosest down to the accuracy at which these stopping rules end a run."""
    asked = max(tol, suboptimality or 0.0)
    chosen = suboptimality is not None or not _TIGHTEST_DEFAULT <= asked < STANDARD[-1]
    if asked < _MEASURABLE or not chosen:
        return STANDARD
    return (*(target for target in STANDARD if target > asked), asked)


def target_name(target: float) -> str:
    digits, exponent = f"{target:.2e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"
