"""Any ``torch.nn.Module`` as a detector, to which every strategy applies."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch

from rplab.data.samples import Samples
from rplab.errors import RplabError
from rplab.learn.detectors.base import Arrays
from rplab.learn.detectors.neural import NeuralDetector
from rplab.learn.network import Network, Tensor
from rplab.learn.resident import send
from rplab.learn.torch_network import TorchNetwork, pick_device

_RESHAPING = ("Squeeze", "View", "Reshape")
_LEAST_PROBABILITY = 1e-7
_PROBE_ROWS = 3


class ModuleDetector(NeuralDetector):
    """``template`` is a module, or makes one from the number of features.

    It takes scaled rows of shape (rows, features), or (rows, history, features) if it
    ``reads_sequences``. One or two outputs say whether a row is an attack, and more name it too.
    """

    template: ClassVar[Any]
    default_strategy = "replay+distillation"  # A penalty that suits one network freezes another.
    defaults: ClassVar[Mapping[str, float]] = {**NeuralDetector.defaults, "update_epochs": 10}

    def build(self, seed: int) -> Network:
        device = pick_device(self.settings.device)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            module = self._new_module().eval()
            outputs, are_probabilities = self._probe(module)
        if outputs <= 2:
            self.settings = self.settings.changed(named=False)

        def forward(rows: Samples) -> Tensor:
            index = rows.last_rows(self.history_length) if self.reads_sequences else rows.rows
            if len(index) == 1:  # Batch normalisation can't train on one row.
                index = index.repeat(2, axis=0)
            values = module(self.inputs(rows)[send(index, device)]).reshape(len(index), outputs)
            if outputs == 1:
                values = torch.cat([1 - values if are_probabilities else 0 * values, values], 1)
            if values.shape[1] < self.classes:
                raise RplabError(f"It has {outputs} outputs, and there are {self.classes} classes.")
            logits = values.clamp(min=_LEAST_PROBABILITY).log() if are_probabilities else values
            return logits[: len(rows), : self.classes]

        rate, decay = self.options["rate"], self.options["decay"]
        optimiser = partial(torch.optim.AdamW, lr=rate, weight_decay=decay, fused=True)
        self.module = module.to(device)
        return TorchNetwork(self.module, forward, optimiser)

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        with torch.random.fork_rng([]):
            torch.manual_seed(int(rng.integers(2**31)))  # For dropout.
            super().learn(new, rng, afresh)

    def export_weights(self) -> Arrays:
        state = self.module.state_dict()  # The flat weights lack buffers and frozen layers.
        return {f"state/{name}": value.cpu().numpy() for name, value in state.items()}

    def restore_weights(self, arrays: Arrays) -> None:
        for name, value in self.module.state_dict().items():
            saved = arrays.get(f"state/{name}")
            if saved is None or saved.size != value.numel():
                raise RplabError(f"The module differs from the one that was saved, in {name}.")
            value.copy_(torch.tensor(saved).view_as(value))

    def _new_module(self) -> torch.nn.Module:
        make = type(self).template
        if isinstance(make, torch.nn.Module):
            return copy.deepcopy(make)
        made = make(self.input_count) if inspect.signature(make).parameters else make()
        if not isinstance(made, torch.nn.Module):
            raise RplabError(f"It makes a {type(made).__name__}, and no torch.nn.Module.")
        return made

    def _probe(self, module: torch.nn.Module) -> tuple[int, bool]:
        """The number of outputs, and whether they come from a sigmoid or a softmax."""
        shape = (_PROBE_ROWS, *[self.history_length][: self.reads_sequences], self.input_count)
        try:
            values = module.cpu()(torch.zeros(shape))
        except RuntimeError as error:
            raise RplabError(f"It can't take rows of the shape {shape}: {error}") from error
        found = tuple(values.shape) if torch.is_tensor(values) else type(values).__name__
        if found[:1] != shape[:1] or len(found) > 2:
            raise RplabError(
                f"For rows of the shape {shape} it gave {found}. It must give one tensor, of the "
                f"shape ({_PROBE_ROWS}, outputs)."
            )
        step = values.grad_fn
        while step and step.name().startswith(_RESHAPING):
            step = step.next_functions[0][0]
        squashed = bool(step) and step.name().startswith(("Sigmoid", "Softmax"))
        return values.numel() // _PROBE_ROWS, squashed
