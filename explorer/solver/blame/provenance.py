"""Follows a size back through the solver's cells, to the constants and the input axes that it was made from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from explorer.graph import Network, Node
from explorer.graph.dtypes import is_integer
from explorer.solver.engine.terms import Aspect, Element, How, Source
from explorer.solver.engine.values import MAX_NAMED_SIZE
from explorer.solver.engine.what_if import Place
from explorer.solver.explain.explanation import causes_of, key

InputAxis = tuple[str, int]


def upstream(sources: Iterable[Source]) -> list[Source]:
    """These sources and all that they were derived from, nearest first."""
    found = [each for source in sources for each in _elements(source)]
    seen = set(map(key, found))
    for source in found:
        for cause in (each for whole in causes_of(source) for each in _elements(whole)):
            if key(cause) not in seen:
                seen.add(key(cause))
                found.append(cause)
    return found


def _elements(source: Source) -> list[Source]:
    """A short value element by element. Any other source stays as it is."""
    content = source.cell.content
    if isinstance(source, Element) or source.aspect is not Aspect.VALUE or content is None:
        return [source]
    return [Element(source, at) for at in range(content.size)] if content.size <= MAX_NAMED_SIZE else [source]


def stored_sources(network: Network, sources: Iterable[Source]) -> list[Source]:
    """The axes and elements of weights and constants that these sources were derived from, nearest first."""

    def is_stored(source: Source) -> bool:
        step, name = source.cell.step, source.cell.owner.name
        if step is None or step.how is not How.STATED or not name or source.cell.aspect is Aspect.RANK:
            return False
        return network.values[name].weight is not None or (step.node is not None and not step.node.inputs)

    return list(filter(is_stored, upstream(sources)))


def input_axes(network: Network, sources: Iterable[Source]) -> set[InputAxis]:
    """The axes of the model's inputs that these sources were derived from."""
    inputs, cells = set(network.required_inputs), (source.cell for source in upstream(sources))
    return {(cell.owner.name, cell.axis) for cell in cells if cell.axis is not None and cell.owner.name in inputs}


def operand_axes(node: Node, sources: Iterable[Source]) -> Iterator[tuple[Place, Source]]:
    """The axes of the node's operands that these sources are, or were derived from."""
    for source in upstream(sources):
        for position, name in enumerate(node.inputs):
            if name and name == source.cell.owner.name and source.cell.axis is not None:
                yield Place(node, position, axis=source.cell.axis), source


def size_operands(node: Node, sources: Iterable[Source]) -> Iterator[tuple[Place, Source]]:
    """The constant integers that become the sizes which `node` compares, each where a node reads it as a size."""
    sources = list(sources)
    reads: list[tuple[Node, Source]] = [(node, source) for source in sources]
    for source in upstream(sources):
        if source.cell.aspect is Aspect.DIM and (step := source.cell.step) and step.node:
            reads += [(step.node, cause) for cause in causes_of(source)]
    for reader, source in reads:
        operand = source.cell.owner
        if operand.name and operand.name in reader.inputs and _holds_integers(source):
            for element in _elements(source):
                if isinstance(element, Element) and isinstance(element.peek(), int):
                    yield Place(reader, reader.inputs.index(operand.name), element.index), element


def _holds_integers(source: Source) -> bool:
    dtype = source.cell.owner.dtype.content
    return dtype is not None and is_integer(dtype)
