"""What the benchmarks share."""

import shutil
import statistics
import subprocess
import sys
import time

import psutil

from demur.inputs.files import MEDIA_SUFFIXES
from demur.signals.cache import entry_path

DEMUR = [sys.executable, "-m", "demur"]


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def median_seconds(work, runs=5):
    return statistics.median(timed(work)[0] for _ in range(runs))


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def seconds_and_megabytes(*command):
    """The peak is that of the process and its children together, sampled every 20 ms."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.02)
    return time.perf_counter() - start, peak / 1e6


def recordings(folder):
    return sorted(
        path for path in folder.rglob("*") if path.suffix in MEDIA_SUFFIXES and path.is_file()
    )


def forget_features():
    shutil.rmtree(entry_path("00").parents[1], ignore_errors=True)


def compare(title, theirs, ours, target):
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{title}: {theirs:.2f} s against {ours:.2f} s, {theirs / ours:.2f}x ({target}x {verdict})"
    )
