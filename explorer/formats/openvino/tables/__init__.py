"""Which op each layer is. Each module of this package has a `TABLE`."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from explorer.formats.openvino.forms import Form
from explorer.formats.openvino.layers import Layer
from explorer.graph import Signature
from explorer.ops.base.op import Op

NEWEST_OPSET = 17
"""The tables know every version of their types up to here. A later one may mean something else."""


@functools.cache
def forms() -> dict[tuple[str, int], Form]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    named = [(*name.split("-"), form) for module in modules for name, form in module.TABLE.items()]
    return {(op_type, int(version)): form for op_type, version, form in named}


@functools.cache
def _form(op_type: str, opset: int) -> Form | None:
    """An opset holds the newest version of each type that had come by then. OpenVINO ignores case in types."""
    versions = [key for key in forms() if key[0].lower() == op_type.lower() and key[1] <= opset <= NEWEST_OPSET]
    return forms()[max(versions)] if versions else None


def find_op(layer: Layer) -> tuple[Op, Signature] | None:
    form = _form(layer.type, layer.opset or 0)
    if form is None:
        return None
    signature = form.signature(layer)
    return form.op if isinstance(form.op, Op) else form.op(layer), signature
