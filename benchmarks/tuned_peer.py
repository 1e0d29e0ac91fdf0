"""faster-whisper at its fastest, only transcribing: python benchmarks/tuned_peer.py MODEL FILE...

It imports nothing of Demur's, since it is timed as a whole process.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial


@cache
def pipeline(folder, threads):
    import av
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    # faster-whisper passes an option that PyAV no longer has.
    av.open = lambda *given, metadata_errors=None, open=av.open, **keys: open(*given, **keys)
    return BatchedInferencePipeline(WhisperModel(folder, compute_type="int8", cpu_threads=threads))


def transcribe(folder, threads, path):
    options = {"beam_size": 1, "language": "en", "word_timestamps": True}
    segments, _ = pipeline(folder, threads).transcribe(path, **options)
    return " ".join(segment.text for segment in segments)


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    model, *paths = sys.argv[1:]
    cores = len(os.sched_getaffinity(0))
    if len(paths) == 1:
        print(transcribe(model, cores, *paths))
    else:
        with ProcessPoolExecutor(cores) as pool:
            print(*pool.map(partial(transcribe, model, 1), paths), sep="\n")
