"""A third batch of modules for `blame.py`, with sizes in attributes, in arithmetic and in indices."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.baked_cases import BATCH, IMAGE, LENGTH, WIDTH, attention, case, conv, frozen, linear


@case(IMAGE, batch=3)
def adaptive_pooling(n):
    features, classify = conv(), linear(16, 3)
    return lambda x: classify(F.avg_pool2d(features(x), n // 2).flatten(1))


@case((IMAGE[0], (8, 16)), batch=3)
def squeeze_and_excite(n):
    features, gate = conv(), conv(4, 4, 1)
    return lambda x: (y := features(x)) * gate(F.avg_pool2d(y, n)).sigmoid()


@case(((2, "seq", WIDTH), (6, 12)), batch=3)
def max_over_time(n):
    classify = linear(WIDTH, 3)
    return lambda x: classify(F.max_pool1d(x.transpose(1, 2), n).flatten(1))


@case(LENGTH, batch=3)
def window_as_long_as_the_input(n):
    weight, classify = torch.randn(4, WIDTH, n), linear(4, 3)
    return lambda x: classify(F.conv1d(x.transpose(1, 2), weight).flatten(1))


@case(LENGTH, batch=3)
def padded_to_windows(n):
    return lambda x: F.pad(x.relu(), (0, 0, 0, -n % 8)).unflatten(1, (-1, 8)).softmax(2)


@case(LENGTH, batch=3)
def padded_before_table(n):
    table = torch.randn(12, WIDTH)
    return lambda x: F.pad(x.tanh(), (0, 0, 12 - n, 0)) + table


@case(LENGTH, batch=3)
def filled_up_by_concatenation(n):
    project = linear(16, 4)
    return lambda x: project(torch.cat([x, torch.zeros(2, 16 - n, WIDTH)], 1).transpose(1, 2))


@case(LENGTH, batch=3)
def halves(n):
    def forward(x):
        first, second = x.transpose(1, 2).split(n // 2, 2)
        return first * second.sigmoid()

    return forward


@case(LENGTH, batch=3)
def last_steps(n):
    project = linear(2 * WIDTH, 4)
    return lambda x: project(x.relu()[:, n - 2 :].flatten(1))


@case(IMAGE, batch=3)
def centre_crop(n):
    classify = linear(48, 3)
    return lambda x: classify(x.relu()[:, :, (n - 4) // 2 : -((n - 4) // 2), (n - 4) // 2 : -((n - 4) // 2)].flatten(1))


@case(((2, "seq", WIDTH), (10, 6)), batch=3)
def last_token_by_index(n):
    classify = linear(WIDTH, 3)
    return lambda x: classify(x.transpose(0, 1).tanh()[n - 1])


@case(((2, "seq", WIDTH), (10, 6)), batch=3)
def top_k_of_the_length(n):
    return lambda x: x.transpose(1, 2).topk(n - 1, -1)[0].relu()


@case(BATCH, batch=3)
def identity_over_the_batch(n):
    return lambda x: ((y := x.mean(1)) @ y.t() - 1e4 * torch.eye(n)).softmax(-1)


@case(BATCH, batch=3)
def rows_by_range(n):
    return lambda x: x[torch.arange(n), x[:, :, 0].argmax(1)]


@case(LENGTH, batch=3)
def linear_biases(n):
    slopes = torch.tensor([0.5, 0.25])[:, None, None]
    return attention(lambda scores: scores + slopes * torch.arange(n))


@case(LENGTH, batch=3)
def running_mean(n):
    return lambda x: x.transpose(1, 2).cumsum(2) / torch.arange(1, n + 1)


@case(LENGTH, batch=3)
def fourier_basis(n):
    basis = torch.randn(n, n)
    return lambda x: torch.einsum("st,btc->bsc", basis, x.relu())


@case(IMAGE, batch=3)
def tokens_back_to_image(n):
    project, mix = linear(3, 3), conv()
    return lambda x: mix(project(x.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(2, 3, n, n))


@case(IMAGE, batch=3)
def pyramid_pooling(n):
    mix = conv(3, 3, 1)
    return lambda x: torch.cat([x, F.interpolate(mix(x.mean((2, 3), keepdim=True)), scale_factor=n)], 1)


@case(IMAGE, batch=3)
def rolled_by_slices(n):
    return lambda x: x + torch.cat([x.relu()[:, :, 2:n], x[:, :, :2]], 2)


@case(LENGTH, batch=3)
def normalised_per_position(n):
    norm = frozen(nn.BatchNorm1d(n))
    return lambda x: norm(x.relu())


@case(BATCH, batch=3)
def frames_in_batch(n):
    project = linear()
    return lambda x: project(x.flatten(0, 1)).unflatten(0, (n, 5)).mean(1)


@case(IMAGE, batch=4)
def strip_pooling(n):
    features, project = conv(), linear(4, 3)
    return lambda x: project(F.max_pool2d(features(x), (n // 2, 1)).mean(3).transpose(1, 2).unflatten(1, (1, 2)))


@case(IMAGE, batch=4)
def letterbox(n):
    features, classify = conv(stride=2), linear(4 * 12 * 12, 3)
    return lambda x: classify(features(F.pad(x, (0, 24 - n, 0, 24 - n))).flatten(1))


@case(LENGTH, batch=4)
def reflected_to_length(n):
    window = torch.hann_window(11)
    return lambda x: F.pad(x.transpose(1, 2), (0, 11 - n), mode="reflect") * window


@case(LENGTH, batch=4)
def prefix_and_rest(n):
    def forward(x):
        prefix, rest = x.tanh().split([1, n - 1], 1)
        return rest + prefix

    return forward


@case(LENGTH, batch=4)
def strided_summary(n):
    project = linear(2, 4)
    return lambda x: project(x.transpose(1, 2)[:, :, :: n // 2])


@case(LENGTH, batch=4)
def sinusoids(n):
    rates = torch.rand(WIDTH)
    return lambda x: linear()(x) + (torch.linspace(0, 1, n)[:, None] * rates).sin()


@case(LENGTH, batch=4)
def token_types(n):
    table = torch.randn(2, WIDTH)
    return lambda x: F.layer_norm(x + F.embedding(torch.zeros(2, n, dtype=torch.long), table), (WIDTH,))


@case(LENGTH, batch=4)
def banded_mask(n):
    band = (torch.arange(n)[:, None] - torch.arange(n)).abs() < 2
    return attention(lambda scores: torch.where(band, scores, -1e4))


@case(BATCH, batch=4)
def learned_queries(n):
    queries = torch.randn(1, 4, WIDTH)
    return lambda x: torch.bmm(queries.expand(n, -1, -1), x.transpose(1, 2)).softmax(-1) @ x


@case(BATCH, batch=4)
def shifted_with_zeros(n):
    return lambda x: x - torch.cat([torch.zeros(n, 1, WIDTH), x[:, :-1]], 1)


@case(BATCH, batch=4)
def unrolled_cell(n):
    cell = frozen(nn.GRUCell(WIDTH, 4))
    return lambda x: cell(x[:, 1], cell(x[:, 0], torch.zeros(n, 4)))


@case(IMAGE, batch=4)
def space_to_depth(n):
    mix = conv(12)
    return lambda x: mix(x.view(2, 3, n // 2, 2, n // 2, 2).permute(0, 1, 3, 5, 2, 4).reshape(2, 12, n // 2, n // 2))


@case(IMAGE, batch=4)
def anchors(n):
    head, offsets = conv(stride=2), torch.rand(1, 2, n * n // 4)
    return lambda x: head(x).flatten(2)[:, :2].sigmoid() + offsets


@case(IMAGE, batch=4)
def flow_warp(n):
    flow, base = conv(3, 2), torch.rand(1, n, n, 2)
    return lambda x: F.grid_sample(x, base + flow(x).permute(0, 2, 3, 1), align_corners=False)


@case(LENGTH, batch=4)
def upsampled_to_length(n):
    return lambda x: (y := x.transpose(1, 2)) - F.interpolate(F.avg_pool1d(y, 2), size=n, mode="linear")


@case(LENGTH, batch=4)
def relative_shift(n):
    def shift(scores):
        padded = F.pad(scores, (1, 0)).reshape(2, 2, n + 1, n)
        return padded[:, :, 1:]

    return attention(shift)
