import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.layers import assert_dtypes_agree, assert_refused, normal, ours, randoms, sizes, symbolic_shape
from tests.support.oracle import assert_op_matches, assert_same

RANDOM = np.random.default_rng(0)
EQUATIONS = [
    "ij,jk->ik",
    "ij,jk",
    "ji",
    "ii->i",
    "ii",
    "i,i",
    "i,j->ij",
    "bij, bjk -> bik",
    "...ij,...jk->...ik",
    "...ij,jk",
    "i...j->j...",
    "bhqd,bhkd->bhqk",
    "ij,jk,kl->il",
    "ijk->",
    "aB,Bc",
]


@given(randoms, sizes(3, 1, 5), st.data())
def test_matmul(random, dims, data):
    rows, inner, columns = dims
    left = data.draw(st.sampled_from([(inner,), (rows, inner), (0, inner), (2, rows, inner), (3, 1, rows, inner)]))
    right = data.draw(st.sampled_from([(inner,), (inner, columns), (1, inner, columns), (2, inner, columns)]))
    assert_op_matches("MatMul", [normal(random, *left), normal(random, *right)])


@given(randoms, sizes(3, 0, 4), sizes(2, 0, 1), st.data(), st.sampled_from([7, 11, 13]))
def test_gemm(random, dims, flips, data, opset):
    rows, inner, columns = dims[0], dims[1] + 1, dims[2]
    a, b = normal(random, rows, inner), normal(random, inner, columns)
    biases = [(), (1,), (columns,), (rows, 1), (rows, columns)] + [None] * (opset >= 11)
    bias = data.draw(st.sampled_from(biases))
    operands = [a.T if flips[0] else a, b.T if flips[1] else b, None if bias is None else normal(random, *bias)]
    alpha, beta = (data.draw(st.sampled_from([1.0, 0.0, -0.5])) for _ in range(2))
    assert_op_matches("Gemm", operands, opset=opset, transA=flips[0], transB=flips[1], alpha=alpha, beta=beta)


@pytest.mark.parametrize("shape", [(3,), (2, 5, 3)])
def test_gemm_takes_any_rank_from_opset_29(shape):
    a, b, c = normal(RANDOM, *shape), normal(RANDOM, 3, 4), normal(RANDOM, 4)
    assert_same(ours("Gemm", [a, b, c], opset=29)[0], a @ b + c)
    assert_refused("Gemm", [a, b, c], "multiplies matrices", opset=13)


@given(randoms, st.sampled_from(EQUATIONS), st.data(), st.sampled_from([np.float32, np.float64, np.int64]))
def test_einsum(random, equation, data, dtype):
    terms = equation.replace(" ", "").replace("...", "yz").partition("->")[0].split(",")
    lengths = {letter: data.draw(st.integers(1, 3)) for letter in sorted(set("".join(terms)))}
    operands = [(normal(random, *map(lengths.get, term)) * 2).astype(dtype) for term in terms]
    assert_op_matches("Einsum", operands, equation=equation, atol=1e-4)


@pytest.mark.parametrize(("left", "right"), [((1, 2, 3), (4, 3, 2)), ((2, 2, 0), (2, 0, 3)), ((0, 2, 3), (1, 3, 2))])
def test_einsum_broadcasts_and_takes_empty_operands(left, right):
    a, b = normal(RANDOM, *left), normal(RANDOM, *right)
    assert_same(ours("Einsum", [a, b], equation="...ij,...jk")[0], a @ b)


def test_einsum_maps_axes():
    assert symbolic_shape("Einsum", normal(RANDOM, 2, 3, 3), equation="ij,kj->ki") == ["in1_0", "in0_0"]


def test_other_floats():
    assert_dtypes_agree("Gemm", list(normal(RANDOM, 3, 4, 4)), alpha=0.5)
    assert_dtypes_agree("Einsum", list(normal(RANDOM, 2, 4, 4)), equation="ij,jk", opset=28)


@pytest.mark.parametrize(
    ("equation", "message"),
    [("ij,j1", "not an einsum"), ("ij", "has 1 operands"), ("ijk,jk", "rank 2"), ("ij,jk->x", "from an operand")],
)
def test_bad_equations(equation, message):
    assert_refused("Einsum", normal(RANDOM, 2, 3, 3), message, equation=equation)
