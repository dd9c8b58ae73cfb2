"""One way of timing for every peer, and one JSON line per result."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

CANNOT_START = 2  # The exit status of a program that can run no workload at all.

# scripts/bench --quick sets this for every peer.
WARM_UP_SECONDS, BATCH_SECONDS = (0.08, 0.02) if os.environ.get("SINTER_BENCH_QUICK") == "1" else (0.5, 0.03)

Call = Callable[[], Any]
Wait = Callable[[Any], Any]


def no_wait(_: object) -> None:
    """A call on the CPU returns when it is done."""


def seconds(call: Call, wait: Wait, repeats: int = 1) -> float:
    """Wall time per call, of calls issued back to back and awaited once."""
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
    wait(result)
    return (time.perf_counter() - start) / repeats


def steady_us(call: Call, wait: Wait) -> float:
    """Median of five batches, after a while in which the clocks can rise."""
    repeats = max(5, min(200, int(BATCH_SECONDS / seconds(call, wait, 3))))
    warm_up = 0.0
    while warm_up < WARM_UP_SECONDS:
        warm_up += repeats * seconds(call, wait, repeats)
    return round(statistics.median(seconds(call, wait, repeats) for _ in range(5)) * 1e6, 1)


def report(workload: str, peer: str, **figures: float) -> None:
    print(json.dumps({"workload": workload, "peer": peer, **figures}), flush=True)


def cannot_start(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(CANNOT_START)
