"""Variables, TensorArrays, stacks and TensorLists."""

from __future__ import annotations

from collections.abc import Callable

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.tables.indexing import COMBINATIONS, gathering_at, strictly
from explorer.formats.tensorflow.tensors import TfNode
from explorer.formats.tf_family.indexing import gathering, scattering, scattering_rows
from explorer.graph import Handle, ValueType
from explorer.graph.dtypes import INT32, DType
from explorer.ops.array.broadcasting import SameShapes
from explorer.ops.array.creation import ShapeOf
from explorer.ops.base.composites import Fused
from explorer.ops.containers import sequences, stacks, tensor_arrays, tensor_lists
from explorer.ops.control_flow import Marker
from explorer.ops.math import arithmetic
from explorer.ops.op import Op
from explorer.ops.state.variables import Declared, IsInitialised, ReadState, Reference, WriteState

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # the shared name of a variable that is not shared
_ADD, _SUBTRACT = WriteState(update=SameShapes(arithmetic.ADD)), WriteState(update=SameShapes(arithmetic.SUBTRACT))
_DESCEND = WriteState(
    update=Fused(
        lambda do, x, rate, gradient: do(SameShapes(arithmetic.SUBTRACT), x, do(arithmetic.MULTIPLY, rate, gradient)),
        "It takes a step against the gradient.",
    )
)


def _handle(node: TfNode) -> Handle:
    shared, container, shape = node.text("shared_name", ""), node.text("container", ""), node.shape("shape")
    name = node.name if shared in ("", _ANONYMOUS) else shared
    if node.op_type == "Variable":  # this old op writes an unknown shape like that of a scalar
        shape = shape or None
    return Handle(f"{container}/{name}" if container else name, ValueType(node.dtype("dtype"), shape))


def _scatter(node: TfNode) -> Op:
    how = node.op_type.removeprefix("Resource").removeprefix("Scatter")
    if how.startswith("Nd"):
        return strictly(node, WriteState(update=scattering(COMBINATIONS[how.removeprefix("Nd")])))
    return WriteState(update=scattering_rows(COMBINATIONS[how]))


def _each(prefix: str) -> str:
    return " ".join(prefix + name for name in COMBINATIONS)


def _resource_gather(node: TfNode) -> Op:
    return ReadState(then=gathering(node.integer("batch_dims", 0), node.integer("batch_dims", 0)))


def _stacked_dtype(node: TfNode) -> DType | None:
    return None if isinstance(node["elem_type"], str) and node["elem_type"] == "resource" else node.dtype("elem_type")


def _array(node: TfNode) -> Op:
    return tensor_arrays.NewArray(
        ValueType(node.dtype("dtype"), node.shape("element_shape")),
        grows=node.flag("dynamic_size", False),
        read_once=node.flag("clear_after_read", True),
        uniform=node.flag("identical_element_shapes", False),
    )


def _list(arguments: str, kind: Callable[[DType], Op]) -> OpSchema:
    return OpSchema(arguments, lambda node: kind(node.dtype("element_dtype")))


def _set_item(node: TfNode) -> Op:
    return tensor_lists.SetItem(node.dtype("element_dtype"), node.flag("resize_if_index_out_of_bounds", False))


def _stack_list(node: TfNode) -> Op:
    length = node.integer("num_elements", -1)
    return tensor_lists.Gather(node.dtype("element_dtype"), None if length == -1 else length)


TABLE: Entries = {
    # Variables by reference
    "ApplyGradientDescent": OpSchema("&T T T -> &T where T:number", _DESCEND),
    "Assign": OpSchema("&T T -> &T", lambda node: WriteState(keeps_shape=node.flag("validate_shape", True))),
    "AssignAdd": OpSchema("&T T -> &T where T:number", _ADD),
    "AssignSub": OpSchema("&T T -> &T where T:number", _SUBTRACT),
    "IsVariableInitialized": OpSchema("&dtype -> bool", IsInitialised()),
    "ScatterAdd ScatterSub ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub": OpSchema(
        "&T Tindices T -> &T where T:number", _scatter
    ),
    "ScatterMax ScatterMin": OpSchema("&T Tindices T -> &T where T:float|signed", _scatter),
    "ScatterUpdate ScatterNdUpdate": OpSchema("&T Tindices T -> &T", _scatter),
    "Variable VariableV2": OpSchema("-> &dtype", lambda node: Reference(_handle(node))),
    # Variables by handle
    "AssignAddVariableOp": OpSchema("resource dtype ->", _ADD),
    "AssignSubVariableOp": OpSchema("resource dtype ->", _SUBTRACT),
    "AssignVariableOp": OpSchema(
        "resource dtype ->", lambda node: WriteState(keeps_shape=node.flag("validate_shape", False))
    ),
    "DisableCopyOnRead": OpSchema("resource ->", Marker("A hint about a variable's memory, which changes no value.")),
    "ReadVariableOp": OpSchema("resource -> dtype", ReadState()),
    "ResourceApplyGradientDescent": OpSchema("resource T T -> where T:number", _DESCEND),
    "ResourceGather": OpSchema("resource Tindices -> dtype", _resource_gather),
    "ResourceGatherNd": OpSchema("resource Tindices -> dtype", lambda node: ReadState(then=gathering_at(node))),
    _each("ResourceScatter"): OpSchema("resource Tindices dtype ->", _scatter),
    _each("ResourceScatterNd"): OpSchema("resource Tindices T ->", _scatter),
    "VarHandleOp": OpSchema("-> resource", lambda node: Declared(_handle(node))),
    "VarIsInitializedOp": OpSchema("resource -> bool", IsInitialised()),
    "VariableShape": OpSchema(
        "resource -> out_type", lambda node: ReadState(then=ShapeOf(dtype=node.dtype("out_type", INT32)))
    ),
    # Stacks
    "StackCloseV2 TensorArrayCloseV3": OpSchema("resource ->", stacks.Close()),
    "StackPopV2": OpSchema("resource -> elem_type", lambda node: stacks.Pop(_stacked_dtype(node))),
    "StackPushV2": OpSchema("resource T -> T", stacks.Push()),
    "StackV2": OpSchema("int32(0) -> resource", lambda node: stacks.NewStack(_stacked_dtype(node))),
    # TensorArrays
    "TensorArrayConcatV3": OpSchema(
        "resource float32 -> value:dtype lengths:int64",
        lambda node: tensor_arrays.Concat(node.dtype("dtype"), node.shape("element_shape_except0")),
    ),
    "TensorArrayGatherV3": OpSchema(
        "resource int32(1) float32 -> dtype",
        lambda node: tensor_arrays.Gather(node.dtype("dtype"), node.shape("element_shape")),
    ),
    "TensorArrayGradV3": OpSchema(
        "resource float32 -> grad_handle:resource flow_out:float32",
        lambda node: tensor_arrays.GradientArray(node["source"]),
    ),
    "TensorArrayReadV3": OpSchema(
        "resource int32(0) float32 -> dtype", lambda node: tensor_arrays.Read(node.dtype("dtype"))
    ),
    "TensorArrayScatterV3": OpSchema("resource int32(1) T float32 -> float32", tensor_arrays.Scatter()),
    "TensorArraySizeV3": OpSchema("resource float32 -> int32", tensor_arrays.Size()),
    "TensorArraySplitV3": OpSchema("resource T int64 float32 -> float32", tensor_arrays.Split()),
    "TensorArrayV3": OpSchema("int32(0) -> handle:resource flow:float32", _array),
    "TensorArrayWriteV3": OpSchema("resource int32(0) T float32 -> float32", tensor_arrays.Write()),
    # TensorLists
    "EmptyTensorList": _list("shape_type int32 -> variant", lambda dtype: tensor_lists.NewList(dtype, empty=True)),
    "TensorListConcatV2": _list("variant shape_type int64 -> tensor:element_dtype lengths:int64", tensor_lists.Concat),
    "TensorListElementShape": OpSchema(
        "variant -> shape_type", lambda node: tensor_lists.ElementShape(node.dtype("shape_type"))
    ),
    "TensorListFromTensor": _list("element_dtype shape_type -> variant", tensor_lists.FromTensor),
    "TensorListGather": _list("variant int32 int32 -> element_dtype", tensor_lists.Gather),
    "TensorListGetItem": _list("variant int32 Tshape -> element_dtype", tensor_lists.GetItem),
    "TensorListLength": OpSchema("variant -> int32", sequences.SequenceLength(INT32)),
    "TensorListPopBack": _list("variant int32 -> output_handle:variant tensor:element_dtype", tensor_lists.PopBack),
    "TensorListPushBack": _list("variant element_dtype -> variant", tensor_lists.PushBack),
    "TensorListReserve": _list("shape_type int32 -> variant", tensor_lists.NewList),
    "TensorListResize": OpSchema("variant int32 -> variant", tensor_lists.Resize()),
    "TensorListScatterIntoExistingList": _list("variant element_dtype int32 -> variant", tensor_lists.Scatter),
    "TensorListSetItem": OpSchema("variant int32 element_dtype -> variant", _set_item),
    "TensorListStack": OpSchema("variant int32 -> element_dtype", _stack_list),
}
