"""Timing, peak memory and Markdown tables for the benchmarks."""

import argparse
import ctypes
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def best_times(
    *calls: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Shortest time of each call, in seconds. The calls take turns, so that load affects them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            start = clock()
            call()
            best[index] = min(best[index], clock() - start)
    return best


def peak_memory(call: Callable[[], object]) -> int:
    """Bytes by which the call raises this process's resident memory at its peak, C++ included. Linux only."""

    def kibibytes(field: str) -> int:
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])

    ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier calls freed would hide this one's
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = kibibytes("VmRSS")
    call()
    return 1024 * (kibibytes("VmHWM") - before)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def print_chosen(description: str, tables: Sequence[Callable[[range], None]], seeds: range) -> None:
    """Print the tables that the command line names, or all, with the seeds that it gives, or these."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", default=list(by_name))
    parser.add_argument("--seeds", type=int, default=len(seeds))
    parser.add_argument("--first-seed", type=int, default=seeds.start)
    arguments = parser.parse_args()
    for name in arguments.tables:
        by_name[name](range(arguments.first_seed, arguments.first_seed + arguments.seeds))
