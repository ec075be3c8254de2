"""The saved values of a model's variables: an index, in the form of a sorted table, and files of raw data."""

from __future__ import annotations

import functools
import math
import posixpath
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from explorer.errors import ModelError
from explorer.formats.tensorflow import schema
from explorer.formats.tensorflow.tensors import strings, type_of
from explorer.graph import Array, Category, Context
from explorer.graph.dtypes import STRING
from explorer.graph.operation import CannotRun
from explorer.io.files import File
from explorer.io.protobuf import varint
from explorer.io.texts import decode_string
from explorer.io.weight_files import WeightFiles, as_array
from explorer.ops.op import Op
from explorer.solver import Rules, Variable

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_SIZE = 48
_CHECKSUM_SIZE = 4
_CHECKSUM_MASK = 0xA282EAD8
_CHUNK_BYTES = 1 << 20


def _checksum(*parts: bytes | memoryview) -> int:
    """The CRC-32C of the parts as TensorFlow stores it: rotated right by 15 bits, plus a constant."""
    import google_crc32c  # only a checkpoint needs it

    crc = 0
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            crc = google_crc32c.extend(crc, bytes(part[start : start + _CHUNK_BYTES]))
    return ((crc >> 15 | crc << 17) + _CHECKSUM_MASK) % 2**32


def _checksum_of_strings(data: memoryview, count: int) -> int:
    """The checksum of a string tensor. It covers the lengths as 4-byte integers, though they are stored as varints."""
    lengths, at = bytearray(), 0
    for _ in range(count):
        length, at = varint(data, at)
        lengths += length.to_bytes(4 if length < 2**32 else 8, "little")
    return _checksum(bytes(lengths), data[at:])


def _block(table: bytes, pointer: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of the block at an offset and a size. Each key shares a prefix with the one before."""
    offset, at = varint(pointer, 0)
    size, _ = varint(pointer, at)
    trailer = offset + size + 1  # after the byte that tells how the block is compressed
    if _checksum(table[offset:trailer]).to_bytes(_CHECKSUM_SIZE, "little") != table[trailer : trailer + _CHECKSUM_SIZE]:
        raise ValueError(f"its block at byte {offset} does not match its checksum, so the file is damaged")
    if table[offset + size] != 0:
        raise ValueError("a block is compressed")
    block = table[offset : offset + size]
    end = size - 4 * (int.from_bytes(block[-4:], "little") + 1)  # the restart points follow
    key, at = b"", 0
    while at < end:
        shared, at = varint(block, at)
        own, at = varint(block, at)
        length, at = varint(block, at)
        key = key[:shared] + block[at : at + own]
        yield key, block[at + own : (at := at + own + length)]


def _entries(table: bytes) -> dict[str, bytes]:
    if len(table) < _FOOTER_SIZE or not table.endswith(_MAGIC):
        raise ValueError("it does not end with the footer of an index")
    footer = table[-_FOOTER_SIZE:]
    _, second_pointer = varint(footer, varint(footer, 0)[1])
    blocks = (_block(table, pointer) for _, pointer in _block(table, footer[second_pointer:]))
    return {decode_string(key): value for block in blocks for key, value in block}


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
            return _entries(bytes(self._files.whole(self._index)))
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
        header, entry = self._message("BundleHeader", ""), self._message("BundleEntry", key)
        dtype, shape = type_of(entry.dtype), tuple(dim.size for dim in entry.shape.dim)
        if header.endianness or entry.slices or isinstance(dtype, str):
            kind = "big-endian" if header.endianness else "partitioned" if entry.slices else f"of the type {dtype}"
            raise ModelError(f"The saved tensor {key!r} is {kind}, which is not implemented. Freeze the model instead.")
        file = f"{self._shard_prefix}{entry.shard_id:05}-of-{header.num_shards:05}"
        data = self._files.read(file, key, entry.offset, entry.size)
        try:
            tensor = strings(data, shape, _CHECKSUM_SIZE) if dtype == STRING else as_array(data, dtype, shape)
        except ValueError:
            raise self._damaged(f"the data of {key!r} do not have the stated size") from None
        if entry.crc32c != (_checksum_of_strings(data, math.prod(shape)) if dtype == STRING else _checksum(data)):
            raise self._damaged(
                f"the data of {key!r} do not match their checksum, so '{file}' is damaged or belongs to another save"
            )
        return tensor


class Restore(Op):
    """Reads tensors from the model's own checkpoint, whatever path it is given."""

    category = Category.STATE
    stateful = True

    checkpoint: Checkpoint

    def run(self, context: Context, path: Array, keys: Array, slices: Array) -> tuple[Array, ...]:
        if any(slices.flat):
            raise CannotRun("restoring a part of a partitioned variable is not implemented; freeze the model instead")
        return tuple(map(self.checkpoint.read, keys.flat))

    async def infer(self, s: Rules, *operands: Variable) -> None:
        """The node's attributes give the dtypes; only the checkpoint has the shapes."""
