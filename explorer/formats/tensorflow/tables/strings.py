"""Strings, and the parsing of Examples."""

from __future__ import annotations

import base64
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.formats.op_schema import Entries, OpSchema, Unsupported
from explorer.formats.tensorflow import hashes, strings
from explorer.formats.tensorflow.examples import Feature, ParseExamples
from explorer.formats.tensorflow.string_ops import DecodeRaw, NGrams, ReduceJoin, SplitStrings
from explorer.formats.tensorflow.strings import encode_string
from explorer.formats.tensorflow.tensors import TfNode
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import BOOL, FLOAT32, INT32, INT64, STRING, DType, is_float
from explorer.graph.memory_limit import check_allocation
from explorer.io.texts import decode_string
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.base.wrappers import Checked
from explorer.ops.op import Op


def _each(node: TfNode, function: Callable[..., Any], description: str, dtype: DType = STRING) -> Op:
    """An elementwise op from a function on Python values, which takes and gives strings as bytes."""

    def kernel(*operands: Array) -> Array:
        arrays = np.broadcast_arrays(*operands)
        check_allocation(arrays[0].shape, dtype.itemsize)
        columns = (map(encode_string, x.flat) if x.dtype == STRING else x.ravel().tolist() for x in arrays)
        results = map(function, *columns)
        return np.array(list(map(decode_string, results) if dtype == STRING else results), dtype).reshape(
            arrays[0].shape
        )

    name = node.op_type.removeprefix("Static")
    return Elementwise(kernel, description, result_dtype=dtype, typed=(0, 1), written=name, computes=name)


def _bytes(node: TfNode, name: str, default: str | None = None) -> bytes:
    return encode_string(node.text(name, default))


def _by_character(node: TfNode) -> bool:
    return node.choice("unit", {"BYTE": False, "UTF8_CHAR": True}, "BYTE")


def _as_string(node: TfNode) -> Op:
    dtype, width, precision = node.dtype("T"), node.integer("width", -1), node.integer("precision", -1)
    style = "g" if node.flag("shortest", False) else "e" if node.flag("scientific", False) else "f"
    if dtype.kind == "c":
        raise Unsupported("AsString on complex numbers")
    if not is_float(dtype) and (style != "f" or precision >= 0):
        raise OperandError("only floats can have a precision or a notation")
    check_allocation([max(width, precision, 0)], 1)
    fill = node.one_of("fill", "", " ", "+", "-", "0", "#")
    size = f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
    template = f"%{fill}{size}{style if is_float(dtype) else 's' if dtype == STRING else 'd'}".encode()

    def written(value: Any) -> bytes:
        if dtype == BOOL:
            return b"true" if value else b"false"
        is_word = is_float(dtype) and not np.isfinite(value)  # C pads these with spaces, and never with zeros
        return (template.replace(b"%0", b"%") if is_word else template) % value

    return _each(node, written, "Writes each element as text.")


def _change_case(node: TfNode) -> Op:
    method = node.op_type.removeprefix("String").lower()
    is_unicode = node.choice("encoding", {"": False, "utf-8": True}, "")

    def change(text: bytes) -> bytes:
        return getattr(text.decode(errors="replace"), method)().encode() if is_unicode else getattr(text, method)()

    return _each(node, change, f"Changes each string to {method} case.")


def _length(node: TfNode) -> Op:
    units: Any = strings.characters if _by_character(node) else bytes
    return _each(node, lambda text: len(units(text)), "The length of each string.", INT32)


def _substring(node: TfNode) -> Op:
    def check(x: Array, starts: Array, lengths: Array) -> None:
        if starts.shape != lengths.shape:
            raise OperandError("its positions and its lengths must have one shape")

    part = functools.partial(strings.substring, by_character=_by_character(node))
    return Checked(_each(node, part, "The part of each string that has a given position and length."), check)


def _join(node: TfNode) -> Op:
    def check(*operands: Array) -> None:
        if len({x.shape for x in operands} - {()}) > 1:
            raise OperandError("its inputs must be scalars, or have one shape")

    separator = _bytes(node, "separator", "")
    return Checked(_each(node, lambda *parts: separator.join(parts), "Joins strings, element by element."), check)


def _to_number(node: TfNode) -> Op:
    dtype = node.dtype("out_type", FLOAT32)
    return _each(node, lambda text: strings.parse_number(decode_string(text), dtype), "Reads numbers from text.", dtype)


def _bucket(node: TfNode, hashed: Callable[[bytes], int]) -> Op:
    count = node.integer("num_buckets")
    if count < 1:
        raise OperandError("it needs at least one bucket")
    return _each(node, lambda text: hashed(text) % count, f"Hashes each string into one of {count} buckets.", INT64)


def _keyed_bucket(node: TfNode) -> Op:
    first, second = node.integers("key")
    return _bucket(node, functools.partial(hashes.keyed_hash, key=(first, second)))


def _stated(node: TfNode, *names: str) -> dict[str, bytes]:
    """The attributes that the static form of a regex op has in place of operands."""
    return {name: _bytes(node, name) for name in names} if node.op_type.startswith("Static") else {}


def _match(node: TfNode) -> Op:
    match = functools.partial(strings.full_match, **_stated(node, "pattern"))
    return _each(node, match, "Whether a regular expression matches each string as a whole.", BOOL)


def _replace(node: TfNode) -> Op:
    everywhere, stated = node.flag("replace_global", True), _stated(node, "pattern", "rewrite")
    replace = functools.partial(strings.replace_matches, everywhere=everywhere, **stated)
    return _each(node, replace, "Replaces the matches of a regular expression in each string.")


def _encode_base64(node: TfNode) -> Op:
    dropped = b"" if node.flag("pad", False) else b"="
    return _each(node, lambda text: base64.urlsafe_b64encode(text).rstrip(dropped), "Encodes as web-safe base64.")


def _ngrams(node: TfNode) -> Op:
    widths, pads = node.integers("ngram_widths"), (node.text("left_pad"), node.text("right_pad"))
    if min(widths, default=1) < 1:
        raise OperandError("the widths of its n-grams must be positive")
    return NGrams(
        node.text("separator"), widths, pads, node.integer("pad_width"), node.flag("preserve_short_sequences")
    )


def _parse(node: TfNode) -> Op:
    return ParseExamples(
        list(map(Feature, node["sparse_types"])),
        [Feature(*each) for each in zip(node["Tdense"], node["dense_shapes"], strict=True)],
        list(map(Feature, node.get("ragged_value_types", []))),
        node.get("ragged_split_types", []),
        [*node["sparse_keys"], *node["dense_keys"]] if node.op_type == "ParseSingleExample" else None,
    )


_SPLIT = "string(1) string(0) -> indices:int64 values:string shape:int64"
_PARSED = "sparse_indices:int64*{0} sparse_values:sparse_types sparse_shapes:int64*{0} dense_values:Tdense"

TABLE: Entries = {
    "AsString": OpSchema("T -> string", _as_string),
    "DecodeBase64": OpSchema(
        "string -> string", lambda node: _each(node, strings.decode_base64, "Decodes web-safe base64.")
    ),
    "DecodeRaw": OpSchema(
        "string -> out_type where out_type:number|bool",
        lambda node: DecodeRaw(node.dtype("out_type"), node.flag("little_endian", True)),
    ),
    "EncodeBase64": OpSchema("string -> string", _encode_base64),
    "ParseExample": OpSchema(
        f"string(1) string string(0)*Nsparse string(0)*Ndense Tdense -> {_PARSED.format('Nsparse')}", _parse
    ),
    "ParseExampleV2": OpSchema(
        f"string(0-1) string string string string Tdense -> {_PARSED.format('num_sparse')} "
        "ragged_values:ragged_value_types ragged_row_splits:ragged_split_types",
        _parse,
    ),
    "ParseSingleExample": OpSchema(f"string(0) Tdense -> {_PARSED.format('num_sparse')}", _parse),
    "ReduceJoin": OpSchema(
        "string int32(0-1) -> string",
        lambda node: ReduceJoin(node.text("separator", ""), node.flag("keep_dims", False)),
    ),
    "RegexFullMatch": OpSchema("string string(0) -> bool", _match),
    "RegexReplace": OpSchema("string string(0) string(0) -> string", _replace),
    "StaticRegexFullMatch": OpSchema("string -> bool", _match),
    "StaticRegexReplace": OpSchema("string -> string", _replace),
    "StringJoin": OpSchema("string*N -> string", _join),
    "StringLength": OpSchema("string -> int32", _length),
    "StringLower StringUpper": OpSchema("string -> string", _change_case),
    "StringNGrams": OpSchema("string(1) Tsplits(1) -> ngrams:string ngrams_splits:Tsplits", _ngrams),
    "StringSplit": OpSchema(
        _SPLIT,
        lambda node: SplitStrings(functools.partial(strings.split_at_any, skip_empty=node.flag("skip_empty", True))),
    ),
    "StringSplitV2": OpSchema(
        _SPLIT, lambda node: SplitStrings(functools.partial(strings.split_at, most=node.integer("maxsplit", -1)))
    ),
    "StringStrip": OpSchema(
        "string -> string", lambda node: _each(node, bytes.strip, "Removes whitespace from both ends of each string.")
    ),
    "StringToHashBucket": OpSchema("string -> int64", lambda node: _bucket(node, hashes.murmur_hash)),
    "StringToHashBucketFast": OpSchema("string -> int64", lambda node: _bucket(node, hashes.fingerprint)),
    "StringToHashBucketStrong": OpSchema("string -> int64", _keyed_bucket),
    "StringToNumber": OpSchema("string -> out_type where out_type:real", _to_number),
    "Substr": OpSchema("string T T -> string where T:signed", _substring),
}
