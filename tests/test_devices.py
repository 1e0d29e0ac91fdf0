"""Choosing a GPU, with a stand-in for the hardware. Nothing here runs on one."""

import onnxruntime
import pytest

import demur
from demur.compute import sessions, torch_device


@pytest.fixture(autouse=True)
def _undecided(monkeypatch):
    monkeypatch.delenv("DEMUR_DEVICE")
    sessions._usable.cache_clear()
    yield
    sessions._usable.cache_clear()


@pytest.fixture
def gpu_package(monkeypatch):
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [sessions.CUDA, sessions.CPU]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)


@pytest.mark.parametrize(("name", "warnings"), [("", 0), ("cuda", 1)])
def test_without_the_gpu_package_only_who_asks_is_warned(name, warnings, monkeypatch, caplog):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [sessions.CPU])
    monkeypatch.setenv("DEMUR_DEVICE", name)
    assert sessions.best_device() == sessions.best_device() == sessions.PROCESSOR
    assert caplog.text.count("onnxruntime-gpu") == warnings


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_does_not_work_is_not_planned_for(gpu_package, monkeypatch, caplog):
    monkeypatch.setenv("DEMUR_DEVICE", "cuda:99")
    assert sessions.best_device() == sessions.PROCESSOR
    assert "cuda:99 cannot be used" in caplog.text


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("", sessions.Device("cuda", 0, "float16")),
        ("CUDA:1", sessions.Device("cuda", 1, "float16")),
        ("mps", sessions.PROCESSOR),
    ],
)
def test_the_named_device_is_taken(name, device, gpu_package, monkeypatch):
    monkeypatch.setattr(sessions, "CUDA", sessions.CPU)  # so the trial product really runs
    monkeypatch.setenv("DEMUR_DEVICE", name)
    assert sessions.best_device() == device


@pytest.mark.parametrize(("name", "message"), [("gpu", "not a device"), ("cuda:99", "not find")])
def test_a_wrong_device_is_named(name, message, monkeypatch):
    monkeypatch.setenv("DEMUR_DEVICE", name)
    with pytest.raises(demur.DemurError, match=message):
        torch_device.device()
