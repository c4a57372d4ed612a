"""When chains are checked, when they stop, and which of their states are kept.

All of it depends on cycle numbers alone, never on time, so that one seed gives one result.
"""

from dataclasses import dataclass
from typing import Literal

Goal = Literal["good", "acceptable"]

MAX_CYCLES = 30_000
FIRST_CHECK = 200
_MOST_KEPT, _FEWEST_KEPT = 1000, 128
_KEPT_CELLS = 20_000_000


@dataclass(frozen=True)
class Stop:
    """Run to cycle `limit`, or with a `goal` until the first check that finds it reached."""

    limit: int
    goal: Goal | None = None

    def next_halt(self, cycle: int) -> int:
        """The first cycle after this one at which the run might end."""
        return min(next_check(cycle), self.limit) if self.goal else self.limit


def next_check(cycle: int) -> int:
    """The first check after `cycle`: 200, 220, 240 and so on, each about a tenth further."""
    check = FIRST_CHECK
    while check <= cycle:
        check += check // 100 * 10
    return check


def most_kept(taxa: int, sites: int) -> int:
    """How many states a chain may keep. A state takes about 2 bytes a site and 32 a taxon."""
    return min(max(_KEPT_CELLS // (sites + 16 * taxa), _FEWEST_KEPT), _MOST_KEPT)


def stride(cycles: int, most: int) -> int:
    """The least power of two whose multiples up to `cycles` number at most `most`.

    Each stride's multiples are among those of the last, so a growing chain only drops states.
    """
    return 1 << (cycles // (most + 1)).bit_length()
