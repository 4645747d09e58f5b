"""Perturbation assistance for parameter approximation, PAPA (Amalapuram et al., 2023)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch
from rplab.learn.strategies.ecbrs import Ecbrs
from rplab.learn.strategies.gem import loss_gradient


@dataclass(eq=False)
class Papa(Ecbrs):
    """Replays those rows of an ECBRS memory that the next step is about to spoil.

    For the first `warm_up` steps of a task, δ = −rate · g is a virtual step on the new batch. A
    mixture of two diagonal Gaussians is fitted to those, and later δ are drawn from it. Of the
    exemplars that θ + δ misclassifies, `share` are replayed, chosen with weights 1 / m_c.

    The authors' script loads δ as the weights, which we take for a slip.
    """

    candidates = ({"share": 0.5}, {"share": 1})

    warm_up: int = 25
    share: float = 0.15
    virtual_rate: float = 0.01

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        self._virtual_steps: list[NDArray[np.float32]] = []

    def extra_loss(
        self, network: Network, batch: Minibatch, logits: Tensor, rng: np.random.Generator
    ) -> Tensor:
        return 0.0

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if not len(self.memory):
            return gradient
        weights, exemplars = network.weights(), self.memory.rows
        network.assign(weights + network.tensor(self._perturbation(network.numpy(gradient), rng)))
        verdicts = network.numpy(network.predict(exemplars)).argmax(axis=1)
        network.assign(weights)
        spoiled = np.flatnonzero(verdicts != network.labels(exemplars))
        if not len(spoiled):
            return gradient
        rarity = self.rarity()[spoiled]
        count = math.ceil(self.share * len(spoiled))
        chosen = rng.choice(spoiled, count, replace=False, p=rarity / rarity.sum())
        return gradient + loss_gradient(network, exemplars.take(chosen))

    def _perturbation(
        self, gradient: NDArray[np.float32], rng: np.random.Generator
    ) -> NDArray[np.floating]:
        if len(self._virtual_steps) < self.warm_up:
            self._virtual_steps.append(-self.virtual_rate * gradient)
            if len(self._virtual_steps) == self.warm_up:
                self._fit_mixture(rng)
            return self._virtual_steps[-1]
        part = rng.choice(len(self._shares), p=self._shares)
        noise = rng.standard_normal(len(gradient), dtype=np.float32)
        return np.asarray(self._means[part] + self._deviations[part] * noise)

    def _fit_mixture(self, rng: np.random.Generator) -> None:
        from sklearn.mixture import GaussianMixture

        steps = np.array(self._virtual_steps, dtype=np.float64)
        unit = steps.std() or 1.0  # The fit's floor on variances assumes values near 1.
        mixture = GaussianMixture(
            2, covariance_type="diag", init_params="k-means++", random_state=rng.integers(2**31)
        ).fit(steps / unit)
        self._shares = mixture.weights_
        self._means, self._deviations = unit * mixture.means_, unit * np.sqrt(mixture.covariances_)
