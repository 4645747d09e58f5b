"""A method is a model, a strategy and a memory. Which ones a benchmark runs."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rplab.cache import digest, source_digest
from rplab.errors import RplabError
from rplab.experiments.benchmark.clock import ClockDetector
from rplab.learn.detectors import CONTROL, DETECTORS
from rplab.learn.detectors.base import Detector, DetectorSettings
from rplab.learn.strategies import STRATEGIES, strategy_names
from rplab.registry import REGISTERED, as_names

JOINT, WARM_START, RETRAIN, CLOCK = "joint", "warm-start", "retrain", "clock"
MODELS = ("dnn",)
MEMORIES = (500,)
QUICK = ("ewc", "replay", "replay+distillation+ewc", "a-gem", "gdumb")
"""The default strategies: a penalty, replay, the RPL paper's update, a projection, and GDumb."""

Options = Mapping[str, float]


@dataclass(frozen=True)
class Method:
    """`joint` is no strategy of the detector's: it is given all tasks as its first."""

    model: str
    strategy: str
    memory: int | None = None
    """The most rows that it may store. None if it stores none, or all."""

    @property
    def name(self) -> str:
        """Such as `dnn replay 500`."""
        words = self.model, self.strategy, self.memory
        return " ".join(str(word) for word in words if word is not None)

    @property
    def family(self) -> type[Detector]:
        """The model's class."""
        return ClockDetector if self.model == CLOCK else DETECTORS[self.model]

    @property
    def strategies(self) -> list[str]:
        """The registered strategies that it combines."""
        return [WARM_START] if self.strategy == JOINT else strategy_names(self.strategy)

    @property
    def own_parts(self) -> list[Any]:
        """What the user registered, of its model and its strategies."""
        keys = [(DETECTORS.kind, self.model), *((STRATEGIES.kind, s) for s in self.strategies)]
        return [REGISTERED[key] for key in keys if key in REGISTERED]

    @property
    def code(self) -> str:
        """A key that changes with our source, and with the user's as far as it can be read."""
        texts = [source_digest("learn", "experiments/benchmark")]
        texts += DETECTORS.described([self.model] if self.model in DETECTORS else []).values()
        for part in self.own_parts:
            with suppress(OSError, TypeError):
                named = inspect.isclass(part) or inspect.isfunction(part)
                texts.append(inspect.getsource(part if named else type(part)))
        return digest(*texts)

    def detector(self, settings: DetectorSettings, options: Options, seed: int) -> Detector:
        """A new one. The controls are the same whatever is asked of the other methods."""
        if self.model == CLOCK:
            settings = DetectorSettings(thin=False)
        changes = {"strategy": "+".join(self.strategies), "memory": self.memory or 0, "seed": seed}
        return self.family(settings.changed(**changes, options={**settings.options, **options}))


def methods_of(
    models: Any, strategies: Sequence[str] | None, memory: int | str | Sequence[int] | None
) -> tuple[list[Method], list[Method]]:
    """Each strategy on each model that can take it; and the controls that aren't among those."""
    if isinstance(models, str | list | tuple):
        models = [m for m in as_names(models) or () if not (isinstance(m, str) and m == CLOCK)]
    names, sizes = DETECTORS.names_of(models) or MODELS, _memories(memory)
    asked = []
    for strategy in _strategies(strategies):
        able = [name for name in names if strategy == JOINT or DETECTORS[name].supports(strategy)]
        if not able and strategy in (as_names(strategies) or ()):
            raise RplabError(f"Strategy '{strategy}' needs a neural network, such as --models dnn.")
        parts = Method("", strategy).strategies
        is_bounded = RETRAIN not in parts and any(STRATEGIES[part].keeps_rows for part in parts)
        bounds = sizes if is_bounded else [None]
        asked += [Method(model, strategy, size) for model in able for size in bounds]
    controls = [Method(model, strategy) for model in names for strategy in (JOINT, WARM_START)]
    controls += [Method(CONTROL, JOINT), Method(CLOCK, JOINT)]
    return asked, [one for one in dict.fromkeys(controls) if one not in asked]


def _strategies(wanted: Sequence[str] | None) -> list[str]:
    found = []
    for name in as_names(wanted) or (JOINT, WARM_START, *QUICK):
        if name.casefold() == "all":
            found += [JOINT, *QUICK, *(one for one in STRATEGIES if one != RETRAIN)]
        else:
            found.append(JOINT if name.casefold() == JOINT else "+".join(strategy_names(name)))
    return list(dict.fromkeys(found))


def _memories(memory: int | str | Sequence[int] | None) -> list[int]:
    given: Sequence[object] = MEMORIES if memory is None else ()
    if memory is not None:
        given = as_names(str(memory)) or () if isinstance(memory, int | str) else memory
    if not given or not all(str(size).isdecimal() for size in given):
        raise RplabError(f"--memory takes whole numbers of rows, such as 0,500,5000, not {memory}.")
    return sorted({int(str(size)) for size in given})
