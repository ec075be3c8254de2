"""What another package needs in order to add a model format or ops.

A package announces them with entry points. They are imported only when a model needs them::

    [project.entry-points."tgx.formats"]
    toy = "tgx_toy:Toy"              # a subclass of Format

    [project.entry-points."tgx.ops"]
    "com.example" = "tgx_toy:OPS"    # named after the domain: a dict from op types to OpSchemas

The domain is an ONNX domain, "tensorflow", "openvino", or that of a format's own OpTable.

An op is a subclass of `Op`, with a kernel `run` and a rule `infer` that states its facts through `Rules`.
`Elementwise` makes one from a NumPy function. An `OpSchema` pairs it with its operands.
For `explain` and the fields, an op states its `dependence` and `formula` in the vocabulary of `elements`.

A format's `read` describes each node as a `SourceNode`, which `OpTable.draft` turns into a `NodeDraft`.
It collects these, `Weight`s and declared `ValueType`s in a `GraphDraft`, and returns `build(draft, ...)`.
A size that varies is a `symbol(name)`. It raises `ModelError` for a damaged file.
`WeightFiles` reads weights that lie beside the file.
"""

from explorer.dims import symbol
from explorer.errors import ModelError
from explorer.formats.attributes import SourceNode
from explorer.formats.base import Format, WritableFormat
from explorer.formats.op_schema import OpSchema
from explorer.formats.op_table import OpTable
from explorer.graph import Array, Category, Network, OperandError, ValueType, Weight, elements
from explorer.graph.builder import GraphDraft, NodeDraft, build
from explorer.io.files import File
from explorer.io.weight_files import WeightFiles
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

__all__ = [
    "Array",
    "Category",
    "Elementwise",
    "File",
    "Format",
    "GraphDraft",
    "ModelError",
    "Network",
    "NodeDraft",
    "Op",
    "OpSchema",
    "OpTable",
    "OperandError",
    "Rules",
    "SourceNode",
    "ValueType",
    "Variable",
    "Weight",
    "WeightFiles",
    "WritableFormat",
    "build",
    "elements",
    "symbol",
]
