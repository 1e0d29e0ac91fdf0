"""Choosing a GPU, with stand-ins for the hardware and its library. Nothing here runs on one."""

import ctypes
import sys

import ctranslate2
import pytest

import demur
from demur.compute import ctranslate, torch_device
from demur.compute.workers import parcels


@pytest.fixture
def opened(monkeypatch):
    """Two GPUs, and a system without cuBLAS. Gives the libraries that were opened by path."""
    paths = []

    def open_library(name, **_):
        if name in ctranslate.CUBLAS:
            raise OSError(f"{name}: cannot open shared object file")
        paths.append(name)

    monkeypatch.setattr(ctypes, "CDLL", open_library)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 2)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda _: {"float32"})
    monkeypatch.setattr(sys, "path", [])
    monkeypatch.delenv("DEMUR_DEVICE")
    ctranslate._usable_gpu.cache_clear()
    yield paths
    ctranslate._usable_gpu.cache_clear()


@pytest.fixture
def extra(opened, tmp_path):
    about = tmp_path / "nvidia_cublas_cu12-12.9.dist-info"
    about.mkdir()
    files = [tmp_path / name for name in ctranslate.CUBLAS]
    for file in files:
        file.touch()
    (about / "RECORD").write_text("".join(f"{file.name},,\n" for file in files))
    sys.path.append(str(tmp_path))
    return list(map(str, files))


def where_a_model_loads():
    def kind(folder, device, device_index, **_):
        return device, device_index

    return ctranslate.load_model(kind, "folder", 1, 1, lambda model: None)


def first_parcel():
    return len(next(parcels([demur.Answer("a", demur.SAMPLE)] * 64, 1)))


def test_a_gpu_without_cublas_is_not_planned_for(opened, caplog):
    assert (where_a_model_loads(), first_parcel()) == (("cpu", 0), 4)
    assert caplog.text.count("[cuda]") == 1


def test_the_extras_cublas_is_loaded(opened, extra):
    assert (where_a_model_loads(), first_parcel()) == (("cuda", 0), 16)
    assert opened == extra


@pytest.mark.parametrize(
    ("name", "place"), [("CUDA:1", ("cuda", 1)), ("cuda:2", ("cpu", 0)), ("mps", ("cpu", 0))]
)
def test_the_named_device_is_taken(name, place, extra, monkeypatch):
    monkeypatch.setenv("DEMUR_DEVICE", name)
    assert where_a_model_loads() == place


@pytest.mark.parametrize(("name", "message"), [("gpu", "not a device"), ("cuda:99", "not find")])
def test_a_wrong_device_is_named(name, message, monkeypatch):
    monkeypatch.setenv("DEMUR_DEVICE", name)
    with pytest.raises(demur.DemurError, match=message):
        torch_device.device()
