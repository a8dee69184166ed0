"""What the soak measures in each quarter, and what it means for each kind of figure to level off."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """A figure has levelled off if its last quarter's is at most `factor` times what it is held to, plus `slack`."""

    title: str
    factor: float
    slack: float
    first_compared: int = 0
    """It is held to its greatest value from this quarter to the third."""

    def is_level(self, quarters):
        return quarters[-1] <= max(quarters[self.first_compared : -1]) * self.factor + self.slack


# What grows in step with the messages is a third larger after the fourth quarter than after the third.
MEMORY = Kind("Peak resident MiB", 1, 16, first_compared=2)  # processes are killed in the first two
DISK = Kind("Peak MiB on disk", 1.1, 16)
ROWS = Kind("Rows at rest", 1.1, 50)
BYTES_KEPT = Kind("Bytes that a workspace gained for each message", 1.25, 0)
ROWS_KEPT = Kind("Rows that a workspace gained for each 100 messages", 1.25, 5)
QUARTERS = 4


class Levels:
    def __init__(self):
        self._figures = defaultdict(lambda: defaultdict(lambda: [0] * QUARTERS))

    def note(self, kind, quarter, figures):
        """Keep the greatest value of each figure in each quarter."""
        for name, value in figures.items():
            quarters = self._figures[kind][name]
            quarters[quarter] = max(quarters[quarter], value)

    def rising(self):
        """Name the figures that have not levelled off."""
        return [
            f"{name} ({kind.title})"
            for kind, figures in self._figures.items()
            for name, quarters in figures.items()
            if not kind.is_level(quarters)
        ]

    def lines(self):
        """A table for each kind. What is always nothing is left out."""
        for kind, figures in self._figures.items():
            yield f"{kind.title}, by quarter:"
            for name, quarters in figures.items():
                if max(quarters) >= 0.5:
                    values = "".join(f"{each:10,.0f}" for each in quarters)
                    yield f"  {name:<44}{values}{'' if kind.is_level(quarters) else '  RISING'}"
