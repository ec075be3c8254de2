"""The `.tflite` flatbuffer as a Format."""

from __future__ import annotations

from typing import Any

from explorer.formats.base import Format
from explorer.graph import Network, Node
from explorer.io.files import File


class TFLite(Format):
    name = "TFLite"
    options = ("signature",)
    channels_last = True
    renumbers_names = True

    def sniff(self, head: bytes) -> bool:
        return head[4:8] == b"TFL3"

    def read(self, file: File, **options: Any) -> Network:
        from explorer.formats.tflite.reader import read_model  # the schema and the op tables are slow to import

        return read_model(file, **options)

    def quantiser_name(self, network: Network, node: Node) -> str:
        """`denylisted_nodes` lists operators by the tensors that they make."""
        results = (network.values[name] for name in node.outputs if name)
        return next((next(iter(value.aliases), value.file_name) for value in results), node.name)
