"""The exceptions and warnings that reach users."""

from collections.abc import Collection, Iterable

_LEAST_LIKENESS = 0.75  # as of two letters swapped in four
_STEM = 3  # letters, such as `lam` of `lambda`


class InputError(ValueError):
    """A config, file or argument is wrong. The message is written for the user."""


class LimitError(InputError):
    """The input is past a documented limit."""


class Unsolvable(InputError):
    """A solver found that the problem as posed has no solution."""


class Skip(InputError):
    """Raised by a solver that does not apply to this problem; the message says why."""


class BadIterate(InputError):
    """A solver gave something that cannot be scored."""


class Diverged(ArithmeticError):
    """Raised by a solver whose iterates blow up; the message names a remedy."""


class ConvergenceWarning(UserWarning):
    """A library call ended before it reached its tolerance."""


def nearest(name: object, choices: Iterable[str]) -> str | None:
    """The choice that `name` is probably a slip for."""
    import difflib

    known = {choice.lower(): choice for choice in choices}
    word = str(name).lower()
    stem = word[:_STEM]
    matches = difflib.get_close_matches(word, known, n=1, cutoff=_LEAST_LIKENESS) or [
        choice
        for choice in known
        if (len(stem) == _STEM and choice.startswith(stem)) or set(word) == set(choice)
    ]
    return known[matches[0]] if matches else None


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """Word the complaint about a name that is not among `choices`."""
    known = {choice.lower(): choice for choice in choices}
    if (meant := nearest(name, known.values())) is not None:
        return f"unknown {what} {name!r}; did you mean {meant!r}?"
    if not known:
        return f"unknown {what} {name!r}; none is accepted here"
    listed = ", ".join(list(known.values())[:20]) + (", ..." if len(known) > 20 else "")
    return f"unknown {what} {name!r}; choose from {listed}"


def spelled(name: str, choices: Iterable[str]) -> str:
    """The choice that `name` is, letter case aside; else `name` itself."""
    known = list(choices)
    return name if name in known else next((c for c in known if c.lower() == name.lower()), name)


def one_of(what: str, name: object, choices: Collection[str]) -> str:
    if (proper := spelled(str(name), choices)) not in choices:
        raise InputError(unknown(what, name, choices))
    return proper


# A note on an exception that keeps its traceback.
FROM_A_SOLVER = "raised by a solver under --debug"
