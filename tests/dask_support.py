import json
import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def cluster(folder):
    """A real scheduler and two workers, each a process of its own, on loopback."""
    dask, meeting = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    shared = ["--scheduler-file", meeting, "--host", "127.0.0.1", "--no-dashboard"]
    quiet = {"stderr": subprocess.DEVNULL, "cwd": folder}
    scheduler = [*dask, "scheduler", *shared, "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", *shared, "--nthreads", "1", "--no-nanny"]
    processes = [subprocess.Popen(command, **quiet) for command in (scheduler, worker, worker)]
    try:
        for _ in range(600):
            if meeting.exists() and meeting.read_text().endswith("}"):
                break
            time.sleep(0.1)
        yield json.loads(meeting.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
