"""What the benchmarks share."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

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


@contextmanager
def watched(pid):
    """Sample a process and its children: their peak memory, and their threads that want a core."""
    usage, done = SimpleNamespace(megabytes=0, running=[]), threading.Event()

    def sample():
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess, OSError):
                family = [root := psutil.Process(pid), *root.children(recursive=True)]
                megabytes = sum(member.memory_info().rss for member in family) / 1e6
                usage.megabytes = max(usage.megabytes, megabytes)
                states = (s for one in family for s in Path(f"/proc/{one.pid}/task").glob("*/stat"))
                usage.running.append(sum(b") R " in state.read_bytes() for state in states))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield usage
    finally:
        done.set()
        sampler.join()


def seconds_and_usage(*command):
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    with watched(process.pid) as usage:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage


def seconds_and_megabytes(*command):
    seconds, usage = seconds_and_usage(*command)
    return seconds, usage.megabytes


def recordings(folder):
    return sorted(
        path for path in folder.rglob("*") if path.suffix in MEDIA_SUFFIXES and path.is_file()
    )


def forget_features():
    shutil.rmtree(entry_path("00").parents[1], ignore_errors=True)


def run_cases(*cases):
    """Those named after DATA and VOICED on the command line, or all."""
    data, voiced = (Path(argument).resolve() for argument in sys.argv[1:3])
    for case in cases:
        if case.__name__ in sys.argv[3:] or not sys.argv[3:]:
            with tempfile.TemporaryDirectory() as scratch:
                case(data, voiced, Path(scratch))


def compare(title, theirs, ours):
    print(f"{title}: {theirs:.2f} s against {ours:.2f} s, {theirs / ours:.2f}x", flush=True)
