"""What a peer is, and how one is timed."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Peer:
    """Another program's way to do one row's job."""

    name: str
    run: Callable[[], object]
    answer: Sequence[float]
    """What it computed, in the form that the suite compares with gridsight's."""
    reduced: bool = False
    """Whether it computes in 16 bits."""
    jobs: int = 1
    """How many times one run does the job."""
    seconds: float | None = None
    """The time that the answer took, for a peer that is too slow to run again."""


def timed_once(name: str, run: Callable[[], T], answer: Callable[[T], Sequence[float]]) -> Peer:
    """A peer that takes seconds, so that the run that gives its answer also gives its time."""
    start = time.perf_counter()
    made = run()
    seconds = time.perf_counter() - start
    return Peer(name, run, answer(made), seconds=seconds)


def median_seconds(peer: Peer, budget: float) -> float:
    """The median time of the job, over as many runs as start within `budget` seconds.

    There are at least two, and of two the faster counts.
    """
    if peer.seconds is not None:
        return peer.seconds
    times: list[float] = []
    end = time.perf_counter() + budget
    while (start := time.perf_counter()) < end or len(times) < 2:
        peer.run()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times) / peer.jobs
