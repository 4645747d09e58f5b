"""The interface of all detectors: fit, update, score, and name the attack."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from rplab.data.samples import MOST_ROWS, Samples
from rplab.errors import RplabError
from rplab.extract.classes import BENIGN
from rplab.learn.drawing import draw
from rplab.learn.memory import ExemplarMemory
from rplab.learn.sampling import covering, thin
from rplab.learn.strategies import STRATEGIES, strategy_names
from rplab.learn.strategies.base import Strategy
from rplab.settings import Options

THRESHOLD = 0.5
"""A row is malicious from this score on. It is fixed, so there is nothing to tune on test data."""
MEMORY = 5000
MAX_ATTACKS = 31
MAX_HISTORY = 100
_ROWS_AT_ONCE = 1 << 16
_ROUNDING = 1e-4
_ROWS_WITHOUT_A_DRAW = 1.1 * MOST_ROWS  # An earlier draw may have given a few more.
_THINNING = {"benign": 10}  # Benign rows for each attack row, in a new model and an update alike.

Arrays = dict[str, NDArray[Any]]


class DetectorSettings(Options):
    """How a detector learns. The defaults are those of every command."""

    model_config = ConfigDict(use_attribute_docstrings=False)  # Reading them slows `detect`.

    seed: int = Field(default=0, ge=0)
    strategy: str | None = None
    """Names joined by ``+``, or None for the family's default."""
    memory: int = Field(default=MEMORY, ge=0)
    """The most exemplars that its strategies may keep between them."""
    named: bool = True
    """A class for each attack, or else one for them all, so that attacks can't be named."""
    thin: bool = True
    """Train on a part of the benign rows, where they far outnumber the attack rows."""
    device: str = "auto"
    options: dict[str, int | float] = Field(default_factory=dict)
    """Changes to the family's ``defaults``, and to a strategy's fields, as ``ewc.strength``."""

    def with_history(self, windows: int | None) -> Self:
        """These settings for reading so many of a node's last windows. None is the family's own."""
        if windows is None:
            return self
        if not 1 <= windows <= MAX_HISTORY:
            raise RplabError(f"--history must be from 1 to {MAX_HISTORY} windows, not {windows}.")
        return self.changed(options={**self.options, "history": windows})


class Detector(ABC):
    """A family implements ``learn`` and ``predict``; with ``export`` and ``restore`` it is saved.

    The same settings and rows give the same model.
    """

    default_strategy: ClassVar[str] = "replay"
    uses_gradients: ClassVar[bool] = False
    uses_peers: ClassVar[bool] = False
    """True if it reads the graph. Other detectors are given, and store, rows without one."""
    reads_sequences: ClassVar[bool] = False
    """True if it reads ``samples.last(history)``. Other detectors with a history get summaries."""
    needs_attacks: ClassVar[bool] = True
    """False if it learns from benign rows alone."""
    defaults: ClassVar[Mapping[str, float]] = {}
    """The family's hyperparameters."""
    candidates: ClassVar[Sequence[Mapping[str, float]]] = ()
    """Changes to them for the benchmark's tuning to try, the most promising first."""

    def __init__(self, settings: DetectorSettings | None = None) -> None:
        self.settings = settings = settings or DetectorSettings()
        self.options = {**_THINNING, **self.defaults, **settings.options}
        self.strategy = "+".join(strategy_names(settings.strategy or self.default_strategy))
        if not self.supports(self.strategy):
            fitting = ", ".join(name for name in STRATEGIES if self.supports(name))
            raise RplabError(
                f"Strategy '{self.strategy}' needs a neural network. This model takes: {fitting}."
            )
        names = strategy_names(self.strategy)
        share = settings.memory // max(1, sum(STRATEGIES[name].keeps_rows for name in names))
        self.strategies = [self.new_strategy(name, share) for name in names]
        self.features: tuple[str, ...] = ()
        self.kinds: tuple[str, ...] = (BENIGN,)
        """``BENIGN``, then the attacks in the order they were learned."""
        self.tasks = 0
        """How many times it has learned."""

    @classmethod
    def supports(cls, strategy: str) -> bool:
        """Whether this combination of strategies applies to the family."""
        names = strategy_names(strategy)
        return cls.uses_gradients or not any(STRATEGIES[name].needs_gradients for name in names)

    def new_strategy(self, name: str, memory: int = 0) -> Strategy:
        """A registered strategy, with those of the options that are named after it."""
        parts = [(*option.rpartition("."), value) for option, value in self.options.items()]
        own = {field: value for owner, _, field, value in parts if owner == name}
        return STRATEGIES[name](memory=ExemplarMemory(memory, covering), **own)

    @property
    def stored_rows(self) -> int:
        """How many rows of earlier tasks its strategies hold."""
        return sum(strategy.stored_rows for strategy in self.strategies)

    @property
    def classes(self) -> int:
        """The number of columns that ``predict`` gives."""
        return len(self.kinds) if self.settings.named else 2

    @property
    def history_length(self) -> int:
        """How many of a node's last windows it reads: the option of that name, or else 1."""
        return int(self.options.get("history", 1))

    def with_context(self, samples: Samples) -> Samples:
        """The rows, with the peers and the history that it reads. More would take room to store."""
        peers = samples.peers if self.uses_peers else samples.peers[:, :0]
        return replace(samples, peers=peers, history=self.history_length)

    @abstractmethod
    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        """Learn from ``new`` under ``strategies``: from nothing if ``afresh``, else onwards."""

    @abstractmethod
    def predict(self, samples: Samples) -> NDArray[Any]:
        """Probabilities of shape (rows, ``classes``). Column 0 is benign."""

    def export(self) -> Arrays:
        """What has been learned, as plain arrays."""
        raise RplabError(f"{type(self).__name__} can't be saved: it has no 'export' method.")

    def restore(self, arrays: Arrays) -> None:
        """The reverse of ``export``. ``features`` and ``kinds`` are already set."""
        raise RplabError(f"{type(self).__name__} can't be loaded: it has no 'restore' method.")

    def training_rows(self, new: Samples) -> Samples:
        """``new``, followed by whatever the strategies add to it."""
        for strategy in self.strategies:
            new = cast(Samples, strategy.training_rows(new))
        return new

    def labels(self, samples: Samples) -> NDArray[np.int64]:
        """The column of ``predict`` that is right for each row being learned."""
        return samples.kind if self.settings.named else samples.y

    def fit(self, samples: Samples) -> Self:
        """Learn the first task."""
        if self.tasks:
            raise RplabError("This detector has been fitted. Update it, or make a new one.")
        if (self.needs_attacks and not samples.y.any()) or samples.y.all():
            missing = "benign" if samples.y.any() else "attack"
            raise RplabError(f"The training data has no {missing} rows.")
        if self.history_length > 1:
            samples.check_order()
        self.features = samples.features
        return self._learn_task(samples)

    def update(self, samples: Samples) -> Self:
        """Learn from further rows, of new attacks or known ones, without the earlier rows."""
        self._check(samples)
        if not len(samples):
            raise RplabError("There are no rows to learn from.")
        return self._learn_task(samples)

    def probabilities(self, samples: Samples) -> NDArray[np.float64]:
        """``predict``, checked and in pieces of bounded size."""
        self._check(samples)
        result = np.empty((len(samples), self.classes))
        for start in range(0, len(samples), _ROWS_AT_ONCE):
            index = np.arange(start, min(start + _ROWS_AT_ONCE, len(samples)))
            found = np.asarray(self.predict(self._as_read(samples.take(index))))
            if found.shape != (wanted := (len(index), self.classes)):
                raise RplabError(
                    f"Its predict gave the shape {found.shape}, and must give {wanted}: a row of "
                    "probabilities for each window, with that of benign first."
                )
            if not abs(found - 0.5).max() <= 0.5 + _ROUNDING:
                raise RplabError("Its predictions aren't all probabilities, from 0 to 1.")
            result[index] = found
        return result

    def score(self, samples: Samples) -> NDArray[np.float64]:
        """The probability that each row is an attack."""
        return 1 - self.probabilities(samples)[:, 0]

    def names(self, probabilities: NDArray[np.float64]) -> NDArray[np.str_]:
        """The likeliest attack for each malicious row, and ``BENIGN`` for the others."""
        kinds = self.kinds if self.settings.named else (BENIGN, "attack")
        likeliest = 1 + probabilities[:, 1:].argmax(axis=1)
        return np.array(kinds)[np.where(1 - probabilities[:, 0] >= THRESHOLD, likeliest, 0)]

    def _check(self, samples: Samples) -> None:
        if not self.tasks:
            raise RplabError("This detector hasn't been fitted.")
        if samples.features != self.features:
            missing = [name for name in self.features if name not in samples.features]
            problem = f"lacks {', '.join(missing)}" if missing else "has others, or another order"
            raise RplabError(f"The data's features aren't the model's: it {problem}.")

    def _as_read(self, samples: Samples) -> Samples:
        samples = self.with_context(samples).in_memory()
        summarises = self.history_length > 1 and not self.reads_sequences
        return samples.summarised(self.history_length) if summarises else samples

    def _learn_task(self, samples: Samples) -> Self:
        samples = samples.recode(self.kinds)
        if len(samples.kinds) - 1 > MAX_ATTACKS:
            raise RplabError(f"A model can learn at most {MAX_ATTACKS} attacks.")
        rng = np.random.default_rng([self.settings.seed, self.tasks])
        afresh = not self.tasks or any(
            strategy.restarts or (strategy.regrows and not self.uses_gradients)
            for strategy in self.strategies
        )
        if is_drawn := self.settings.thin and len(samples) > _ROWS_WITHOUT_A_DRAW:
            samples = draw(samples.runs(), samples.counts, self).samples
        if self.settings.thin:
            samples = thin(self.with_context(samples).in_memory(), self.options["benign"], rng)
        self.kinds = samples.kinds
        new = self._as_read(samples)
        if not (is_drawn or np.array_equal(new.rows, np.arange(len(new.table)))):
            new = new.detach()
        del samples  # It may be a copy as large.
        strategies = () if self.uses_gradients else self.strategies  # A network's loop calls them.
        for strategy in strategies:
            strategy.prepare(new, rng)
        self.learn(new, rng, afresh)
        for strategy in strategies:
            strategy.remember(new, rng)
        self.tasks += 1
        return self
