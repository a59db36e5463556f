"""Choose a restarted solver's budgets, so that few calls give each target's time.

Each call repeats all the work of the smaller ones. So the budgets are not tried in turn: the next
is predicted from the errors so far, until the least budget that meets each target is known within
15%. The choice never depends on the clock, so every run makes the same calls.
A repeat is only there to time them again, so it keeps just the calls that met a target first.
"""

import math
from collections.abc import Sequence

_RESOLUTION = 1.15
_LONGEST_LEAP = 2  # times the largest budget so far, plus 1
_TINY = 1e-300


class BudgetSearch:
    def __init__(self, growth: float, targets: Sequence[float], goal: float, most: int) -> None:
        """Budgets are rungs of the ladder that `growth` makes, up to the first that reaches `most`.

        The run ends at the error `goal`, whose budget need not be the least.
        """
        self._growth, self._goal = growth, goal
        self._most = self._rung_after(most - 1)
        self._targets = [target for target in targets if target >= goal]
        self._errors: dict[int, float] = {}
        self._again: list[int] = []

    def decisive(self) -> list[int]:
        """The least budget that met each target, and the one at which the curve ends."""
        met = (
            min((b for b, error in self._errors.items() if error <= target), default=None)
            for target in (*self._targets, self._goal)
        )
        return sorted({max(self._errors, default=1) if b is None else b for b in met})

    def learn_from(self, earlier: "BudgetSearch") -> None:
        """Try its decisive budgets again, and search on only if they now fall short."""
        self._errors, self._again = dict(earlier._errors), earlier.decisive()

    def report(self, budget: int, error: float) -> None:
        """The error is NaN where it cannot be measured; the budgets then climb rung by rung."""
        self._errors[budget] = error

    def next_budget(self) -> int | None:
        if self._again:
            return self._again.pop(0)
        for target in self._targets:
            enough = min((b for b, error in self._errors.items() if error <= target), default=None)
            if enough is None:
                return self._beyond(target)
            short = max((b for b in self._errors if b < enough), default=0)
            if enough > max(self._rung_after(short), _RESOLUTION * (short + 1)):
                return self._between(short, enough, target)
        if any(error <= self._goal for error in self._errors.values()):
            return None
        return self._beyond(self._goal)

    def _rung_after(self, budget: float) -> int:
        rung = 1 if self._growth > 1 else int(budget)
        while rung <= budget:
            rung = max(rung + 1, int(rung * self._growth))
        return rung

    def _crossing(self, first: int, second: int, target: float) -> float:
        """Where the error meets the target, if it falls geometrically with the budget."""
        start, end, level = (
            math.log(max(error, _TINY))
            for error in (self._errors[first], self._errors[second], target)
        )
        if not start > end:
            return math.inf
        return first + (second - first) * (start - level) / (start - end)

    def _beyond(self, target: float) -> int | None:
        tried = sorted(self._errors)
        if not tried:
            return 1
        largest = tried[-1]
        if largest >= self._most:
            return None
        guess = float(_LONGEST_LEAP * largest + 1)
        if math.isnan(self._errors[largest]):
            guess = largest
        elif worse := [b for b in tried if self._errors[b] > self._errors[largest]]:
            guess = min(guess, self._crossing(worse[-1], largest, target))
        return min(self._rung_after(max(largest, math.ceil(guess) - 1)), self._most)

    def _between(self, short: int, enough: int, target: float) -> int:
        """Near the predicted crossing, but in the middle half, so that a poor guess still gains."""
        quarter = (enough - short) / 4
        guess = min(max(self._crossing(short, enough, target), short + quarter), enough - quarter)
        rung = self._rung_after(max(short, round(guess) - 1))
        while rung >= enough:
            guess -= 1
            rung = self._rung_after(max(short, round(guess) - 1))
        return rung
