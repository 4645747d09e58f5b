import math

import pytest
import torch

from rplab.learn.transfer.objectives import (
    DomainCritic,
    DynamicWeights,
    adversarial_ramp,
    difference,
    reverse_gradient,
)


def test_reversal_keeps_values_and_negates_gradients():
    values = torch.tensor([1.0, -2.0], requires_grad=True)
    passed = reverse_gradient(values, 0.25)
    (passed * torch.tensor([4.0, 8.0])).sum().backward()
    assert passed.tolist() == [1, -2]
    assert values.grad.tolist() == [-1, -2]


def test_the_ramp_is_a_hyperbolic_tangent():
    for progress in (0, 0.1, 1):
        assert adversarial_ramp(progress) == pytest.approx(math.tanh(5 * progress))


def test_the_domain_loss_is_equation_3_with_weights():
    torch.manual_seed(0)
    critic, source, target = DomainCritic(4), torch.randn(3, 4), torch.randn(5, 4)
    weights = torch.tensor([1.0, 0.0, 3.0])
    of_source, of_target = (critic.layers(codes)[:, 0].sigmoid() for codes in (source, target))
    expected = -(of_source[0].log() + 3 * of_source[2].log()) / 4 - (1 - of_target).log().mean()
    torch.testing.assert_close(critic(source, weights, target, 1.0), expected)


def test_a_step_helps_the_critic_and_makes_the_codes_fool_it():
    torch.manual_seed(0)
    critic, weights = DomainCritic(4), torch.ones(6)
    source, target = torch.randn(6, 4, requires_grad=True), torch.randn(6, 4)
    loss = critic(source, weights, target, 1.0)
    loss.backward()
    assert critic(source - 0.1 * source.grad, weights, target, 1.0) > loss
    torch.optim.SGD(critic.parameters(), 0.01).step()
    assert critic(source, weights, target, 1.0) < loss


def test_the_difference_loss_vanishes_only_for_uncorrelated_codes():
    shared = torch.tensor([[3.0, 0.0], [3.0, 0.0]])
    assert difference(torch.tensor([[0.0, 2.0], [0.0, -2.0]]), shared) == 0
    assert difference(shared, shared) == pytest.approx(2**2 / 4)


def test_dynamic_weights_follow_equations_4_to_6_on_detached_averages():
    weigh = DynamicWeights(temperature=2.0, memory=0.9)
    weigh(torch.tensor(1.0), torch.tensor(3.0))
    source, target = (torch.tensor(loss, requires_grad=True) for loss in (2.0, 1.0))
    total = weigh(source, target)
    total.backward()
    alpha = math.exp(2 * 1.1) / (math.exp(2 * 1.1) + math.exp(2 * 2.8))
    assert total.item() == pytest.approx(alpha * 2 + (1 - alpha) * 1)
    assert (source.grad.item(), target.grad.item()) == pytest.approx((alpha, 1 - alpha))


def test_without_temperature_both_domains_weigh_the_same():
    assert DynamicWeights(temperature=0.0)(torch.tensor(1.0), torch.tensor(9.0)) == 5
