"""Timing commands, and printing the figures."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

Work = Callable[[], object]


def command(words: Sequence[str], says: str, stdin: str = "") -> Work:
    """It has to succeed and print `says`, so that a tool that did nothing cannot be the quickest."""

    def run() -> None:
        done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=600)
        if done.returncode != 0 or says not in done.stdout + done.stderr:
            raise SystemExit(f"{words} did not say {says!r}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")

    return run


def medians(works: Mapping[str, Work], rounds: int) -> dict[str, float]:
    """In milliseconds. They take turns, so that a slow spell of the machine falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            started = time.perf_counter()
            work()
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: statistics.median(taken) for name, taken in times.items()}


def heading(titles: Sequence[str]) -> None:
    print()
    row(titles)
    print("|---" * len(titles) + "|")


def row(cells: Iterable[object]) -> None:
    shown = (f"{cell:,.0f} ms" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)
