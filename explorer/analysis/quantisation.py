"""Which values of a model are quantised, and how: what the file states of its tensors, and what its ops state."""

from __future__ import annotations

import dataclasses
import functools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from explorer.analysis.stored_tensors import stored_tensor
from explorer.errors import ExplorerError
from explorer.graph import Array, Category, Encoding, Network, Node, Quantisation, Weight
from explorer.graph.dtypes import DType, is_float, is_integer
from explorer.graph.traversal import copy_chain
from explorer.ops.math.arithmetic import MULTIPLY, SUBTRACT
from explorer.ops.math.casting import Cast
from explorer.ops.quantised.encodings import broadcast_quantisation

Read = Callable[[str], Any]
"""Gives a value of the run by its name. Anything but an array means that the run does not have it."""


class QuantisedValues:
    """A side table of a network's quantised values.

    Ops that only quantise or dequantise are *conversions*. The values along a chain of them stand for the same real
    numbers: `origin` gives the start of a chain, and `final` its end.
    """

    def __init__(self, network: Network) -> None:
        self._network = weakref.proxy(network)
        self._statements: dict[str, list[Encoding]] = defaultdict(list)
        self._static: dict[str, Quantisation | None] = {}
        self._sources: dict[str, str] = {}
        self.conversions: dict[Node, str] = {}
        """Each node that is all or part of a conversion, and the result of that conversion."""
        self.roundings: list[tuple[Node, Encoding]] = []
        """Every place at which real numbers are rounded to codes."""
        self.parameters: set[str] = set()
        """The values that are scales, zero points or ranges."""
        self._add_declared()
        factors = self._add_stated()
        if self._statements or factors or any(map(self._is_cast_of_codes, network.nodes)):
            for node in filter(self._is_cast, network.nodes):
                self._add_cast(node, factors)
            self._add_moved()

    @functools.cached_property
    def rounded(self) -> set[str]:
        """The values that a conversion rounds."""
        return {encoding.source for _, encoding in self.roundings if encoding.source}

    def __bool__(self) -> bool:
        return bool(self._statements or self.roundings)

    def __contains__(self, name: object) -> bool:
        return name in self._statements

    def __iter__(self) -> Iterator[str]:
        return iter(self._statements)

    def get(self, name: str, read: Read | None = None) -> Quantisation | None:
        """How a value is quantised. None if it is not, or if its scale is a value of the run that `read` lacks."""
        if name not in self._statements:
            return None
        if name not in self._static:
            self._static[name] = self._resolve(name, None)
        return self._static[name] or (read and self._resolve(name, read))

    def is_computed(self, name: str) -> bool:
        """Whether a value's scale or zero point is a value of the run."""
        return not self._are_stored(*self.parameters_of(name))

    def parameters_of(self, name: str) -> list[str]:
        """The values that define a value's quantisation, the scale first."""
        return [each for statement in self._statements.get(name, ())[:1] for each in statement.parameters if each]

    def origin(self, name: str) -> str:
        """The value before all the conversions that lead to this one."""
        while name in self._sources:
            name = self._sources[name]
        return name

    def final(self, name: str) -> str:
        """What the next layer gets in place of a value that only conversions read.

        It stops before dynamic quantisation, which counts as a part of the layer that needs it.
        """
        while name not in self._network.graph.outputs and (readers := self._network.consumers[name]):
            results = [self.conversions.get(node, "") for node in readers]
            if any(self._sources.get(each) != name or self._is_dynamic(each) for each in results):
                break
            name = results[0]
        return name

    def readers(self, name: str) -> Iterator[Node]:
        """The nodes that read a value or a conversion of it, apart from the conversions."""
        for node in self._network.consumers[name]:
            if node not in self.conversions:
                yield node
            elif self._sources.get(result := self.conversions[node]) == name:
                yield from self.readers(result)

    def _is_dynamic(self, name: str) -> bool:
        return any(each.calibrate for each in self._statements.get(name, ()))

    def _resolve(self, name: str, read: Read | None) -> Quantisation | None:
        first, *others = (self._build(each, read) for each in self._statements[name])
        if first is None or any(each != first for each in others):  # two readers give it different scales
            return None
        if first.code_range:
            return first
        codes = name if first.holds_codes else self._sources[name]
        if (dtype := self._dtype(codes)) is None:
            return first
        return dataclasses.replace(first, dtype=dtype, code_range=self._narrow_range(codes))

    def _narrow_range(self, name: str) -> tuple[int, int] | None:
        """The range of stored codes that have fewer bits than their dtype."""
        node = self._network.producer(name)
        weight = getattr(node.op, "weight", None) if node else self._network.values[name].weight
        return weight.bounds if isinstance(weight, Weight) else None

    def _build(self, encoding: Encoding, read: Read | None) -> Quantisation | None:
        arrays: list[Array | None] = []
        try:
            for name in encoding.parameters:
                array = stored_tensor(self._network, name or "")
                if name and array is None and not (read and isinstance(array := read(name), np.ndarray)):
                    return None
                arrays.append(array)
            return encoding.build(*arrays, *([self._dtype(encoding.name)] if encoding.needs_dtype else []))
        except (ExplorerError, ValueError, IndexError):  # a weight file is missing, or the node is malformed
            return None

    def _are_stored(self, *names: str | None) -> bool:
        try:
            return all(stored_tensor(self._network, name) is not None for name in names if name)
        except ExplorerError:  # a weight file is missing
            return False

    def _fit(self, codes: str, *parameters: str) -> bool:
        """Whether stored parameters broadcast to the codes. If they enlarge them, this is some other arithmetic."""
        if not self._are_stored(codes):
            return True
        shape, *others = (getattr(stored_tensor(self._network, name), "shape", ()) for name in (codes, *parameters))
        sizes = (pair for other in others for pair in zip_longest(other[::-1], shape[::-1], fillvalue=1))
        return all(size in (1, whole) for size, whole in sizes)

    def _dtype(self, name: str) -> DType | None:
        """The dtype of a value, if the file tells it."""
        value, node = self._network.values[name], self._network.producer(name)
        if value.weight is not None:
            return value.weight.dtype
        if value.declared.dtype is not None:
            return value.declared.dtype
        if node is not None and node.op.category is Category.CONSTANT:
            return getattr(stored_tensor(self._network, name), "dtype", None)
        return getattr(self.get(name), "dtype", None) if name in self._sources else None

    def _state(self, encoding: Encoding, *, by_producer: bool = False) -> None:
        """Records a statement. What the file or a value's producer states prevails over what its readers do."""
        self.parameters.update(filter(None, encoding.parameters))
        name = encoding.name
        if name and self._network.values[name].quantisation is None:
            known = self._statements[name]
            if by_producer:
                known[:] = [encoding]
            elif not any(each.source or each.rounds for each in known):
                known.append(encoding)

    def _link(self, source: str, result: str, *nodes: Node) -> None:
        self._sources[result] = source
        self.conversions.update(dict.fromkeys(nodes, result))

    def _add_declared(self) -> None:
        for name, value in self._network.values.items():
            if (declared := value.quantisation) is not None:
                encoding = Encoding(name, (), lambda found=declared: found, rounds=True)
                self._statements[name] = [encoding]

    def _add_stated(self) -> dict[Node, list[Encoding]]:
        """Collects the statements of the ops. It returns the factors of each integer product, which lack scales."""
        network, factors = self._network, defaultdict(list)
        for node in network.nodes:
            if not node.computes or node.name in network.defects:
                continue
            stated = [each for each in node.operation.encodings(node.inputs, node.outputs) if each.name or each.source]
            for each in stated:
                if each.lacks_scale:
                    factors[node].append(each)
                    self.parameters.update(filter(None, each.parameters))
                elif not each.parameters or each.parameters[0]:
                    self._add_statement(node, each)
            if not stated and node.op.category is not Category.CONSTANT:
                self._add_declared_node(node)
        return factors

    def _add_statement(self, node: Node, encoding: Encoding) -> None:
        is_static_rounding = encoding.source and encoding.rounds and not encoding.calibrate
        if is_static_rounding and self._are_stored(*encoding.parameters) and not self._build(encoding, None):
            return  # a FakeQuantize that also rescales is no conversion
        self._state(encoding, by_producer=encoding.name in node.outputs)
        if encoding.source and encoding.name:
            self._link(encoding.source, encoding.name, node)
        if encoding.rounds:
            self.roundings.append((node, encoding))

    def _add_declared_node(self, node: Node) -> None:
        """Adds a node whose op states nothing, in a file that gives each tensor its quantisation."""
        values = self._network.values
        is_conversion = node.op.category is Category.QUANTISATION and len(node.inputs) == len(node.outputs) == 1
        source = node.inputs[0] if is_conversion else ""
        if source and any(values[name].quantisation for name in (source, *node.outputs)):
            self._link(source, node.outputs[0], node)
        for name in node.outputs:
            if name and values[name].quantisation:
                self.roundings.append((node, self._statements[name][0]._replace(source=source)))

    def _is_cast(self, node: Node) -> bool:
        return isinstance(node.op, Cast) and node.op.to is not None and node.name not in self._network.defects

    def _is_cast_of_codes(self, node: Node) -> bool:
        """Whether a node casts stored integers that may be the codes of a weight."""
        if not self._is_cast(node):
            return False
        name, producer = node.inputs[0], self._network.producer(node.inputs[0])
        if self._network.values[name].weight is None and not (producer and producer.op.category is Category.CONSTANT):
            return False
        dtype = self._dtype(name)
        return dtype is not None and is_integer(dtype) and dtype.itemsize <= (4 if self._statements else 1)

    def _add_cast(self, cast: Node, factors: dict[Node, list[Encoding]]) -> None:
        """Recognises a cast of codes to their dtype, or the start of a dequantisation that is written as arithmetic."""
        assert isinstance(cast.op, Cast) and cast.op.to is not None
        source, dtype = cast.inputs[0], cast.op.to
        product = self._network.producer(source)
        if is_float(dtype):
            holds_codes = (found := self.get(source)) is not None and found.holds_codes
            if holds_codes or product in factors or self._is_cast_of_codes(cast):
                self._add_dequantisation(cast, factors.get(product) if product else None)
        elif is_integer(dtype) and (codes := self.get(source)) and codes.holds_codes:
            typed = dataclasses.replace(codes, dtype=dtype, code_range=None)
            if typed.code_range == codes.code_range:
                self._state(Encoding(cast.outputs[0], (), lambda: typed, source), by_producer=True)
                self._link(source, cast.outputs[0], cast)

    def _add_dequantisation(self, cast: Node, factors: list[Encoding] | None) -> None:
        """Adds `(cast(codes) - zero) * scale`. The codes are the sums of an integer product if that has `factors`."""
        subtract, zero = self._next_step(cast.outputs[0], SUBTRACT.identity)
        if subtract is not None and subtract.inputs[1] != zero:
            return
        multiply, scale = self._next_step((subtract or cast).outputs[0], MULTIPLY.identity)
        if multiply is None:
            return
        source, result = cast.inputs[0], multiply.outputs[0]
        if factors is None and not (self._are_stored(scale, zero) and self._fit(source, scale, zero)):
            return

        def build(scale: Array, zero: Array | None, **details: Any) -> Quantisation:
            return broadcast_quantisation(scale, np.asarray(0 if zero is None else zero), **details)

        self._state(Encoding(source, (scale, zero), build))
        self._link(source, result, *filter(None, (cast, subtract, multiply)))
        if factors is None:
            real = Encoding(result, (scale, zero), lambda *arrays: build(*arrays, holds_codes=False), source)
            self._state(real, by_producer=True)
        else:
            self._add_factors(factors, scale)

    def _next_step(self, name: str, identity: object) -> tuple[Node | None, str]:
        """The only reader of a value and its other operand, if that is a binary op of this identity."""
        match self._network.consumers[name]:
            case [node] if node.op.identity == identity and node.op.elementwise and len(set(node.inputs)) == 2:
                return node, next(each for each in node.inputs if each != name)
        return None, ""

    def _add_factors(self, factors: list[Encoding], scale: str) -> None:
        """The scale of an integer product is the product of two scales. If one factor's is known, so is the other's."""
        node = self._network.producer(copy_chain(self._network, scale)[-1])
        if node is None or node.op.identity != MULTIPLY.identity or len(node.inputs) != 2:
            return
        for known, other in (factors, factors[::-1]):
            for own, left in (node.inputs, node.inputs[::-1]):
                if other.name not in self and self.parameters_of(known.name)[:1] == [own]:
                    self._state(other._replace(parameters=(left, *other.parameters[1:]), lacks_scale=False))

    def _add_moved(self) -> None:
        """Codes keep their quantisation through ops that only move them, if one scale serves the whole tensor."""
        network = self._network
        moving = [node for node in network.nodes if node.name not in network.defects and len(node.moved_inputs) == 1]
        for node in moving:
            for name in filter(None, node.outputs):
                self._inherit(name, node.moved_inputs[0])
        for node in reversed(moving):
            if len(node.outputs) == 1 and (source := node.moved_inputs[0]) and len(network.consumers[source]) == 1:
                self._inherit(source, node.outputs[0])

    def _inherit(self, name: str, like: str) -> None:
        if name and name not in self and (found := self.get(like)) and found.holds_codes and found.is_per_tensor:
            self._statements[name] = [Encoding(name, (), lambda: found)]


_TABLES: weakref.WeakKeyDictionary[Network, QuantisedValues] = weakref.WeakKeyDictionary()


def quantised_values(network: Network) -> QuantisedValues:
    """The table of a network, which is made once."""
    if network not in _TABLES:
        _TABLES[network] = QuantisedValues(network)
    return _TABLES[network]
