"""``Network`` for PyTorch modules, on the CPU or on CUDA."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from rplab.errors import RplabError
from rplab.learn.network import Network, Tensor
from rplab.learn.resident import send

MakeOptimiser = Callable[[list[torch.nn.Parameter]], torch.optim.Optimizer]


def pick_device(name: str = "auto") -> torch.device:
    """The device called ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` is CUDA where it is present.

    Choosing CUDA turns on PyTorch's deterministic mode for the whole process. Otherwise sums over a
    graph's edges are taken in any order, and one seed gives different models.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise RplabError(f"Unknown device '{name}'. Choose from: auto, cpu, cuda, cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise RplabError(f"PyTorch sees no device '{name}'. Run 'rplab doctor', or use the CPU.")
    if device.type == "cuda" and not torch.are_deterministic_algorithms_enabled():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Read at cuBLAS's first use.
        # A user's own module may need an operation that has no deterministic form.
        torch.use_deterministic_algorithms(True, warn_only=True)
    return device


class TorchNetwork(Network):
    """A module that is already on its device. ``forward`` turns rows into its logits."""

    ops = torch

    def __init__(
        self, module: torch.nn.Module, forward: Callable[[Any], Tensor], optimiser: MakeOptimiser
    ) -> None:
        self.module = module
        self.parameters = [weight for weight in module.parameters() if weight.requires_grad]
        self.device = self.parameters[0].device
        self._forward = forward
        self._make_optimiser = optimiser
        self.restart_optimiser()

    def logits(self, rows: Any) -> Tensor:
        return self._forward(rows)

    def predict(self, rows: Any) -> Tensor:
        training = self.module.training
        self.set_training(False)
        with torch.no_grad():
            logits = self._forward(rows)
        self.set_training(training)
        return logits

    def hidden(self, rows: Any) -> Tensor:
        """The input of the last linear layer to run, if that has a row for each of ``rows``."""
        inputs: list[Tensor] = []
        layers = (part for part in self.module.modules() if isinstance(part, torch.nn.Linear))
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: inputs.extend(x)))
            usual = super().hidden(rows)
        fits = inputs and inputs[-1].ndim == 2 and len(inputs[-1]) in (len(rows), max(len(rows), 2))
        return inputs[-1][: len(rows)] if fits else usual  # A single row may have run twice.

    def set_training(self, training: bool) -> None:
        self.module.train(training)

    def gradient(self, loss: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        value = loss()
        parts = torch.autograd.grad(value, self.parameters, materialize_grads=True)
        return value.detach(), torch.cat([part.reshape(-1) for part in parts])

    def jacobian(self, outputs: Callable[[], Tensor]) -> Tensor:
        values, weights = outputs(), self.parameters
        count = len(values)
        each = torch.eye(count, device=values.device)
        parts = torch.autograd.grad(values, weights, each, allow_unused=True, is_grads_batched=True)
        columns = [
            weight.new_zeros(count, weight.numel()) if part is None else part.reshape(count, -1)
            for part, weight in zip(parts, weights, strict=True)
        ]
        return torch.cat(columns, 1)

    def restart_optimiser(self) -> None:
        self._optimiser = self._make_optimiser(self.parameters)
        self._rates = [group["lr"] for group in self._optimiser.param_groups]

    def scale_rate(self, factor: float) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = factor * rate

    def step(self, gradient: Tensor) -> None:
        for weight, part in zip(self.parameters, self.split(gradient), strict=True):
            weight.grad = part
        self._optimiser.step()

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of a flat vector in the shapes of ``parameters``."""
        parts = flat.split([weight.numel() for weight in self.parameters])
        return [part.view_as(weight) for part, weight in zip(parts, self.parameters, strict=True)]

    def weights(self) -> Tensor:
        return torch.cat([weight.detach().reshape(-1) for weight in self.parameters])

    def assign(self, weights: Tensor) -> None:
        with torch.no_grad():
            for weight, part in zip(self.parameters, self.split(weights), strict=True):
                weight.copy_(part)

    def tensor(self, array: ArrayLike) -> Tensor:
        return send(np.asarray(array, np.float32), self.device)

    def numpy(self, tensor: Tensor) -> NDArray[np.float32]:
        return np.asarray(tensor.detach().cpu().numpy())
