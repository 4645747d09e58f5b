"""The defining properties of A-GEM, ER-ACE, MIR, GDumb, iCaRL and generative replay."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from torch.nn.functional import cross_entropy

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import THRESHOLD, DetectorSettings
from rplab.learn.memory import ExemplarMemory
from rplab.learn.mixtures import Mixture
from rplab.learn.storage import load_detector, save_detector, stored_bytes
from rplab.learn.strategies import STRATEGIES
from rplab.learn.strategies.base import Minibatch
from rplab.learn.strategies.gem import loss_gradient
from rplab.learn.strategies.icarl import herd
from rplab.learn.torch_network import TorchNetwork
from tests.learn.test_detectors import accuracy, make
from tests.learn.toy import FEATURES, toy

OLD, NEW = toy("a", rows=10), toy("b", seed=1, rows=10).recode(("none", "a"))
BATCH = Minibatch(NEW, np.arange(len(NEW)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def network():
    torch.manual_seed(0)
    layer = torch.nn.Linear(4, 3)
    network = TorchNetwork(layer, lambda rows: layer(torch.tensor(rows.x)), torch.optim.Adam)
    network.named = True
    return network


def remembering(name, rng, **settings):
    strategy = STRATEGIES[name](memory=ExemplarMemory(len(OLD)), **settings)
    strategy.remember(OLD, rng)
    return strategy


def test_agem_gives_the_nearest_gradient_that_spares_the_memory(network, rng):
    strategy, old = remembering("a-gem", rng), loss_gradient(network, OLD).numpy().astype(float)
    harmful = rng.normal(0, 0.1, len(old)) - old
    found = strategy.adjust_gradient(network, BATCH, network.tensor(harmful), rng)
    spares = {"type": "ineq", "fun": lambda g: g @ old}
    nearest = minimize(lambda g: ((g - harmful) ** 2).sum(), old, constraints=spares, tol=1e-12)
    np.testing.assert_allclose(found, nearest.x, atol=1e-5)
    harmless = network.tensor(-harmful)
    assert strategy.adjust_gradient(network, BATCH, harmless, rng) is harmless


def test_er_ace_takes_the_new_rows_loss_over_their_own_classes(network, rng):
    strategy = remembering("er-ace", rng, beta=2)
    strategy.before_task(network, NEW, rng)
    logits = network.logits(NEW)
    loss = network.cross_entropy(logits, NEW) + strategy.extra_loss(network, BATCH, logits, rng)
    expected = cross_entropy(logits[:, [0, 2]], torch.tensor(NEW.y))
    expected += 2 * cross_entropy(network.logits(OLD), torch.tensor(OLD.kind))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    (slopes,) = torch.autograd.grad(loss, logits)
    assert abs(slopes[:, 1]).max() < 1e-7 < abs(slopes[:, 2]).min()


def test_mir_replays_the_exemplars_that_the_step_would_harm_most(network, rng):
    strategy, weights = remembering("mir", rng, virtual_rate=0.5), network.weights()
    gradient = loss_gradient(network, NEW)

    def losses(flat):
        logits = torch.tensor(OLD.x) @ flat[:12].view(3, 4).T + flat[12:]
        return cross_entropy(logits, torch.tensor(OLD.kind), reduction="none")

    harmed = (losses(weights - 0.5 * gradient) - losses(weights)).topk(6).indices.numpy()
    expected = gradient + loss_gradient(network, OLD.take(harmed))
    found = strategy.adjust_gradient(network, BATCH, gradient, rng)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert torch.equal(network.weights(), weights)


def test_gdumb_is_a_new_model_of_its_balanced_memory_alone():
    detector = make("xgboost", strategy="gdumb").fit(toy("a")).update(toy("b", seed=1))
    memory, test = detector.strategies[0].memory.rows, toy("a", "b", seed=2)
    assert np.bincount(memory.kind).tolist() == [50, 25, 25]
    alone = make("xgboost", strategy="warm-start").fit(memory)
    np.testing.assert_allclose(detector.score(test), alone.score(test), atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_herding_takes_the_row_that_brings_the_mean_nearest(seed, count):
    points, expected = np.random.default_rng(seed).normal(size=(12, 3)), []
    for _ in range(count):
        misses = {
            row: np.linalg.norm(points[[*expected, row]].mean(axis=0) - points.mean(axis=0))
            for row in range(12)
            if row not in expected
        }
        expected.append(min(misses, key=misses.get))
    assert herd(points, points.mean(axis=0), count).tolist() == expected


@pytest.mark.parametrize(("family", "width"), [("dnn", 50), ("gnn", 50), ("lstm", 36)])
def test_icarl_answers_by_the_nearest_mean_of_exemplars(family, width, tmp_path):
    detector = make(family, strategy="icarl").fit(toy("a")).update(toy("b", seed=1))
    test = toy("a", "b", seed=2)
    test = detector.with_context(replace(test, table=test.table * np.float32(0.5)))  # In doubt.
    exemplars, embed = detector.strategies[0].memory.rows, detector.network.embedding
    means = np.array([embed(exemplars)[exemplars.kind == kind].mean(axis=0) for kind in range(3)])
    assert means.shape == (3, width)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    nearest = np.linalg.norm(embed(test)[:, None] - means, axis=2).argmin(axis=1)
    save_detector(detector, family, tmp_path)
    scorer = load_detector(tmp_path, to_update=False)
    assert scorer.names(scorer.probabilities(test)).tolist() == [test.kinds[k] for k in nearest]
    assert scorer.score(test.take([0])) == pytest.approx(scorer.score(test)[0], abs=1e-4)


@pytest.mark.parametrize("family", ["xgboost", "random-forest", "dnn", "gnn", "lstm"])
def test_generative_replay_keeps_an_old_attack_without_any_of_its_rows(family):
    first, detector = toy("a"), make(family, strategy="generative")
    detector.strategies[0].draw = 400
    detector.fit(first).update(toy("b", seed=1))
    assert accuracy(detector, toy("a", "b", seed=2)) > 0.97
    assert detector.stored_rows == 0
    kept = np.concatenate([array.ravel() for array in detector.strategies[0].state.values()])
    assert np.isin(np.arcsinh(first.x), kept).mean() < 0.01


def test_a_mixture_draws_each_class_with_its_share_and_correlations(rng):
    u = rng.normal(size=(3000, 1))
    x = np.sinh(np.c_[u, -u + rng.normal(0, 0.3, u.shape), 0 * u]).astype(np.float32)
    kind = (np.arange(3000) >= 2000).astype(int)
    x[kind == 1, 2] = 7
    drawn, kinds = Mixture.fit(x, kind, 4, rng).draw(30_000, rng)
    assert kinds.mean() == pytest.approx(1 / 3, abs=0.02)
    np.testing.assert_allclose(drawn[:, 2], 7 * kinds, atol=1e-3)
    np.testing.assert_allclose(np.cov(np.arcsinh(drawn).T), np.cov(np.arcsinh(x).T), atol=0.06)
    assert Mixture.fit(x[:9], kind[:9], 4, rng) is None


def test_stored_bytes_are_those_of_the_saved_arrays(tmp_path):
    detector = make("lstm", strategy="derpp+ewc").fit(toy("a"))
    save_detector(detector, "lstm", tmp_path)
    data = (tmp_path / "detector.safetensors").read_bytes()
    assert sum(stored_bytes(detector)) == len(data) - 8 - int.from_bytes(data[:8], "little")


def small_task(seed, attack=None):
    names = np.repeat(["none", attack or "none"], 12)
    x = np.random.default_rng(seed).normal(size=(24, 4)) + 3 * (names != "none")[:, None]
    return Samples.of(FEATURES, x, names, places=places_of(24))


@pytest.mark.parametrize(
    ("family", "strategy"),
    [
        pair
        for pair in itertools.product(["xgboost", "stump", "dnn"], STRATEGIES.built_in)
        if DETECTORS[pair[0]].supports(pair[1])
    ],
)
def test_any_memory_takes_domains_and_tasks_without_attacks(family, strategy, monkeypatch):
    monkeypatch.setattr("rplab.learn.detectors.neural._MIN_UPDATE_STEPS", 1)
    options = {"epochs": 1, "few_rows_epochs": 1, "trees": 3, "generative.draw": 20}
    for memory in (0, 1, 3, 5000) if STRATEGIES[strategy].keeps_rows else (0,):
        settings = DetectorSettings(strategy=strategy, memory=memory, options=options)
        detector = DETECTORS[family](settings).fit(small_task(0, "a"))
        for seed, attack in enumerate(["a", None, "b"], 1):
            detector.update(small_task(seed, attack))
            verdicts = detector.score(small_task(9, "a")) >= THRESHOLD
            assert verdicts.shape == (24,)
        assert strategy == "retrain" or detector.stored_rows <= memory
