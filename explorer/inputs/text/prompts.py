"""Recognises text among a model's inputs, and turns it into all the arrays that it stands for."""

from __future__ import annotations

import os
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from explorer.errors import InputError, ModelError
from explorer.graph import Array, Network
from explorer.graph.dtypes import STRING, is_integer
from explorer.inputs.text.ports import Ports, find_ports
from explorer.inputs.text.roles import Role, input_with, roles_by_name
from explorer.inputs.text.tokenizer import HOW_TO_GIVE, has_tokenizer, tokenizer_of
from explorer.io.files import DiskFile
from explorer.io.texts import decode_unicode
from explorer.notes import note
from explorer.solver.inference import Inference

Texts: TypeAlias = tuple[str | tuple[str, str], ...]
"""A batch. Each row is a text, or a pair of texts."""

TEXT_SUFFIX = ".txt"
_FILE_NAME = re.compile(
    r"(?:[~.]{0,2}/\S+|[^\n]*\.(?:np[yz]|json|pb|pbtxt|txt|[ct]sv|safetensors|wav|flac|ogg|mp3|png|jpe?g))",
    re.IGNORECASE,
)

_ports: WeakKeyDictionary[Network, Ports] = WeakKeyDictionary()


def ports_of(network: Network) -> Ports:
    if network not in _ports:
        _ports[network] = find_ports(Inference(network))
    return _ports[network]


def token_roles(network: Network) -> Mapping[str, Role]:
    """The roles of the inputs, or none if the model takes no tokens. Without a tokenizer, only names count."""
    dtypes = [network.values[name].declared.dtype for name in network.required_inputs]
    if any(dtype == STRING for dtype in dtypes) or not any(dtype is None or is_integer(dtype) for dtype in dtypes):
        return {}
    roles: Mapping[str, Role] = roles_by_name(network)
    if Role.IDS not in roles.values() and has_tokenizer(network):
        roles = ports_of(network).roles
    return roles if Role.IDS in roles.values() else {}


def text_input(network: Network) -> str | None:
    """The input that takes the ids of a text, or None."""
    roles = token_roles(network)
    return input_with(Role.SOURCE_IDS, roles) or input_with(Role.IDS, roles)


def takes_text(network: Network) -> bool:
    return has_tokenizer(network) and text_input(network) is not None


def split_text(network: Network, inputs: Any) -> tuple[Texts | None, Any]:
    """Separates any text from the other inputs. Text is given alone, or under the name of the input for ids."""
    if isinstance(inputs, dict | MappingProxyType):  # not an .npz, whose values are read when they are looked at
        if any(map(_may_be_text, inputs.values())) and (name := text_input(network)):
            key = name if name in inputs else name.removesuffix(":0")
            if texts := _texts(network, inputs.get(key)):
                return texts, {other: data for other, data in inputs.items() if other != key}
    elif _may_be_text(inputs) and text_input(network) and (texts := _texts(network, inputs)):
        return texts, None
    return None, inputs


def _may_be_text(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, str | os.PathLike)


def _texts(network: Network, data: Any) -> Texts | None:
    """None if the data is not text. A lone string is a path if there is such a file, or if it looks like one."""
    if isinstance(data, str) and not re.search(r"\w", data) and has_tokenizer(network):
        return (data,)  # such as a full stop, which is also a folder
    if isinstance(data, str | os.PathLike):
        path = os.path.expanduser(os.fsdecode(data))
        if path.lower().endswith(TEXT_SUFFIX) and os.path.isfile(path):
            return (read_text(Path(path)).removesuffix("\n"),)
        if not isinstance(data, str) or os.path.exists(path) or _FILE_NAME.fullmatch(data):
            return None
        if re.fullmatch(r"\S*[_/\\]\S*", data):
            note(f"There is no file or folder {data!r}, so that is taken as text.")
        return (data,)
    rows = _rows(data)
    return None if rows and all(isinstance(row, str) and _is_file_name(row) for row in rows) else rows


def _rows(data: Any) -> Texts | None:
    if not isinstance(data, list | tuple) or not data:
        return None
    rows = tuple(tuple(row) if isinstance(row, list | tuple) and len(row) == 2 else row for row in data)
    parts = (part for row in rows for part in (row if isinstance(row, tuple) and len(row) == 2 else (row,)))
    return rows if all(isinstance(part, str) for part in parts) else None


def as_texts(data: Any) -> Texts | None:
    """Checks an option that can only be text, or None."""
    if (rows := _rows([data] if isinstance(data, str) else data)) or data is None:
        return rows
    raise InputError(f"`text` is a string, or a list of strings or of pairs of them, not {reprlib.repr(data)}.")


def _is_file_name(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) and (len(text.split()) == 1 or os.path.exists(text))


def read_text(path: Path) -> str:
    file = DiskFile(path)
    try:
        return decode_unicode(file.read(), file)
    except ModelError as error:
        raise InputError(str(error)) from None


def encode_inputs(network: Network, texts: Texts, held: Mapping[str, Any]) -> dict[str, Array]:
    """The inputs for some texts. They follow the cache in `held`, which holds other inputs and a session's state."""
    if text_input(network) is None:
        raise InputError("The model has no input for token ids, so it takes no text. Give arrays.")
    if (tokenizer := tokenizer_of(network)) is None:
        raise InputError(f"{str(texts[0])[:60]!r} names no file, and as text it needs a tokenizer.", advice=HOW_TO_GIVE)
    ports, rows = ports_of(network), list(map(tokenizer.encoding, texts))
    if not all(row.ids for row in rows):
        raise InputError("The text has no tokens. Give at least one character.")
    padding = tokenizer.special("pad") or 0
    if ports.named(Role.SOURCE_IDS):
        arrays = ports.for_source(rows, padding)
    else:
        lengths = {len(row.ids) for row in rows} | {ports.fixed_length() or len(rows[0].ids)}
        if len(lengths) > 1 and not ports.named(Role.MASK):
            note(f"The text is padded to {max(lengths):,} tokens, and the model has no mask to hide the padding.")
        arrays = ports.for_tokens(rows, ports.cached_tokens(held), padding)
        arrays |= ports.empty_caches({**arrays, **held}, len(rows))
    return {name: array for name, array in arrays.items() if name not in ports.caches or name not in held}
