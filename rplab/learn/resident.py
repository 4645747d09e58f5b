"""Getting NumPy data to a device without making the host wait for it."""

import weakref
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

_copies: dict[tuple[int, torch.device], Tensor] = {}


def send(values: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """Queue a copy behind the device's other work. For what is small and new in each step."""
    return torch.as_tensor(values).to(device, non_blocking=True)


def resident(array: NDArray[Any], device: torch.device) -> Tensor:
    """An array that never changes, copied to the device once and kept there while it lives."""
    if device.type == "cpu":
        return torch.as_tensor(array)
    key = id(array), device
    if key not in _copies:
        _copies[key] = send(array, device)
        weakref.finalize(array, _copies.pop, key)
    return _copies[key]
