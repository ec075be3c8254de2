"""An op's identity and traits, and how wrappers forward them."""

import dataclasses

import numpy as np
import pytest

from explorer.formats.tract import Promoted
from explorer.graph import Category, Handle, Loop, Provider, ValueType
from explorer.ops.array.layout import Concat
from explorer.ops.array.reshaping import Unsqueeze
from explorer.ops.base.composites import Fused
from explorer.ops.base.custom import Custom
from explorer.ops.base.unsupported import Unimplemented
from explorer.ops.base.wrappers import BoundOperands, Checked, Configured, Parametrised, Reordered
from explorer.ops.math import arithmetic, logic, reductions
from explorer.ops.math.reductions import cumulative_sum
from explorer.ops.nn import activations
from explorer.ops.state.variables import ReadState, WriteState


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Concat(0), Concat(1)),
        (Concat(0), Configured(lambda axes: Concat(axes[0]))),
        (Concat(0), Checked(Reordered(Concat(1), (1, 0)), print)),
        (Concat(0), Fused.around(Concat(1), lambda do, x: x)),
        (Unsqueeze(), BoundOperands(Unsqueeze(), (np.array([0]),))),
        (ReadState(), ReadState(Handle("cache", ValueType()))),
        (logic.EQUAL, Promoted(logic.EQUAL)),
        (arithmetic.ADD, dataclasses.replace(arithmetic.ADD, description="Reworded.")),
        (activations.leaky_relu(0.1), activations.leaky_relu(0.2)),
        (activations.selu(1.6, 1.05), Parametrised(activations.selu, "")),
        (reductions.reduce_sum(keep=True), reductions.reduce_sum(keep=False)),
    ],
)
def test_identity_ignores_parameters_wrappers_and_wording(one, other):
    assert one.identity == other.identity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (arithmetic.ADD, arithmetic.SUBTRACT),
        (arithmetic.MODULO, arithmetic.TRUNCATED_MODULO),
        (logic.EQUAL, logic.NOT_EQUAL),
        (arithmetic.ADD, cumulative_sum(False, False)),
        (WriteState(), WriteState(update=arithmetic.ADD)),
        (activations.elu(1), activations.celu(1)),
        (activations.MISH, activations.SOFTSIGN),
        (reductions.reduce_l1(), reductions.reduce_l2()),
        (reductions.ArgExtreme(True, 0), reductions.ArgExtreme(False, 0)),
        (Custom("mine", "A", {}, 1), Custom("mine", "B", {}, 1)),
        (Unimplemented("one feature"), Unimplemented("another")),
    ],
)
def test_different_computations_have_different_identities(one, other):
    assert one.identity != other.identity


def test_a_wrapper_has_the_traits_of_its_op():
    assert Checked(Unsqueeze(), print).keeps_order
    assert Checked(arithmetic.ADD, print).elementwise
    assert BoundOperands(reductions.reduce_sum(), ()).category is Category.REDUCTION
    assert Checked(Unimplemented("a feature"), print).kernel_provider is Provider.NONE


def test_a_wrapper_that_moves_operands_drops_the_traits_that_depend_on_their_positions():
    assert not Reordered(Unsqueeze(), (1, 0)).keeps_order


def test_control_flow_has_traits_too():
    loop = Loop((), ())
    assert (loop.category, loop.elementwise, loop.state_key) == (Category.CONTROL, False, None)


def test_traits_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Concat(0).elementwise = True
