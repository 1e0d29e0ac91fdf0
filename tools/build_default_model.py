"""Rebuild the bundled model from a BAH folder: make model BAH=path

The same transcripts give the same weights. The model card is written by hand, from the output of
`study_default_model.py`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import demur
from demur.models.store import CARD, DATA, save_model


def build(bah: Path, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Only these two files, so that recordings or a test split beside them change nothing.
        (Path(scratch) / "split").mkdir()
        for name in ("train.txt", "val.txt"):
            shutil.copyfile(bah / "split" / name, Path(scratch) / "split" / name)
        keys = {"fit_on": "all", "start_from": None, "channels": ["language"]}
        model = demur.train(scratch, "default", out=Path(scratch) / "default", **keys)
    model.config.training.participants = []  # BAH's ids are not ours to publish
    save_model(model, target, (DATA / "default" / CARD).read_text("utf-8"))


if __name__ == "__main__":
    build(Path(sys.argv[1]), DATA / "default")
