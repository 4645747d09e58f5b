import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from rplab.learn.transfer.attention import (
    SparseEncoder,
    layers_to_reach,
    log_offsets,
    log_patterns,
    sparse_attention,
)


def dense_attention(query, key, value, bias, present):
    """PyTorch's attention, under a mask that is written out pair by pair."""
    length, batch, heads, _ = query.shape
    mask = torch.full((batch, heads, length, length), -torch.inf, dtype=query.dtype)
    for i in range(length):
        for j in range(length):
            if i == j:
                mask[:, :, i, j] = bias[0]
            elif (power := math.log2(abs(j - i))).is_integer():
                mask[present[j], :, i, j] = bias[1 + 2 * int(power) + (j > i)]
    parts = (part.permute(1, 2, 0, 3) for part in (query, key, value))
    return scaled_dot_product_attention(*parts, attn_mask=mask).permute(2, 0, 1, 3)


@settings(max_examples=15)
@given(length=st.integers(1, 35), padding=st.integers(0, 34), seed=st.integers(0, 99))
def test_equals_dense_attention_in_values_and_gradients(length, padding, seed):
    torch.manual_seed(seed)
    shapes = [(length, 2, 3, 4)] * 3 + [(len(log_offsets(length)), 3)]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    present = torch.ones(length, 2, dtype=torch.bool)
    present[: padding % length, 0] = False
    [pattern] = log_patterns(length, 1, last_only=False)
    ours = sparse_attention(*inputs, present, pattern)[present]
    theirs = dense_attention(*inputs, present)[present]
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(out.sin().sum(), inputs) for out in (ours, theirs))
    torch.testing.assert_close(*gradients)


def test_nothing_quadratic_is_kept_for_the_backward_pass():
    length, sizes = 2048, []
    tokens = torch.randn(length, 1, 8)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        SparseEncoder(8, 2, length, 1)(tokens, torch.ones(length, 1).bool(), last_only=False)
    assert max(sizes) <= 8 * length * (2 * math.log2(length) + 1)


@pytest.mark.parametrize(("length", "layers"), [(1, 2), (11, 2), (40, 2), (40, 3)])
def test_computing_only_what_the_last_token_needs_changes_nothing(length, layers):
    torch.manual_seed(0)
    encoder = SparseEncoder(8, 2, length, layers)
    for layer in encoder.layers:
        torch.nn.init.normal_(layer.offset_bias)
    tokens, present = torch.randn(length, 3, 8), torch.ones(length, 3).bool()
    present[: length // 2, 0] = False
    whole = encoder(tokens, present, last_only=False)
    torch.testing.assert_close(encoder(tokens, present), whole[-1])


@pytest.mark.parametrize("length", [2, 11, 12, 50])
def test_the_chosen_depth_is_the_least_that_sees_every_token(length):
    def sees_all(layers):
        tokens = torch.randn(length, 1, 8, requires_grad=True)
        SparseEncoder(8, 2, length, layers)(tokens, torch.ones(length, 1).bool())[0, 0].backward()
        return bool(tokens.grad.abs().sum(dim=(1, 2)).all())

    layers = layers_to_reach(length)
    assert sees_all(layers)
    assert layers == 1 or not sees_all(layers - 1)
