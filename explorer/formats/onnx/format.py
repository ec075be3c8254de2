"""ONNX as a Format."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import onnx

from explorer.errors import ModelError
from explorer.formats.base import WritableFormat
from explorer.formats.onnx import guards, rewriting, saving
from explorer.formats.onnx.nodes import attribute_defaults
from explorer.formats.onnx.parsing import HEADER, Encoding, encoding_of, parse_model
from explorer.formats.onnx.reader import read_model
from explorer.formats.op_table import OpTable
from explorer.graph import Network, Node
from explorer.graph.rewriting import Rewrite
from explorer.io.files import AGAIN, File, GivenData
from explorer.phrases import count


class Onnx(WritableFormat):
    name = "ONNX"
    runtimes = ("onnxruntime",)
    text_start = f"ONNX text with a header such as {HEADER}"

    save = staticmethod(saving.save)
    can_check = staticmethod(guards.can_check)
    source_of_part = staticmethod(rewriting.source_of_part)

    def __init__(self, domains: Mapping[str, OpTable]) -> None:
        self._domains = domains

    def sniff(self, head: bytes) -> bool:
        return encoding_of(head) is not None

    def read(self, file: File, **options: Any) -> Network:
        model = parse_model(file)
        return read_model(model, file.name or model.graph.name or "model", file, self._domains)

    def accepts(self, source: object) -> bool:
        return isinstance(source, onnx.ModelProto)

    def read_object(self, source: Any, **options: Any) -> Network:
        model = onnx.ModelProto()
        model.CopyFrom(source)  # weights are read lazily, and the caller may go on changing `source`
        return read_model(model, model.graph.name or "model", GivenData(), self._domains)

    def rewrite(self, network: Network, changes: Rewrite) -> Network:
        return rewriting.rewrite(network, changes, share_weights=True)

    def default_attributes(self, network: Network, node: Node) -> Mapping[str, Any]:
        defaults = attribute_defaults(node.domain, node.op_type, self.opsets(network).get(node.domain, 1))
        return {name: value for name, value in defaults.items() if value is not None}

    def opsets(self, network: Network) -> Mapping[str, int]:
        imports = network.source.model.opset_import
        return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in imports}

    def is_standard_op(self, op_type: str) -> bool:
        return onnx.defs.has(op_type)

    def diagnose(self, file: File) -> None:
        if len(file.head) < 64 and file.head.startswith(b"\x08"):
            raise ModelError(f"{file} is a truncated file: it has only {len(file.head)} bytes. {AGAIN}")
        if file.plain_name.suffix.lower() in (".onnx_data", ".data"):
            raise ModelError(f"{file} is not a model, but seems to hold the weights of one. Give the .onnx file.")

    def check_cell(self, file: File, network: Network) -> None:
        """Reads the constants now, so that a wrong number of elements is reported at the cell."""
        if encoding_of(file.head) is not Encoding.TEXT:
            return
        for name, value in network.values.items():
            if value.weight is not None:
                try:
                    value.weight.read()
                except ModelError:
                    elements = count(math.prod(value.weight.shape), "element")
                    raise ModelError(
                        f"The constant '{name}' is {value.weight}, so write {elements} in its braces."
                    ) from None
