"""A method is a model, a strategy and a memory. Which ones a benchmark runs."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from typing import Any

from rplab.cache import digest, source_digest
from rplab.errors import RplabError
from rplab.experiments.benchmark.clock import ClockDetector
from rplab.learn.detectors import CONTROL, DETECTORS
from rplab.learn.detectors.base import Detector, DetectorSettings
from rplab.learn.strategies import STRATEGIES, strategy_names
from rplab.learn.strategies.base import Strategy
from rplab.registry import REGISTERED, as_names

JOINT, WARM_START, RETRAIN, CLOCK = "joint", "warm-start", "retrain", "clock"
ALL = "all"
MODELS = ("dnn",)
MEMORIES = (500,)
QUICK = ("sketch", "ewc", "replay", "replay+distillation+ewc", "a-gem", "gdumb")
"""The default strategies: ours, a penalty, replay, the RPL paper's update, A-GEM and GDumb."""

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
    models: Any, strategies: Any, memory: int | str | Sequence[int] | None
) -> tuple[list[Method], list[Method]]:
    """Each strategy on each model that can take it; and the controls that aren't among those."""
    if isinstance(models, str | list | tuple):  # The clock is run anyway, as is the stump.
        given = as_names(models) or ()
        models = [m for m in given if not (isinstance(m, str) and m == CLOCK)] or [CONTROL]
    names, sizes = DETECTORS.names_of(models) or MODELS, _memories(memory)
    asked, wanted = [], _named(strategies)
    if CLOCK in DETECTORS or JOINT in STRATEGIES:
        raise RplabError(f"'{CLOCK}' and '{JOINT}' are controls here. Give yours another name.")
    for strategy in _strategies(wanted):
        able = [name for name in names if strategy == JOINT or DETECTORS[name].supports(strategy)]
        if not able and wanted and ALL not in wanted:
            raise RplabError(f"Strategy '{strategy}' needs a neural network, such as --models dnn.")
        parts = Method("", strategy).strategies
        is_bounded = RETRAIN not in parts and any(STRATEGIES[part].keeps_rows for part in parts)
        bounds = sizes if is_bounded else [None]
        asked += [Method(model, strategy, size) for model in able for size in bounds]
    controls = [Method(model, strategy) for model in names for strategy in (JOINT, WARM_START)]
    controls += [Method(CONTROL, JOINT), Method(CLOCK, JOINT)]
    return asked, [one for one in dict.fromkeys(controls) if one not in asked]


def _named(strategies: Any) -> list[str]:
    """Names for one strategy, a list, or a dict by name. A class gets registered."""
    strategies = [strategies] if isinstance(strategies, type) else strategies
    pairs = strategies.items() if isinstance(strategies, Mapping) else ()
    names = []
    for name, one in pairs or ((None, one) for one in as_names(strategies) or ()):
        if isinstance(one, str):
            names.append(one)
        elif isinstance(one, type) and issubclass(one, Strategy):
            STRATEGIES.register(name := name or one.__name__, one)
            names.append(name)
        else:
            raise RplabError(f"{one!r} is no strategy. Give a name, or a Strategy subclass.")
    return names


def _strategies(wanted: Sequence[str]) -> list[str]:
    found = []
    for name in wanted or (JOINT, WARM_START, *QUICK):
        if name == ALL:
            found += [JOINT, *QUICK, *(one for one in STRATEGIES if one != RETRAIN)]
        else:
            found.append(JOINT if name.casefold() == JOINT else "+".join(strategy_names(name)))
    return list(dict.fromkeys(found))


def _memories(memory: Any) -> list[int]:
    memory = MEMORIES if memory is None else memory
    given = as_names(str(memory)) if isinstance(memory, str | Number) else list(memory)
    if not given or not all(str(size).isdecimal() for size in given):
        raise RplabError(f"--memory takes whole numbers of rows, such as 0,500,5000, not {memory}.")
    return sorted({int(str(size)) for size in given})
