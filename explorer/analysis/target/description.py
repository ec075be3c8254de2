"""Reads a target: the ops, dtypes and shapes that a runtime or a device supports."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from explorer.errors import InputError, ModelError, suggestion
from explorer.graph.dtypes import dtype_name, parse_dtype
from explorer.io.texts import decode_unicode, parse_json

VERSION = 1
_KEYS = "version", "ops", "dtypes", "static_shapes"
_OP_NAME = re.compile(r"[^\W\d][\w.>-]*")
_EXAMPLE = 'Write one op name on each line, or TOML such as: ops = ["Conv", "Relu"]'


class Target(NamedTuple):
    """`ops` and `dtypes` are None where anything is allowed."""

    name: str
    ops: frozenset[str] | None
    dtypes: frozenset[str] | None
    static_shapes: bool


def read_target(source: Any) -> Target:
    """`source` is the path of a file, a list of op names, or a dict with the keys of a file."""
    if not isinstance(source, str | os.PathLike):
        return _validated(source, "the target", "The target")
    path = Path(source).expanduser()
    try:
        return _validated(_parsed(decode_unicode(path.read_bytes(), path), path), path.name, str(path))
    except OSError as error:
        raise InputError(
            f"The target file '{path}' cannot be read: {error.strerror}. Give the path of a text file."
        ) from None
    except ModelError as error:
        raise InputError(str(error)) from None


def _parsed(text: str, path: Path) -> Any:
    content = re.sub(r"#.*", "", text).strip()
    if "=" in content:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}. {_EXAMPLE}") from None
    if content.startswith(("{", "[")):
        return parse_json(text.encode(), path)
    return [word.strip("\"'") for word in re.findall(r"[^\s,;]+", content) if word != "-"]


def _validated(settings: Any, name: str, where: str) -> Target:
    if not isinstance(settings, Mapping):
        settings = {"ops": settings}
    if (version := settings.get("version", VERSION)) != VERSION:
        raise InputError(
            f"{where} has the version {version!r}, and this explorer reads version {VERSION}. "
            "Correct the number, or upgrade the explorer."
        )
    for key in settings:
        if key not in _KEYS:
            hint = suggestion(str(key), _KEYS) or f" The keys are {', '.join(_KEYS)}."
            raise InputError(f"{where} has the unknown key {key!r}.{hint}")
    ops, dtypes = _names(settings, "ops", where), _names(settings, "dtypes", where)
    if not isinstance(static_shapes := settings.get("static_shapes", False), bool):
        raise InputError(f"{where} must have true or false for static_shapes, not {static_shapes!r}.")
    if not (ops or dtypes or static_shapes):
        raise InputError(f"{where} lists no ops or dtypes, so there is nothing to check. {_EXAMPLE}")
    return Target(
        name,
        None if ops is None else frozenset(_op_name(op, where) for op in ops),
        None if dtypes is None else frozenset(dtype_name(parse_dtype(dtype)) for dtype in dtypes),
        static_shapes,
    )


def _names(settings: Mapping[str, Any], key: str, where: str) -> list[str] | None:
    if (given := settings.get(key)) is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else None
    if names is None or not all(isinstance(name, str) for name in names):
        raise InputError(f"{where} must have a list of names for {key}, not {given!r:.80}.")
    return names


def _op_name(written: str, where: str) -> str:
    name = written.replace("::", ".").removeprefix(".")
    if not _OP_NAME.fullmatch(name):
        raise InputError(f"{where} lists {written!r:.80}, which is not the name of an op. {_EXAMPLE}")
    return re.sub(r"^ai\.onnx\.(?=\w+$)", "", name)
