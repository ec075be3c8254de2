"""The saved values of a model's variables: an index, and files of raw data."""

from __future__ import annotations

import functools
import math
import posixpath
import re
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from explorer.errors import ModelError
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.checkpoint_index import CHECKSUM_SIZE, checksum, read_index, slice_key
from explorer.formats.tensorflow.tensors import strings, type_of
from explorer.graph import Array, Category, Context, OperandError
from explorer.graph.dtypes import STRING, DType
from explorer.io.files import File
from explorer.io.protobuf import varint
from explorer.io.weight_files import WeightFiles, as_array, check_unfolded
from explorer.ops.base.checks import check_shape
from explorer.ops.op import Op
from explorer.solver import Rules, Variable


def _checksum_of_strings(data: memoryview, count: int) -> int:
    """The checksum of a string tensor. It covers the lengths as 4-byte integers, though they are stored as varints."""
    lengths, at = bytearray(), 0
    for _ in range(count):
        length, at = varint(data, at)
        lengths += length.to_bytes(4 if length < 2**32 else 8, "little")
    return checksum(bytes(lengths), data[at:])


class Checkpoint:
    """A checkpoint whose index file is at `index`, relative to the model. Its files are read on first use."""

    def __init__(self, model: File, index: str) -> None:
        self._index = index
        self._shard_prefix = f"{index.rpartition('.index')[0]}.data-"
        self._files = WeightFiles(model)
        for location in (index, *self._shards(model)):
            self._files.pin(location)

    def _shards(self, model: File) -> list[str]:
        """The locations of the data files that are there now."""
        try:
            names = model.beside(self._index).neighbours()
        except ModelError:
            return []
        locations = (posixpath.join(posixpath.dirname(self._index), name) for name in names)
        return [location for location in locations if location.startswith(self._shard_prefix)]

    def _damaged(self, cause: object) -> ModelError:
        return ModelError(f"Cannot read the checkpoint '{self._index}': {cause}. Download or export the model again.")

    @functools.cached_property
    def _table(self) -> dict[str, bytes]:
        try:
            return read_index(bytes(self._files.whole(self._index)))
        except (ValueError, IndexError) as error:
            raise self._damaged(error) from None

    def __contains__(self, key: str) -> bool:
        return key in self._table

    def _message(self, kind: str, key: str) -> Any:
        if key not in self._table:
            raise self._damaged(f"it holds no tensor {key!r}" if key else "it has no header")
        try:
            return schema.new(kind).FromString(self._table[key])
        except DecodeError:
            raise self._damaged(f"its entry {key!r} is damaged") from None

    def read(self, key: str) -> Array:
        """A whole tensor. One that was saved in slices is put together."""
        header, entry = self._message("BundleHeader", ""), self._message("BundleEntry", key)
        dtype, shape = type_of(entry.dtype), tuple(dim.size for dim in entry.shape.dim)
        if header.endianness or isinstance(dtype, str):
            kind = "big-endian" if header.endianness else f"of the type {dtype}"
            raise ModelError(f"The saved tensor {key!r} is {kind}, which is not implemented. Freeze the model instead.")
        if min(shape, default=0) < 0:
            raise self._damaged(f"{key!r} has the shape {list(shape)}")
        return (
            self._joined(key, entry, dtype, shape) if entry.slices else self._stored(key, header, entry, dtype, shape)
        )

    def _joined(self, key: str, entry: Any, dtype: DType, shape: tuple[int, ...]) -> Array:
        check_unfolded(key, shape, dtype)
        whole, is_filled = np.empty(shape, dtype), np.zeros(shape, bool)
        for part in entry.slices:
            extents = [(each.start, each.length if each.HasField("length") else -1) for each in part.extent]
            place = tuple(slice(start, None if length < 0 else start + length) for start, length in extents)
            tensor = self.read(slice_key(key, extents))
            if len(place) != len(shape) or (tensor.dtype, tensor.shape) != (dtype, whole[place].shape):
                raise self._damaged(f"a slice of {key!r} does not fit that tensor")
            whole[place], is_filled[place] = tensor, True
        if not is_filled.all():
            raise self._damaged(f"it holds only some slices of {key!r}")
        return whole

    def _stored(self, key: str, header: Any, entry: Any, dtype: DType, shape: tuple[int, ...]) -> Array:
        file = f"{self._shard_prefix}{entry.shard_id:05}-of-{header.num_shards:05}"
        data = self._files.read(file, key, entry.offset, entry.size)
        try:
            tensor = strings(data, shape, CHECKSUM_SIZE) if dtype == STRING else as_array(data, dtype, shape)
        except ValueError:
            raise self._damaged(f"the data of {key!r} do not have the stated size") from None
        if entry.crc32c != (_checksum_of_strings(data, math.prod(shape)) if dtype == STRING else checksum(data)):
            raise self._damaged(
                f"the data of {key!r} do not match their checksum, so '{file}' is damaged or belongs to another save"
            )
        return tensor


def _sliced(tensor: Array, key: str, spec: str) -> Array:
    """The part that a spec such as "4 5 0,2:-" names: the whole shape, then a start and a length for each axis."""
    if not spec:
        return tensor
    if not re.fullmatch(r"(\d+ )+(-|\d+,\d+)(:(-|\d+,\d+))*", spec, re.ASCII):
        raise OperandError(f"its slice {spec!r} of {key!r} is not a shape followed by extents")
    *sizes, extents = spec.split()
    place = []
    for extent, size in zip(extents.split(":"), map(int, sizes), strict=False):
        start, length = (0, size) if extent == "-" else map(int, extent.split(","))
        place += [slice(start, start + length)] if start + length <= size else []
    if tuple(map(int, sizes)) != tensor.shape or len(place) != tensor.ndim:
        raise OperandError(f"its slice {spec!r} does not fit {key!r}, whose saved shape is {list(tensor.shape)}")
    return tensor[tuple(place)]


class Restore(Op):
    """Reads tensors from the model's own checkpoint, whatever path it is given."""

    category = Category.STATE
    stateful = True

    checkpoint: Checkpoint

    def run(self, context: Context, path: Array, keys: Array, slices: Array) -> tuple[Array, ...]:
        check_shape("slices", slices, keys.shape)
        read = functools.cache(self.checkpoint.read)  # the parts of a partitioned variable share a key
        return tuple(_sliced(read(key), key, spec) for key, spec in zip(keys.flat, slices.flat, strict=True))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        """The node's attributes give the dtypes; only the checkpoint has the shapes."""
