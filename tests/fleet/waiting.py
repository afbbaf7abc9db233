"""Waiting for conditions, so that nothing depends on how fast the machine is."""

import time
from typing import Callable, Optional, TypeVar

import redis

T = TypeVar("T")

TIMEOUT_S = 45.0


def wait_for(condition: Callable[[], Optional[T]], what: str, timeout_s: float = TIMEOUT_S) -> T:
    """Returns the condition's first true value. A server that refuses or cannot be reached counts as "not yet"."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while True:
        try:
            value = condition()
            if value:
                return value
            last = repr(value)
        except (redis.RedisError, OSError) as error:
            last = repr(error)
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}; last saw {last}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.1)


def holds_for(condition: Callable[[], object], what: str, duration_s: float) -> None:
    """Fails if the condition is ever false within the duration: for showing that something does not happen."""
    deadline = time.monotonic() + duration_s
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)
    raise AssertionError(f"no longer true: {what}")
