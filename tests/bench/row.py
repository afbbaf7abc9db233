"""A row of the table: one measurement, taken the same way of either kind of supervisor."""

from dataclasses import dataclass
from typing import Callable, Optional

from fleet import Fleet

# How long a run waits for its outcome. One that has none by then is reported as unfinished.
PATIENCE_S = 30.0


class Unfinished(Exception):
    """The supervisors did not bring about the outcome. Any other exception is a fault of the benchmark."""


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    # Given an empty fleet and the kind of supervisor, does one run and returns its figure.
    measure: Callable[[Fleet, str], float]
    unit: str = "ms"
    more_is_better: bool = False
    # The target for the medians: Picket is this many times better, or its own figure is at most this.
    ratio: Optional[float] = None
    at_most: Optional[float] = None
    # at_most is for the worst run instead.
    every_run: bool = False
    needs_valkey: bool = False
    # The kinds whose runs are seconds of waiting, and so may overlap. Other runs have the machine to themselves.
    overlapping: tuple[str, ...] = ()
