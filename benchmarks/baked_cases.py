"""Small PyTorch modules, each with one kind of size that an export bakes in. `blame.py` measures on them.

A case is a function of the size `n` that it is built for. It returns the module's `forward` function.
The cases were written in batches, and docs/benchmarks.md tells how each batch did before the ranking had seen it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional as F

WIDTH = 16
Forward = Callable[[torch.Tensor], torch.Tensor]


class Case(NamedTuple):
    build: Callable[[int], Forward]
    shape: tuple[Any, ...]
    """The shape of the input, with a name for the axes whose size is `n`."""
    sizes: tuple[int, int]
    """The size to export at, and another size to try."""
    batch: int


CASES: dict[str, Case] = {}

BATCH = ("batch", 5, WIDTH), (2, 3)
ONE = ("batch", 5, WIDTH), (1, 3)
LENGTH = (2, "seq", WIDTH), (6, 10)
IMAGE = (2, 3, "side", "side"), (12, 20)


def case(varies: tuple[Any, Any], batch: int = 1) -> Callable[[Callable[[int], Forward]], None]:
    return lambda build: CASES.update({build.__name__: Case(build, *varies, batch)})


def frozen(module: nn.Module) -> nn.Module:
    return module.eval().requires_grad_(False)


def linear(inputs: int = WIDTH, outputs: int = WIDTH) -> Forward:
    weight, bias = torch.randn(outputs, inputs), torch.randn(outputs)
    return lambda x: F.linear(x, weight, bias)


def conv(inputs: int = 3, outputs: int = 4, size: int = 3, stride: int = 1) -> Forward:
    weight = torch.randn(outputs, inputs, size, size)
    return lambda x: F.conv2d(x, weight, stride=stride, padding=(size - 1) // 2)


def attention(adjust: Forward) -> Forward:
    """Two heads of attention. `adjust` changes the scores."""
    projections = [linear() for _ in range(3)]

    def forward(x):
        q, k, v = (project(x).unflatten(-1, (2, -1)).transpose(1, 2) for project in projections)
        return x + (adjust(q @ k.transpose(-1, -2)).softmax(-1) @ v).transpose(1, 2).flatten(2)

    return forward


@case(BATCH)
def target_batch(n):
    project = linear()
    return lambda x: project(x).view(n, 5, 2, 8).transpose(1, 2).softmax(-1)


@case(LENGTH)
def target_length(n):
    project = linear()
    return lambda x: project(x.transpose(0, 1)).transpose(0, 1).reshape(2, n, 2, 8).transpose(1, 2).relu()


@case(ONE)
def target_before_minus_one(n):
    project = linear(5 * WIDTH)
    return lambda x: project(x.relu().view(n, -1))


@case(BATCH)
def target_meets_residual(n):
    project = linear()
    return lambda x: x + project(x.reshape(n, -1, 2, 8).transpose(2, 3).flatten(2))


@case(LENGTH)
def additive_mask(n):
    mask = torch.full((n, n), -1e4).triu(1)
    return attention(lambda scores: scores + mask)


@case(LENGTH)
def filled_mask(n):
    return attention(lambda scores: scores.masked_fill(torch.ones(n, n).tril() == 0, -1e4))


@case(LENGTH)
def position_table(n):
    table, attend = torch.randn(1, n, WIDTH), attention(torch.tanh)
    return lambda x: attend(attend(x) + table)


@case(LENGTH)
def position_range(n):
    table = torch.randn(64, WIDTH)
    return lambda x: x.transpose(0, 1) + F.embedding(torch.arange(n), table)[:, None]


@case(IMAGE)
def coordinate_grid(n):
    grid, mix = torch.rand(2, 2, n, n), conv(5)
    return lambda x: mix(torch.cat([x.permute(0, 1, 3, 2), grid], 1))


@case(IMAGE)
def patch_positions(n):
    patches, table = conv(3, WIDTH, 2, 2), torch.randn(1, (n // 2) ** 2, WIDTH)
    return lambda x: patches(x).flatten(2).transpose(1, 2) + table


@case(BATCH)
def lstm_state(n):
    lstm, state = frozen(nn.LSTM(WIDTH, 4, batch_first=True)), torch.randn(1, n, 4)
    return lambda x: lstm(x, (state, state))[0]


@case(LENGTH)
def slice_bound(n):
    project = linear()
    return lambda x: x[:, 1:] - project(x)[:, : n - 1]


@case(LENGTH)
def split_sizes(n):
    return lambda x: torch.split(x.transpose(1, 2), [n - 2, 2], 2)[0].relu()


@case(ONE)
def repeated_token(n):
    token = torch.randn(1, 1, WIDTH)
    return lambda x: torch.cat([token.repeat(n, 1, 1), x.relu()], 1)


@case(LENGTH)
def repeated_summary(n):
    return lambda x: torch.cat([x, x.mean(1, keepdim=True).repeat(1, n, 1)], 2)


@case(IMAGE)
def resize_target(n):
    down = conv(3, 3, 3, 2)
    return lambda x: x + F.interpolate(down(x), size=(n, n))


@case(IMAGE)
def flattened_features(n):
    features, classify = conv(stride=2), linear(n * n, 3)
    return lambda x: classify(features(x).permute(0, 2, 3, 1).flatten(1))


@case((IMAGE[0], (8, 16)))
def global_pooling(n):
    features, classify = conv(), linear(4, 3)
    return lambda x: classify(F.avg_pool2d(features(x), n).flatten(1))


@case(BATCH, batch=2)
def heads_in_batch(n):
    project = linear()
    return lambda x: project(x).transpose(0, 1).reshape(5, n * 2, 8).transpose(0, 1).softmax(-1)


@case(IMAGE, batch=2)
def window_partition(n):
    return lambda x: x.permute(0, 2, 3, 1).reshape(2, n // 4, 4, n // 4, 4, 3).transpose(2, 3).relu()


@case(LENGTH, batch=2)
def target_after_minus_one(n):
    project = linear()
    return lambda x: x * project(x.flatten(0, 1)).view(-1, n, WIDTH).sigmoid()


@case(LENGTH, batch=2)
def relative_bias(n):
    table, offsets = torch.randn(2 * n, 2), torch.arange(n)[:, None] - torch.arange(n) + n
    return attention(lambda scores: scores + table[offsets].permute(2, 0, 1))


@case(LENGTH, batch=2)
def rotary_table(n):
    angles = torch.randn(n, 8)

    def forward(x):
        heads = x.unflatten(-1, (2, 8)).transpose(1, 2)
        return heads * angles.cos() + torch.cat([-heads[..., 4:], heads[..., :4]], -1) * angles.sin()

    return forward


@case(LENGTH, batch=2)
def fused_attention_mask(n):
    mask = torch.ones(n, n).tril().bool()

    def forward(x):
        heads = x.unflatten(-1, (2, 8)).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads, heads, mask)

    return forward


@case(BATCH, batch=2)
def gru_zero_state(n):
    gru = frozen(nn.GRU(WIDTH, 4, batch_first=True))
    return lambda x: gru(x, torch.zeros(1, n, 4))[0]


@case(BATCH, batch=2)
def sampling_grid(n):
    grid = torch.rand(n, 3, 3, 2)
    return lambda x: F.grid_sample(x[:, None].transpose(2, 3), grid, align_corners=False)


@case(LENGTH, batch=2)
def expanded_summary(n):
    return lambda x: torch.cat([x.transpose(1, 2), x.amax(1)[..., None].expand(-1, -1, n)], 1)


@case(IMAGE, batch=2)
def cropped_skip(n):
    mix = conv()
    return lambda x: torch.cat([mix(x)[:, :, 1 : n - 1, 1 : n - 1], F.max_pool2d(x, 3, 1)], 1)


@case(IMAGE)
def pooling_window(n):
    features, classify = conv(), linear(4, 3)
    return lambda x: classify(F.avg_pool2d(features(x), n // 2).flatten(1).unflatten(1, (-1, 4))) + x[:, :1, 0, :3]


@case(LENGTH, batch=2)
def token_mixing(n):
    mix = linear(n, n)
    return lambda x: x + mix(x.transpose(1, 2)).transpose(1, 2)


@case(IMAGE, batch=2)
def normalised_shape(n):
    features, scale = conv(), torch.randn(4, n, n)
    return lambda x: F.layer_norm(features(x).transpose(2, 3), (4, n, n), scale, scale)


@case(LENGTH, batch=2)
def padded_to_length(n):
    project = linear(32, 4)
    return lambda x: project(F.pad(x.transpose(1, 2), (0, 32 - n)))


@case(LENGTH, batch=2)
def multihead_attention(n):
    attend = frozen(nn.MultiheadAttention(WIDTH, 2, batch_first=True))
    return lambda x: attend(x, x.relu(), x.tanh())[0]


@case((("batch", 3, 8, 8), (1, 3)), batch=2)
def vision_transformer_batch(n):
    return vision_transformer(8, n)


@case(IMAGE, batch=2)
def vision_transformer_side(n):
    return vision_transformer(n, 2)


def vision_transformer(side: int, batch: int) -> Forward:
    patches, token = conv(3, WIDTH, 2, 2), torch.randn(1, 1, WIDTH)
    table, blocks = torch.randn(1, (side // 2) ** 2 + 1, WIDTH), [attention(torch.tanh) for _ in range(2)]

    def forward(x):
        x = torch.cat([token.expand(batch, -1, -1), patches(x).flatten(2).transpose(1, 2)], 1) + table
        return blocks[1](blocks[0](x))[:, 0]

    return forward


@case(BATCH, batch=2)
def channel_shuffle(n):
    return lambda x: x + x.transpose(1, 2).reshape(n, 4, -1, 5).transpose(1, 2).reshape(n, -1, 5).transpose(1, 2)


@case(LENGTH)
def reversed_by_indices(n):
    return lambda x: x * x.transpose(1, 2)[:, :, torch.arange(n - 1, -1, -1)].transpose(1, 2)


@case(LENGTH, batch=2)
def assigned_slice(n):
    def forward(x):
        buffer = torch.zeros(2, n, 2 * WIDTH)
        buffer[:, :, :WIDTH] = x.relu()
        return buffer

    return forward
