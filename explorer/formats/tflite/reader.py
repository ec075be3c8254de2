"""Makes a Network from the subgraph of one signature. A subgraph that a node runs is read anew as that node's body."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Iterator, Mapping

import numpy as np

from explorer.formats.limits import check_all_nesting, check_unfolding
from explorer.formats.tf_family.signatures import InputSymbols, choose_signature
from explorer.formats.tflite import state
from explorer.formats.tflite.fields import Damage, pick
from explorer.formats.tflite.nodes import LiteNode
from explorer.formats.tflite.parsing import damaged, parse
from explorer.formats.tflite.records import Model, Operator, Signature, Subgraph, Tensor
from explorer.formats.tflite.tables import TFLITE
from explorer.formats.tflite.tables.control import called_subgraphs
from explorer.graph import Control, Network
from explorer.graph.builder import GraphDraft, NodeDraft, UniqueNames, build
from explorer.io.files import File
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.unsupported import Malformed


def read_model(file: File, signature: str | None = None) -> Network:
    model = parse(file)
    key = choose_signature(list(model.signatures), signature)
    chosen = Signature(0, {}, {}) if key is None else model.signatures[key]
    try:
        check_unfolding([chosen.subgraph], lambda index: _contents(model, index))
    except Damage as damage:
        raise damaged(file, str(damage)) from None
    with np.errstate(all="ignore"):  # extreme scales overflow in LiteRT's float32 arithmetic too
        main = _Reader(model).main(chosen)
    check_all_nesting(main)
    about = {label: fact for label, fact in (("producer", model.description), ("signature", key)) if fact}
    return build(main, name=file.name or "model", format="TFLite", about=about)


def _contents(model: Model, index: int) -> tuple[str, int, list[int]]:
    operators = pick(model.subgraphs, index, "subgraph").operators
    return f"subgraph {index}", len(operators), [at for each in operators for at in called_subgraphs(each).values()]


def _without_scratch(operator: Operator, made: Container[Tensor | None]) -> Operator:
    """A custom op may list tensors that hold nothing as inputs, to use them as its working memory."""
    if not operator.is_custom:
        return operator
    inputs = [each if each and (each in made or each.weight or each.is_variable) else None for each in operator.inputs]
    return dataclasses.replace(operator, inputs=inputs)


class _Names:
    """Unique names for the tensors of one subgraph: a signature's where it has one, and else the file's."""

    def __init__(self, subgraph: Subgraph, public: Mapping[Tensor, str]) -> None:
        self.values, self.nodes = UniqueNames(), UniqueNames()
        self._of = {tensor: self.values.claim(name) for tensor, name in public.items()}
        for at, tensor in enumerate(subgraph.tensors):
            if tensor not in self._of:
                self._of[tensor] = self.values.claim(tensor.name or f"tensor#{at}")

    def __call__(self, tensor: Tensor | None) -> str:
        return "" if tensor is None else self._of[tensor]

    def node(self, operator: Operator) -> str:
        """Operators have no names. Their results' names list the fused TensorFlow nodes, and the first one serves."""
        name = next((self(tensor).partition(";")[0] for tensor in operator.outputs if tensor), "")
        return name and self.nodes.claim(name)


class _Reader:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._table = TFLITE.extended(state.resource_entries(model))
        self._variables = state.VariableTensors()
        self._is_hybrid = any(each.is_hybrid for subgraph in model.subgraphs for each in subgraph.operators)

    def main(self, signature: Signature) -> GraphDraft:
        subgraph = self._model.subgraphs[signature.subgraph]
        outputs = {
            f"outputs/{name}" if name in signature.inputs else name: tensor
            for name, tensor in signature.outputs.items()
        }
        public: dict[Tensor, str] = {}
        for name, tensor in (*signature.inputs.items(), *outputs.items()):
            public.setdefault(tensor, name or tensor.name or "tensor")
        names = _Names(subgraph, public)
        graph = self._graph("main", subgraph, names)
        graph.aliases = {names(tensor): (tensor.name,) for tensor in public if tensor.name}
        if outputs:
            graph.outputs = [self._output(graph, name, names(tensor), names) for name, tensor in outputs.items()]
        symbols = InputSymbols()
        for name in graph.inputs:
            declared = graph.declared[name]
            graph.declared[name] = dataclasses.replace(declared, shape=symbols.fill(name, declared.shape))
        return graph

    @staticmethod
    def _output(graph: GraphDraft, name: str, value: str, names: _Names) -> str:
        """A value has one name, so a second name in the signature needs a copy."""
        if name in ("", value):
            return value
        name = names.values.claim(name)
        graph.nodes.append(NodeDraft(f"{name} copy", "Identity", [value], [name], Identity(), synthetic=True))
        return name

    def _graph(self, role: str, subgraph: Subgraph, names: _Names) -> GraphDraft:
        graph = GraphDraft(role, list(map(names, subgraph.inputs)), list(map(names, subgraph.outputs)), [])
        made = {*subgraph.inputs, *(tensor for operator in subgraph.operators for tensor in operator.outputs)}
        for operator in subgraph.operators:
            graph.nodes += self._nodes(_without_scratch(operator, made), names, graph)
        state.order_accesses(graph)
        read = {*subgraph.outputs, *(tensor for operator in subgraph.operators for tensor in operator.inputs)}
        for tensor in subgraph.tensors:
            graph.declared[names(tensor)] = tensor.declared
            if tensor.quantisation:
                graph.quantisation[names(tensor)] = tensor.quantisation
            if tensor.weight and tensor in read and tensor not in made and not tensor.is_variable:
                graph.weights[names(tensor)] = tensor.weight
        return graph

    def _nodes(self, operator: Operator, names: _Names, graph: GraphDraft) -> Iterator[NodeDraft]:
        """The operator's node, with the synthetic ones that read and write its state."""
        inputs, outputs = list(map(names, operator.inputs)), list(map(names, operator.outputs))
        node = LiteNode(
            operator.options, operator.op_type, inputs, outputs, operator=operator, in_dynamic_range=self._is_hybrid
        )
        draft = self._table.draft(names.node(operator), node)
        if isinstance(draft.op, Control):
            self._add_bodies(draft, operator)
        if isinstance(draft.op, state.CallOnce):
            return state.called_once(draft, operator, names.values)
        return self._variables.around(draft, operator, names.values, graph)

    def _add_bodies(self, draft: NodeDraft, operator: Operator) -> None:
        passed = len(operator.inputs) - (operator.op_type == "IF")
        for role, index in called_subgraphs(operator).items():
            subgraph = self._model.subgraphs[index]
            wanted = passed, 1 if role == "cond" else len(operator.outputs)
            if (found := (len(subgraph.inputs), len(subgraph.outputs))) != wanted:
                problem = "its subgraph {} takes {} and gives {} tensors, but must take {} and give {}"
                draft.op, draft.bodies = Malformed(problem.format(index, *found, *wanted)), []
                return
            draft.bodies.append(self._graph(role, subgraph, _Names(subgraph, {})))
