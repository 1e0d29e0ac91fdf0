"""What the face channel costs beside decoding alone, and whether its memory stays flat.

    python benchmarks/faces.py CLIP...

Each clip should show a face. It is looped without re-encoding, which needs ffmpeg.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import av

from demur.signals.face import face_cues, measure_face

TARGET = 2.0
TIMED_SECONDS, MEMORY_SECONDS = 20, (6, 60)


def looped(clip: Path, seconds: int, folder: Path) -> Path:
    target = folder / f"{seconds}.mkv"
    command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", str(clip), "-an"]
    subprocess.run([*command, "-t", str(seconds), "-c", "copy", str(target)], check=True)
    return target


def decode(path: Path) -> None:
    """The cheapest decoding there is: one thread, and no conversion to RGB."""
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass


def faces(path: Path) -> None:
    face_cues(measure_face(path))


def seconds_of(work, path: Path) -> float:
    start = time.perf_counter()
    work(path)
    return time.perf_counter() - start


def peak_megabytes(path: Path) -> float:
    faces(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def report_memory(clip: Path, folder: Path) -> None:
    peaks = []
    for seconds in MEMORY_SECONDS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peaks.append(fresh.submit(peak_megabytes, looped(clip, seconds, folder)).result())
    sizes = zip(peaks, MEMORY_SECONDS, strict=True)
    listed = ", ".join(f"{peak:.0f} MB for {seconds} s" for peak, seconds in sizes)
    print(f"Peak memory, {clip.name}: {listed} ({peaks[1] / peaks[0]:.2f}x)\n")


def report_speed(clip: Path, folder: Path, repeats: int) -> None:
    path = looped(clip, TIMED_SECONDS, folder)
    coverage = measure_face(path).coverage  # also loads the networks, which a batch does once
    # By turns, so that both meet the same load on the machine.
    pairs = [(seconds_of(decode, path), seconds_of(faces, path)) for _ in range(repeats)]
    alone, whole = (statistics.median(column) for column in zip(*pairs, strict=True))
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        kind = f"{stream.codec_context.name} {stream.height}p"
    kind += f", {path.stat().st_size * 8 / TIMED_SECONDS / 1e6:.1f} Mbit/s"
    verdict = "met" if whole / alone <= TARGET else "missed"
    print(
        f"| {clip.name} | {kind} | {coverage:.0%} | {alone:.2f} s | {whole:.2f} s "
        f"| {whole / alone:.2f}x | {verdict} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        # First, because a child process starts with its parent's peak.
        report_memory(options.clips[0], Path(folder))
        print(
            f"| {TIMED_SECONDS} s of | video | face | decoding | with faces | ratio | {TARGET}x |"
        )
        print("|---" * 7 + "|")
        for clip in options.clips:
            report_speed(clip, Path(folder), options.repeats)


if __name__ == "__main__":
    main()
