"""Reads the tensors in a safetensors file."""

from __future__ import annotations

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.graph.dtypes import parse_dtype
from explorer.io.files import AGAIN, File

# safetensors.numpy has no bfloat16 or float8, so the dtypes are looked up here.
_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{kind[0].upper()}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}


def read_safetensors(file: File) -> dict[str, Array]:
    import safetensors  # few runs need it

    try:
        stored = safetensors.deserialize(file.read())
    except safetensors.SafetensorError as error:
        raise InputError(f"{file} is a damaged or truncated safetensors file ({error}). {AGAIN}") from None
    tensors = {}
    for name, tensor in sorted(stored):
        if tensor["dtype"] not in _DTYPES:
            raise InputError(f"'{name}' in {file} has the dtype {tensor['dtype']}, which is not read. Save it as F32.")
        tensors[name] = np.frombuffer(tensor["data"], parse_dtype(_DTYPES[tensor["dtype"]])).reshape(tensor["shape"])
    return tensors
