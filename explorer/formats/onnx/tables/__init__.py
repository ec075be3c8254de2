"""Which op each ONNX node is. Each module of this package has `TABLES`: for each domain, a Table."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from explorer.formats.onnx.fallback import Fallback
from explorer.formats.onnx.nodes import Entry, OnnxNode
from explorer.graph import Control, OperandError
from explorer.ops.base.op import Op

NEWEST_OPSET = 29
"""The tables know the ops' versions up to here. A later version may mean something else."""

_ONNXRUNTIME_EXTRAS = ("LayerNormalization", "SimplifiedLayerNormalization")
"""onnxruntime's optimiser writes these into the default domain, whatever the opset."""


@functools.cache
def entries() -> dict[tuple[str, str], Entry]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {
        (domain, op_type): entry
        for module in modules
        for domain, table in module.TABLES.items()
        for op_type, entry in table.items()
    }


def find_op(node: OnnxNode) -> Op | Control | None:
    entry = entries().get((node.domain, node.op_type)) if node.version <= NEWEST_OPSET else None
    if node.domain in ("", "ai.onnx.ml") and node.schema is None and node.op_type not in _ONNXRUNTIME_EXTRAS:
        entry = None
    try:
        op = entry if entry is None or isinstance(entry, Op) else entry(node)
    except OperandError:
        raise
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise OperandError(f"its attributes make no sense ({type(error).__name__}: {error})") from None
    return op or (None if node.schema is None else Fallback(node))
