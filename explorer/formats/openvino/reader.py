"""Reads a `net`. Parameters and Results are a graph's inputs and outputs; every other layer is one node."""

from __future__ import annotations

from collections.abc import Callable
from xml.etree.ElementTree import Element

from explorer.dims import Dim, bounds, identifier
from explorer.errors import ModelError
from explorer.formats.limits import NodeCount, check_nesting
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import stand_in
from explorer.formats.openvino import control
from explorer.formats.openvino.layers import Layer, LayerGraph, output_name, parse_net, scope_of
from explorer.formats.openvino.tables import OPENVINO
from explorer.formats.openvino.tensors import Constants, dtype_of, parse_shape
from explorer.formats.torch.names import legacy_module_path
from explorer.graph import Call, Control, Handle, Network, OperandError, Signature, ValueType
from explorer.graph.builder import GraphDraft, NodeDraft, build
from explorer.graph.locations import SourceLocation
from explorer.graph.types import static_shape
from explorer.io.files import File
from explorer.ops.array.creation import Constant
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.custom import is_registered
from explorer.ops.op import Op
from explorer.ops.state.variables import ReadState, WriteState

_BODIES = {"If": ("then_body", "else_body"), "Loop": ("body",), "TensorIterator": ("body",)}


def read_ir(file: File) -> Network:
    net = parse_net(file)
    NodeCount().add(sum(layer.get("type") not in ("Parameter", "Result") for layer in net.iter("layer")))
    draft = _Reader(net, Constants(file)).graph(LayerGraph(net), "main", ())
    runtime = net.find("rt_info/info[@name='OpenVINO Runtime']")
    if runtime is None:
        runtime = net.find("rt_info/Runtime_version")
    sizes = [size for name in draft.inputs for size in draft.declared[name].shape or () if isinstance(size, Dim)]
    about = {
        "IR version": net.attrib["version"],
        "producer": "" if runtime is None else f"OpenVINO {runtime.get('value', '').partition('-')[0]}",
        "bounds": ", ".join("{1} <= {0} <= {2}".format(size, *bounds(size)).removesuffix(" <= inf") for size in sizes),
    }
    return build(draft, name=file.name or net.get("name", "model"), format="OpenVINO IR", about=about)


class _Reader:
    def __init__(self, net: Element, constants: Constants) -> None:
        self._constants = constants
        self._table = OPENVINO.extended(
            {
                "Assign-1": OpSchema("value:any -> output:any?", self._state),
                "Const-1": OpSchema("-> output:any", self._constant),
                "ReadValue-1": OpSchema("initial:any", self._state),
                "ReadValue-6": OpSchema("initial:any?", self._state),
            }
        )
        self._symbols: set[str] = set()
        readers = (Layer(element) for element in net.iterfind(".//layer[@type='ReadValue']"))
        self._readers = {layer.attributes.get("variable_id"): layer for layer in readers}

    def graph(self, graph: LayerGraph, role: str, around: tuple[Layer, ...]) -> GraphDraft:
        """The draft of a graph. `around` has the layers whose bodies contain it, outermost first."""
        if around:
            check_nesting(len(around), f"{around[-1].op_type} '{around[-1].name}'")
        draft = GraphDraft(role, [graph.outputs(layer)[0] for layer in graph.parameters], [], [])
        # Assigns come last, because a ReadValue gives the value from the previous run.
        for layer in sorted(graph.layers, key=lambda layer: layer.op_type == "Assign"):
            for name, port in zip(graph.outputs(layer), layer.outputs, strict=True):
                draft.declared[name] = port.declared
                draft.aliases[name] = tuple(alias for alias in port.names if alias != name)
            if layer.op_type not in ("Parameter", "Result"):
                draft.nodes.append(self._node(layer, graph, around))
        for name, layer in zip(draft.inputs, graph.parameters, strict=True):
            draft.declared[name] = self._parameter_type(layer, name, keeps_bounds=not around)
        for layer in graph.results:
            (name,), own_name = graph.inputs(layer), output_name(layer)
            if own_name and not around and not graph.is_taken(own_name):  # one tensor is two outputs
                draft.nodes.append(NodeDraft(layer.name, layer.op_type, [name], [graph.claim(own_name)], Identity()))
                name = own_name
            draft.outputs.append(name)
        return draft

    def _parameter_type(self, layer: Layer, name: str, keeps_bounds: bool) -> ValueType:
        (port,) = layer.outputs
        try:
            dtype = dtype_of(layer.text("element_type", port.precision))
            shape = layer.shape(self._namer(name))
        except OperandError as error:
            raise ModelError(f"In the Parameter '{layer.name}', {error}. Fix it, or export it again.") from None
        return ValueType(dtype, shape if keeps_bounds else static_shape(shape))

    def _namer(self, stem: str) -> Callable[[int], str]:
        def name_of(axis: int) -> str:
            name = identifier(f"{stem}_dim{axis}", self._symbols.__contains__)
            self._symbols.add(name)
            return name

        return name_of

    def _node(self, layer: Layer, graph: LayerGraph, around: tuple[Layer, ...]) -> NodeDraft:
        inputs, outputs, attributes = graph.inputs(layer), graph.outputs(layer), layer.guessed_attributes()
        draft = NodeDraft(layer.name, layer.op_type, inputs, outputs, Call(), attributes, OPENVINO.domain)
        draft.scope = scope_of(layer.name)
        if layer.name.startswith(("/", "__module.")):  # it was converted from PyTorch
            draft.location = SourceLocation.of(legacy_module_path(draft.scope))
        if layer.op_type not in _BODIES or not layer.opset or is_registered(OPENVINO.domain, layer.op_type):
            self._table.interpret(layer, draft)
        else:
            try:
                draft.op, draft.signature = self._control(layer, draft, (*around, layer))
            except OperandError as error:
                draft.op = stand_in(error)
        return draft

    def _control(self, layer: Layer, draft: NodeDraft, around: tuple[Layer, ...]) -> tuple[Control, Signature]:
        bodies = []
        for tag in _BODIES[layer.op_type]:
            if (element := layer.element.find(tag)) is None:
                raise OperandError(f"it has no <{tag}>")
            bodies.append(LayerGraph(element))
            draft.bodies.append(self.graph(bodies[-1], tag.removesuffix("_body"), around))
        if layer.op_type == "TensorIterator":
            return control.read_iterator(layer, bodies[0])
        if layer.op_type == "Loop":
            (body,) = draft.bodies
            return control.read_loop(layer, bodies[0], [body.declared[name] for name in body.inputs])
        branch, signature, results = control.read_if(layer, bodies)
        for body, positions in zip(draft.bodies, results, strict=True):
            body.outputs = [body.outputs[position] for position in positions]
        return branch, signature

    def _constant(self, layer: Layer) -> Op:
        (port,) = layer.outputs
        shape = layer.shape(str)
        sizes = tuple(size for size in shape or () if isinstance(size, int))
        if sizes != shape:
            raise OperandError("the shape of a constant must be known")
        place = layer.integer("offset"), layer.integer("size")
        return Constant(self._constants.weight(layer.name, layer.text("element_type", port.precision), sizes, *place))

    def _state(self, layer: Layer) -> Op:
        key, is_read = layer.text("variable_id"), layer.op_type.lower() == "readvalue"
        if key not in self._readers:
            raise OperandError(f"no ReadValue has its variable_id, {key!r}")
        reader = layer if is_read else self._readers[key]
        declared = reader.outputs[0].declared if reader.outputs else ValueType()
        if "variable_shape" in reader.attributes:
            shape = parse_shape(reader.text("variable_shape"), "dim{}".format)
            declared = ValueType(dtype_of(reader.text("variable_type", "dynamic")), shape)
        if is_read:
            return ReadState(Handle(key, declared), like_initial=layer.opset < 6)
        return WriteState(Handle(key, declared), has_effect=True, is_sink=True)
