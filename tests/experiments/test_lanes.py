"""macOS and CUDA, by pretence."""

import subprocess
import sys

import pytest

from rplab.experiments.lanes import CUDA_WORKERS, lanes_for
from rplab.learn.detectors import DETECTORS

ON_A_MAC = """
import sys
from types import SimpleNamespace
from rplab import DETECTORS
from rplab.experiments import lanes
from rplab.experiments.studies import Study

class Network(DETECTORS["stump"]):
    uses_gradients = True

def job(model):
    if model == "network":
        sys.modules["torch"] = sys  # The real one takes seconds to load.
    else:
        sys.modules.update(sklearn=None, pandas=None)  # So do these, which LightGBM can spare.
        DETECTORS[model]()
    return sorted(sys.modules.keys() & {"torch", "lightgbm"})

DETECTORS.register("network", Network)
lanes.sys = SimpleNamespace(platform="darwin", modules={})
study = Study("study", 1, 1, None, lambda *_: None)
loaded, _ = study.attempt(job, ["network", "lightgbm", "network"], "cpu", str)
assert loaded == {0: ["torch"], 1: ["lightgbm"], 2: ["torch"]}, loaded
assert not sys.modules.keys() & {"torch", "lightgbm"}
"""


def test_on_macos_no_process_of_a_study_has_both_torch_and_lightgbm():
    subprocess.run([sys.executable, "-c", ON_A_MAC], check=True)


def test_on_macos_a_booster_beside_torch_starts_no_threads(monkeypatch):
    detector = DETECTORS["lightgbm"]()
    pytest.importorskip("torch")
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr(sys, "platform", "linux")
    assert detector.threads == 8
    monkeypatch.setattr(sys, "platform", "darwin")
    assert detector.threads == 1


def test_few_processes_share_a_card_unless_jobs_says_otherwise(monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(sys, "platform", "linux")
    for device in ("auto", "cuda:0"):
        lane = lanes_for(device, jobs=None)
        assert [lane(model).most for model in ("lstm", None, "stump")] == [CUDA_WORKERS] * 2 + [
            None
        ]
    assert lanes_for("cpu", jobs=None) is None
    assert lanes_for("cuda", jobs=16) is None
