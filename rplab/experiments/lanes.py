"""Which of a study's jobs may share a process, and how many processes share a GPU."""

import shutil
import sys
from collections.abc import Callable

from rplab.jobs.local import Lane
from rplab.learn.detectors import DETECTORS

CUDA_WORKERS = 4
"""Each process opens a context of its own on the card, which takes some hundred megabytes."""


def lanes_for(device: str, jobs: int | None) -> Callable[[str | None], Lane] | None:
    """The lane of each model by its name, or of a study's own network. None if any will do.

    On macOS, PyTorch brings one OpenMP library and the boosters another. A process that has both
    crashes once it starts threads.
    """
    most = CUDA_WORKERS if jobs is None and _is_cuda(device) else None
    if most is None and sys.platform != "darwin":
        return None

    def lane(model: str | None) -> Lane:
        is_network = model is None or (model in DETECTORS and DETECTORS[model].uses_gradients)
        return Lane("networks", most) if is_network else Lane("others")

    return lane


def _is_cuda(device: str) -> bool:
    may_have_card = "torch" in sys.modules or shutil.which("nvidia-smi")  # Loading it takes 2 s.
    if device == "auto" and may_have_card:
        from rplab.learn.torch_network import pick_device

        device = str(pick_device(device))
    return device.lower().startswith("cuda")
