"""Hypothesis strategies for small tensors, empty ones and scalars among them."""

import numpy as np
from hypothesis import strategies as st

FLOATS = ("float32", "float64")
INTEGERS = ("int32", "int64")
NUMBERS = (*FLOATS, *INTEGERS)
ANY = (*NUMBERS, "uint8", "bool", "float16", "object")

flags = st.integers(0, 1)
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def one_of(*options):
    return st.sampled_from(options)


def shapes(min_rank=0, max_rank=4, smallest=0, largest=4):
    # An axis is empty now and then, but not so often that few tensors have any elements.
    sizes = [*range(max(smallest, 1), largest + 1)] * 3 + [0] * (smallest == 0)
    return st.lists(st.sampled_from(sizes), min_size=min_rank, max_size=max_rank).map(tuple)


def axes_of(rank):
    return st.integers(-rank, rank - 1)


@st.composite
def distinct_axes(draw, rank, at_least=1, negative=True):
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(min(at_least, rank), rank))]
    return [axis - rank * draw(flags) * negative for axis in axes]


def filled(random, shape, dtype, low=-4, high=4):
    """Integers and strings repeat often, so that there are ties."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(random.uniform(low, high, shape), dtype)
    if dtype.kind == "O":
        return np.asarray(random.choice(["a", "bc", "", "é"], shape)).astype(object)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    return np.asarray(random.integers(max(low, np.iinfo(dtype).min), high, shape, endpoint=True), dtype)


@st.composite
def tensors(draw, dtypes=ANY, shape=None, low=-4, high=4, **limits):
    """`limits` are those of `shapes`."""
    shape = draw(shapes(**limits)) if shape is None else shape
    return filled(draw(randoms), shape, draw(st.sampled_from(dtypes)), low, high)


@st.composite
def broadcastable(draw, count, dtypes, low=-4, high=4):
    """Tensors of one dtype whose shapes broadcast together."""
    shape, dtype, random = draw(shapes()), draw(st.sampled_from(dtypes)), draw(randoms)
    parts = [[size if draw(flags) else 1 for size in shape[draw(st.integers(0, len(shape))) :]] for _ in range(count)]
    return [filled(random, part, dtype, low, high) for part in parts]


def int64s(values):
    return np.array(values, np.int64)
