"""Saves a Network that was read from ONNX."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import onnx

from explorer.errors import InputError
from explorer.formats.onnx.writer import model_proto
from explorer.formats.saving import drafting, is_one_of
from explorer.graph import Network, ValueType
from explorer.graph.rewriting import Rewrite

_PROTOBUF_LIMIT = 2**31 - 2**26


def save(
    network: Network,
    type_of: Callable[[str], ValueType],
    path: str | os.PathLike[str],
    companions: Mapping[str, Callable[[Path], None]],
) -> None:
    """Each file appears whole or not at all. Weights past protobuf's 2 GB go into `<name>.data` beside the model.

    `companions` write further files, which are named as the model is but with these suffixes.
    """
    target = Path(path).expanduser()
    if not target.name or target.is_dir():
        raise InputError(f"'{target}' is a folder. Give the path of a file, such as '{target / 'model.onnx'}'.")
    model = model_proto(network, Rewrite(type_of))
    is_large = sum(value.weight.array.nbytes for value in network.values.values() if value.weight) > _PROTOBUF_LIMIT
    writers, data = {target.stem + suffix: write for suffix, write in companions.items()}, f"{target.name}.data"
    names = [*writers, *[data] * is_large, target.name]
    for file in (target.parent / name for name in names):
        if file.resolve() in network.source.files or is_one_of(file, network.source.files):
            raise InputError(f"'{file}' is a file that this model was loaded from. Save under another name.")
    try:
        with drafting(target.parent, names) as scratch:
            onnx.save_model(model, scratch / target.name, "protobuf", save_as_external_data=is_large, location=data)
            for name, write in writers.items():
                write(scratch / name)
    except OSError as error:
        raise InputError(f"Cannot write '{target}': {error.strerror}. Check the folder and its permissions.") from None
