"""Turns the nodes of a graph or a function into drafts. A function is read again for each call."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from explorer.errors import ModelError, suggestion
from explorer.formats.limits import NodeCount, check_calls, check_nesting, check_unfolding
from explorer.formats.op_schema import Entries, OpSchema, Parameter, Unsupported, bind
from explorer.formats.op_table import stand_in
from explorer.formats.tensorflow.frame_assignment import gather_frames
from explorer.formats.tensorflow.locations import Locator
from explorer.formats.tensorflow.references import bind_references
from explorer.formats.tensorflow.tables import TENSORFLOW, does_external_io
from explorer.formats.tensorflow.tables.control import functions_of
from explorer.formats.tensorflow.tables.reductions import OLD_REDUCTIONS
from explorer.formats.tensorflow.tensors import Function, TfNode, attributes_of
from explorer.graph import Branch, Call, Control, Gate, OperandError, While
from explorer.graph.builder import GraphDraft, NodeDraft
from explorer.io.protobuf import text
from explorer.ops.base.custom import is_registered
from explorer.ops.base.unsupported import Malformed, Refused, Unimplemented

_TENSOR = re.compile(r"(.*?)(?::([A-Za-z_]\w*))?(?::(\d{1,5}))?", re.DOTALL)
_CALLING = re.compile("(Call|If|Case|While)$")
_FREE_OUTPUTS = 16
_FRAME_GATES = (Gate.START, Gate.NEXT, Gate.EXIT)


def tensor_name(reference: str) -> str:
    """The full name of a tensor: `node` is short for `node:0`."""
    return reference if ":" in reference else f"{reference}:0"


class Library:
    """The functions, op definitions and stack traces of a file. `entries` are added to the op table."""

    def __init__(self, graph: Any, op_list: Iterable[Any], entries: Entries, debug_info: Any) -> None:
        self.locator = Locator([graph.debug_info, debug_info])
        self.functions = {text(function.signature.name): function for function in graph.library.function}
        self.table = TENSORFLOW.extended({**(OLD_REDUCTIONS if graph.versions.producer < 21 else {}), **entries})
        self.definitions = {text(op.name): op for op in op_list}
        self.definitions |= {name: function.signature for name, function in self.functions.items()}
        self.count = NodeCount()
        if self.functions:
            check_unfolding(self._calls(graph.node), self._contents)

    def _calls(self, nodes: Iterable[Any]) -> Iterator[str]:
        for node in nodes:
            names = [node.op]
            if _CALLING.search(text(node.op)):
                values = [pair.value for pair in node.attr if not text(pair.key).startswith("_")]
                names += [function.name for value in values for function in (value.func, *value.list.func)]
            yield from filter(self.functions.__contains__, map(text, filter(None, names)))

    def _contents(self, name: str) -> tuple[str, int, Iterator[str]]:
        nodes = self.functions[name].node_def
        return name, len(nodes), self._calls(nodes)


class GraphReader:
    """The drafts for one list of nodes, before its frames are gathered. `call` is None for the main graph."""

    def __init__(
        self, library: Library, protos: Sequence[Any], call: Function | None = None, nesting: int = 0, calls: int = 0
    ) -> None:
        library.count.add(len(protos))
        self._library, self._nesting, self._calls = library, nesting, calls
        self._function_name = call.name if call else ""
        self._arguments = [text(each.name) for each in library.definitions[call.name].input_arg] if call else []
        self.drafts: dict[str, NodeDraft] = {}
        self._understood: list[NodeDraft] = []
        self._output_names: dict[NodeDraft, list[str]] = {}
        self._first_read: dict[NodeDraft, str] = {}
        self._references = {self._node(proto, call.attributes if call else {}): proto.input for proto in protos}
        for draft, references in self._references.items():
            draft.inputs = [self.resolve(text(each)) for each in references if each[:1] not in ("^", b"^")]
        for draft, references in self._references.items():
            self._add_control_inputs(draft, [text(each)[1:] for each in references if each[:1] in ("^", b"^")])
        bind_references(self._understood)

    def _node(self, proto: Any, arguments: Mapping[str, Any]) -> NodeDraft:
        name, op_type, library = text(proto.name), text(proto.op), self._library
        if name in self.drafts:
            raise ModelError(
                f"Two nodes are called '{name}'. TensorFlow joins nodes by name, so the graph is ambiguous, and "
                "TensorFlow refuses it too. Rename one and the inputs that refer to it, or export the model again."
            )
        if not name or not op_type:
            lack = f"'{name}' has no op" if name else f"number {len(self.drafts)} has no name"
            raise ModelError(f"The node {lack}, and TensorFlow needs one. Give it one, or export the model again.")
        inputs = [each for each in proto.input if each[:1] not in ("^", b"^")]
        node = TfNode(attributes_of(proto.attr, name, arguments), op_type, inputs, [], name=name)
        shown = {key: value for key, value in node.attributes.items() if not key.startswith("_")}
        draft = NodeDraft(name, op_type, [], [], Call(), shown, scope=tuple(name.split("/")[:-1]), source=node)
        draft.location = library.locator.locate(name, self._function_name)
        self.drafts[name] = draft
        schema = library.table.find(node)
        try:
            self._interpret(draft, node, schema)
        except OperandError as error:
            draft.op, draft.bodies = stand_in(error), []
        if schema and schema.gate in _FRAME_GATES and isinstance(draft.op, Malformed):
            raise ModelError(f"A frame is malformed at {op_type} '{name}': {draft.op.reason}.")
        if schema and not isinstance(draft.op, Malformed | Unimplemented):
            self._understood.append(draft)
        self._add_outputs(draft, len(self._output_names[draft]) if draft in self._output_names else 1)
        return draft

    def _interpret(self, draft: NodeDraft, node: TfNode, schema: OpSchema | None) -> None:
        library, op_type = self._library, node.op_type
        if schema or op_type in library.definitions:
            outputs = schema.parameters[1] if schema else _outputs(library.definitions[op_type])
            node.outputs = self._output_names[draft] = [each.role for each in bind(outputs, node)]
        if schema is None and op_type in library.functions:
            draft.bodies = [self._function(draft, op_type, Function(op_type, node.attributes))]
        elif schema is None and does_external_io(op_type) and not is_registered(TENSORFLOW.domain, op_type):
            draft.op = Refused("it touches what is outside the model, such as files, queues or Python code")
        else:
            library.table.interpret(node, draft)
            if isinstance(draft.op, Control):
                draft.bodies = [self._function(draft, role, function) for role, function in functions_of(node)]
            if draft.gate is Gate.START and node.flag("is_constant", False):
                draft.gate = Gate.INVARIANT
        self._check_bodies(draft, len(node.inputs))

    def _check_bodies(self, draft: NodeDraft, count: int) -> None:
        for body in draft.bodies:
            takes = count - isinstance(draft.op, Branch)
            gives = 1 if isinstance(draft.op, While) and body.role == "cond" else len(self._output_names[draft])
            if (len(body.inputs), len(body.outputs)) != (takes, gives):
                raise OperandError(
                    f"its function '{body.role}' has {len(body.inputs)} inputs and {len(body.outputs)} outputs, "
                    f"but the node needs {takes} and {gives}"
                )

    def _function(self, caller: NodeDraft, role: str, call: Function) -> GraphDraft:
        functions = self._library.functions
        if call.name not in functions:
            raise OperandError(f"the file has no function {call.name!r}.{suggestion(call.name, functions)}")
        function = functions[call.name]
        if any(
            each.number_attr or each.type_list_attr
            for each in (*function.signature.input_arg, *function.signature.output_arg)
        ):
            raise Unsupported("a function that takes or gives a list of tensors as one argument")
        is_plain = isinstance(caller.op, Call)
        nesting, calls = self._nesting + (not is_plain), self._calls + is_plain
        check_nesting(nesting, f"{caller.op_type} '{caller.name}'")
        check_calls(calls, call.name)
        nodes = GraphReader(self._library, function.node_def, call, nesting, calls)
        for draft in nodes.drafts.values():
            if draft.gate is Gate.INPUT:
                draft.op, draft.gate = Refused("it is a placeholder in a function, where nothing can feed it"), None
        returned = {text(pair.key): text(pair.value) for pair in function.ret}
        names = [text(each.name) for each in function.signature.output_arg]
        outputs = [nodes.resolve(returned.get(name, f"{name}:0")) for name in names]
        return GraphDraft(role, nodes._arguments, outputs, gather_frames(list(nodes.drafts.values())))

    def _add_outputs(self, draft: NodeDraft, count: int) -> None:
        if count > 1:  # outputs count towards the node limit, since one attribute can ask for many
            self._library.count.add(max(count - max(len(draft.outputs), _FREE_OUTPUTS), 0))
        draft.outputs += [f"{draft.name}:{at}" for at in range(len(draft.outputs), count)]

    def resolve(self, reference: str) -> str:
        """The name of the value that `node`, `node:k` or, in a function, `node:argument:k` stands for."""
        if reference in self._arguments:
            return reference
        name, argument, number = _TENSOR.fullmatch(reference).groups()  # type: ignore[union-attr]
        draft, index = self.drafts.get(name), int(number or 0)
        if draft is None:
            return tensor_name(reference)  # the builder reports it, at the node that reads it
        if draft in self._output_names:
            names = self._output_names[draft]
            if argument and any(names):
                places = [at for at, own in enumerate(names) if own == argument]
                return f"{name}:{places[index]}" if index < len(places) else reference
            return f"{name}:{index}"
        # The op is unknown, so its outputs are inferred from the references to them.
        if argument and self._first_read.setdefault(draft, argument) != argument:
            draft.op = Unimplemented("an unknown op with several named outputs, whose order the file does not give,")
            if reference not in draft.outputs:
                draft.outputs.append(reference)
            return reference
        self._add_outputs(draft, index + 1)
        return f"{name}:{index}"

    def _add_control_inputs(self, draft: NodeDraft, names: list[str]) -> None:
        draft.after = [self.drafts[name] for name in names if name in self.drafts]
        if missing := [name for name in names if name not in self.drafts and name not in self._arguments]:
            draft.defect = f"it waits for '{missing[0]}', and there is no such node"


def _outputs(definition: Any) -> list[Parameter]:
    return [
        Parameter(text(each.name), text(each.type_list_attr), count_variable=text(each.number_attr))
        for each in definition.output_arg
    ]
