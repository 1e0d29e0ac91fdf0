import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import demur

# PyTorch's threads spin as they wait, which beside another test worker is seven times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEMUR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DEMUR_DEVICE", "cpu")
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DEMUR_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DEMUR_TEST_DATA does not name a folder of real recordings and transcripts")
    return Path(folder)


@pytest.fixture(scope="session")
def run_ffmpeg():
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is needed to make awkward files")

    def run(*arguments):
        subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)
        return Path(arguments[-1])

    return run


@pytest.fixture(scope="session")
def sample_result(private_cache):
    return demur.analyze(demur.SAMPLE)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, which keeps the models loaded: (status, out, err)."""
    from demur.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["demur", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return (exit_.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Small random encoders of the papers' architectures, by kind."""
    from tiny_encoders import build_all

    return build_all(tmp_path_factory.mktemp("encoders"))
