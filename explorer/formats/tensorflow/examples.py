"""Parsing `tf.train.Example` messages, which is how many served models take their inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.string_ops import infer_sparse, sparse_rows
from explorer.formats.tensorflow.strings import encode_string
from explorer.graph import Array, OperandError, Shape
from explorer.graph.dtypes import FLOAT32, INT64, STRING, DType, dtype_name
from explorer.graph.memory_limit import check_allocation
from explorer.io.texts import decode_string
from explorer.ops.base.checks import check_rank
from explorer.ops.base.decoders import Decoder
from explorer.solver import Rules, Variable

_LISTS = {STRING: "bytes_list", FLOAT32: "float_list", INT64: "int64_list"}
_SAMPLE_LENGTH = 3


class Feature(NamedTuple):
    dtype: DType
    shape: Shape | None = None
    """For a dense feature. If its first size is None, shorter examples are padded with the default."""


def _features_of(serialised: str, position: int) -> dict[bytes, Any]:
    try:
        example = schema.new("Example").FromString(encode_string(serialised))
    except DecodeError:
        raise OperandError(f"its string {position} is not a serialised tf.train.Example") from None
    return {entry.key: entry.value for entry in example.features.feature}


def _values(example: dict[bytes, Any], key: str, dtype: DType) -> list[Any] | None:
    """None if the example lacks the feature."""
    feature = example.get(encode_string(key))
    for field, values in feature.ListFields() if feature else ():
        if field.name != _LISTS[dtype]:
            raise OperandError(f"the feature {key!r} must be a {_LISTS[dtype]}, but is a {field.name}")
        return list(map(decode_string, values.value) if dtype == STRING else values.value)
    return None


def _dense(key: str, feature: Feature, rows: list[list[Any] | None], default: Array) -> Array:
    shape: Any = feature.shape
    if shape[:1] == (None,):
        step, longest = math.prod(shape[1:]), max((len(row or ()) for row in rows), default=0)
        if default.size != 1 or not step or any(len(row or ()) % step for row in rows):
            raise OperandError(f"the feature {key!r} needs a multiple of {step} values, and one value for padding")
        rows = [(row or []) + [default.item()] * (longest - len(row or ())) for row in rows]
        shape = (longest // step, *shape[1:])
    check_allocation((len(rows), *shape), feature.dtype.itemsize)
    filled = [default.ravel().tolist() if row is None else row for row in rows]
    for at, row in enumerate(filled):
        if rows[at] is None and not default.size:
            raise OperandError(f"example {at} lacks the feature {key!r}, which has no default")
        if len(row) != math.prod(shape):
            raise OperandError(f"the feature {key!r} of example {at} has {len(row)} values for the shape {list(shape)}")
    return np.array(filled, feature.dtype).reshape(len(rows), *shape)


class ParseExamples(Decoder):
    """Reads features from serialised `tf.train.Example` messages, as sparse, dense or ragged tensors.

    The last operands are the defaults of the dense features.
    """

    sparse: Sequence[Feature]
    dense: Sequence[Feature]
    ragged: Sequence[Feature] = ()
    split_dtypes: Sequence[DType] = ()
    keys: Sequence[str] | None = None
    """Those of all features. If None, the operands hold them, after the examples and their names."""

    def __post_init__(self) -> None:
        for feature in self._features:
            if feature.dtype not in _LISTS:
                raise OperandError(f"a feature must be string, float32 or int64, not {dtype_name(feature.dtype)}")
        if any(feature.shape is None or None in feature.shape[1:] for feature in self.dense):
            raise OperandError("only the first size of a dense feature may be unknown")

    @property
    def _features(self) -> list[Feature]:
        return [*self.sparse, *self.dense, *self.ragged]

    def _keys(self, operands: Sequence[Array | None]) -> Sequence[str]:
        holders = operands[2 : len(operands) - len(self.dense)]
        return self.keys or [key for holder in holders if holder is not None for key in holder.flat]

    def run(self, *operands: Array) -> tuple[Array, ...]:
        serialised, keys, defaults = operands[0], self._keys(operands), operands[len(operands) - len(self.dense) :]
        check_rank("input", serialised.ndim, 0, at_most=1)
        if len(keys) != len(self._features):
            raise OperandError(f"it has {len(keys)} keys for {len(self._features)} features")
        examples = [_features_of(each, at) for at, each in enumerate(serialised.flat)]
        columns = (
            (key, feature, [_values(example, key, feature.dtype) for example in examples])
            for key, feature in zip(keys, self._features, strict=True)
        )
        first = 1 - serialised.ndim  # one example on its own has no batch axis
        sparse, dense, ragged = [], [], []
        for _, feature, rows in itertools.islice(columns, len(self.sparse)):
            indices, values, shape = sparse_rows([row or [] for row in rows], feature.dtype)
            sparse.append((indices[:, first:], values, shape[first:]))
        for default, column in zip(defaults, columns, strict=False):
            batch = _dense(*column, default)
            dense.append(batch.reshape(batch.shape[first:]))
        for dtype, (_, feature, rows) in zip(self.split_dtypes, columns, strict=True):
            splits = np.cumsum([0, *(len(row or ()) for row in rows)] if serialised.ndim else [], dtype=dtype)
            ragged.append((np.array([value for row in rows for value in row or ()], feature.dtype), splits))
        return (*itertools.chain(*zip(*sparse, strict=True)), *dense, *itertools.chain(*zip(*ragged, strict=True)))

    async def infer(self, s: Rules, serialised: Variable, *others: Variable) -> None:
        batch, outputs = await serialised.shape, iter(s.outputs)
        groups = (self.sparse, self.sparse, self.sparse, self.dense, self.ragged, self.ragged)
        indices, values, shapes, dense, ragged, splits = ([next(outputs) for _ in group] for group in groups)
        for parts in zip(indices, values, shapes, strict=True):
            infer_sparse(s, *parts, len(batch) + 1)
            s.lists(parts[2], [*batch, s.data_dependent("longest")])
        for output, feature in zip(dense, self.dense, strict=True):
            sizes = (s.data_dependent("longest") if size is None else size for size in feature.shape or ())
            s.shaped(output, [*batch, *sizes])
        for output, split in zip(ragged, splits, strict=True):
            s.shaped(output, [s.data_dependent()])
            s.shaped(split, [batch[0] + 1 if batch else 0])

    def sample(self, rng: np.random.Generator, *operands: Any) -> bytes:
        example = schema.new("Example")
        for key, (dtype, shape) in zip(self._keys(operands), self._features, strict=False):
            count = math.prod(size if isinstance(size, int) else _SAMPLE_LENGTH for size in (shape or ()))
            check_allocation([count], dtype.itemsize)
            values = (rng.standard_normal(count) if dtype == FLOAT32 else rng.integers(0, 2, count)).tolist()
            listed = getattr(example.features.feature.add(key=encode_string(key)).value, _LISTS[dtype])
            listed.value.extend([b"%d" % value for value in values] if dtype == STRING else values)
        return example.SerializeToString()
