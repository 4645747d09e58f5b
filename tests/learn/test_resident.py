"""Device placement, on PyTorch's meta device. It holds no values, so reading one back fails."""

import os
from functools import partial

import numpy as np
import pytest
import torch

from rplab.extract.sequences.histories import Timeline, Tokens
from rplab.learn import resident
from rplab.learn.graphs import NETWORKS
from rplab.learn.graphs.networks import flow_network
from rplab.learn.graphs.rows import FlowRows
from rplab.learn.torch_network import pick_device
from rplab.learn.transfer import adaptation
from rplab.learn.transfer.encoders import ENCODERS
from rplab.learn.transfer.model import Architecture

META = torch.device("meta")
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3)).astype(np.float32)


@pytest.fixture
def tables_sent(monkeypatch):
    """The shape of every table of floats that is copied to the device."""
    shapes, move = [], torch.Tensor.to

    def to(tensor, *arguments, **options):
        moved = move(tensor, *arguments, **options)
        if moved.is_meta and not tensor.is_meta and not isinstance(tensor, torch.nn.Parameter):
            shapes.extend([tensor.shape] * (tensor.is_floating_point() and tensor.dim() > 1))
        return moved

    monkeypatch.setattr(torch.Tensor, "to", to)
    return shapes


def test_a_copy_lasts_as_long_as_its_array():
    array = X.copy()
    key = id(array), META
    assert resident.resident(array, META) is resident.resident(array, META)
    del array
    assert key not in resident._copies


@pytest.mark.parametrize("name", list(NETWORKS))
def test_flow_networks_get_their_features_once_and_read_nothing_back(name, tables_sent):
    rows = FlowRows(X.copy(), RANDOM.integers(9, size=(400, 4)), RANDOM.integers(2, size=400))
    network = flow_network(name, 3, 8, device=META)
    for start in (0, 200):
        batch = rows.take(np.arange(start, start + 200))
        _, gradient = network.gradient(lambda batch=batch: network.logits(batch).sum())
        assert gradient.is_meta
    assert tables_sent == [X.shape]


def test_a_selection_of_a_selection_finds_its_features():
    rows = FlowRows(X, RANDOM.integers(9, size=(400, 4)), RANDOM.integers(2, size=400))
    chosen = rows.take(RANDOM.permutation(400)[:300]).take(RANDOM.permutation(300)[:200])
    network = flow_network("skip-gcn", 3, 8)
    np.testing.assert_array_equal(network.score(chosen), network.score(chosen.detach()))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_transfer_gets_its_features_once_and_reads_nothing_back(encoder, tables_sent, monkeypatch):
    def one_gradient(network, batches, step, schedule, validate):
        network.step = gradients.append  # No fused optimiser takes this device.
        step(batches()[0])

    gradients = []
    monkeypatch.setattr(adaptation, "pick_device", torch.device)
    monkeypatch.setattr(adaptation, "train", one_gradient)
    tokens = Tokens(("a", "b"), ("gap",), X, RANDOM.integers(256, size=(400, 8), dtype=np.int16))
    draw = partial(RANDOM.integers, size=400)
    examples = Timeline(tokens, draw(9), np.arange(400.0), draw(2), np.ones(400, bool)).histories()
    task = adaptation.Task(*[examples] * 4, held_out=np.arange(400) < 80)
    shape = Architecture(
        fields=tokens.fields, timing=tokens.timing, payload=8, encoder=encoder, length=3, width=8
    )
    training = adaptation.Training(noise=0.5, thin=True, device="meta")
    model = adaptation.pretrain(shape, task, training)
    adaptation.adapt(model, task, adaptation.Objective(), training)
    assert {gradient.device for gradient in gradients} == {META}
    assert tables_sent == [X.shape]


@pytest.mark.parametrize(("name", "is_cuda"), [("auto", True), ("cuda:0", True), ("cpu", False)])
def test_choosing_cuda_turns_on_deterministic_algorithms(monkeypatch, name, is_cuda):
    calls = []
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda on, **_: calls.append(on))
    assert (pick_device(name).type == "cuda") == is_cuda
    assert calls == [True] * is_cuda
    assert os.environ == ({"CUBLAS_WORKSPACE_CONFIG": ":4096:8"} if is_cuda else {})
