"""Property checks of what ops state about their elements. The kernel is the oracle."""

import contextlib

import numpy as np

from explorer.graph import OperandError
from explorer.graph.dependence.flows import Flows, Vertex, one_element, reads_of
from explorer.graph.dependence.formulas import definition, formula_of
from explorer.graph.dependence.parts import Computation, Intermediate
from explorer.graph.dtypes import is_float
from explorer.graph.elements import Apply, Fold, Named, Noted, Read, Stack
from explorer.graph.operation import as_results


def some_indices(shape, rng, count):
    every = list(np.ndindex(shape))
    return [every[at] for at in rng.permutation(len(every))[:count]]


def nudged(array, mask, rng):
    """A copy in which the marked elements have other values. Integers take those of their neighbours, or one more."""
    changed = np.array(array)
    if is_float(array.dtype):
        changed[mask] += rng.uniform(1, 3, changed[mask].shape).astype(array.dtype)
    elif array.dtype == bool:
        changed[mask] = ~changed[mask]
    elif array.size and array.dtype.kind in "iu":
        changed[mask] = np.where(changed[mask] < array.max(), changed[mask] + 1, array.min())
    return changed


def assert_close(actual, expected, tolerance, message):
    if is_float(np.asarray(expected).dtype):
        actual, expected = (np.asarray(each).astype(np.float64) for each in (actual, expected))
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=message)
    else:
        assert np.asarray(actual) == expected, f"{message}: {actual} is not {expected}"


def _assert_leaves(expression, masks, tolerance, rng):
    """The operand elements in a formula lie within `masks`, and the formulas of its parts give their values."""
    match expression:
        case Read(tensor=Intermediate()):
            shape = np.shape(expression.value)
            for at in some_indices(shape, rng, 1):
                if isinstance(read := expression.term(shape, at), Read):
                    inner = definition(read)
                    assert inner is not None, f"the part {read.tensor.part.op} has no formula"
                    assert_close(inner.value, read.value, tolerance, f"the part {read.tensor.part.op}")
                    _assert_leaves(inner, masks, tolerance, rng)
        case Read(tensor=tensor) if tensor in masks:
            inside, *index = np.broadcast_arrays(expression.inside & expression.has_effect, *expression.index)
            assert masks[tensor][tuple(at[inside] for at in index)].all(), "a term lies outside the dependence"
        case Apply(arguments=arguments) | Stack(items=arguments):
            for argument in arguments:
                _assert_leaves(argument, masks, tolerance, rng)
        case Fold(terms=inner) | Named(expression=inner) | Noted(expression=inner):
            _assert_leaves(inner, masks, tolerance, rng)


def assert_elements_hold(op, *operands, linear=(), has_formula=True, tolerance=1e-4, samples=4, seed=0):
    """Checks some elements of each result of an op on small operands.

    The formula gives the kernel's result. Changing the elements outside the dependence does not change it, and for the
    operands at the positions in `linear`, changing any one inside does. The forward links mirror the backward ones.
    """
    rng = np.random.default_rng(seed)

    def run(at=None, operand=None):
        with np.errstate(all="ignore"):
            given = [operand if place == at else each for place, each in enumerate(operands)]
            return [np.asarray(result) for result in as_results(op.kernel()(*given))]

    for output, result in enumerate(run()):
        computation = Computation.of(op, operands, result, output)
        for index in some_indices(result.shape, rng, samples):
            where = f"output {output} at {index}"
            masks, is_exact = reads_of(computation, one_element(result.shape, index))
            assert is_exact, f"{where} may read any element"
            if has_formula:
                formula = formula_of(computation, index)
                assert formula is not None, f"{where} has no formula"
                assert_close(formula.value, result[index], tolerance, where)
                _assert_leaves(formula, dict(zip(computation.operands, masks, strict=True)), tolerance, rng)
            for at, mask in enumerate(masks):
                if mask is None:
                    continue
                if not mask.all():
                    with contextlib.suppress(OperandError):  # as for a range whose ends are now out of order
                        again = run(at, nudged(operands[at], ~mask, rng))[output][index]
                        assert_close(again, result[index], tolerance, f"{where} reads more of operand {at}")
                for inside in rng.permutation(np.argwhere(mask))[:8] if at in linear else ():
                    again = run(at, nudged(operands[at], one_element(mask.shape, tuple(inside)), rng))[output][index]
                    assert again != result[index], f"{where} does not read {inside} of operand {at}"
                _assert_mirrored(computation, at, index, mask, rng)


def _assert_mirrored(computation, at, index, mask, rng):
    flows, source = Flows(), Vertex(mask.shape)
    target = flows.add(computation, {computation.operands[at]: source})
    for element in [*rng.permutation(np.argwhere(mask))[:2], *rng.permutation(np.argwhere(~mask))[:2]]:
        marked = one_element(mask.shape, tuple(element))
        reaches = target is not None and flows.forward({source: marked}, [target])[0][index]
        assert reaches == mask[tuple(element)], f"forward from {element} of operand {at} differs at {index}"
