"""The index of a checkpoint: a sorted table of blocks, which maps the keys of tensors to their entries."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from explorer.formats.tensorflow.strings import encode_string
from explorer.io.protobuf import varint
from explorer.io.texts import decode_string

CHECKSUM_SIZE = 4

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_SIZE = 48
_CHECKSUM_MASK = 0xA282EAD8
_CHUNK_BYTES = 1 << 20
_UNCOMPRESSED, _SNAPPY = 0, 1
_MAX_SNAPPY_RATIO = 32  # the format cannot compress better than this


def checksum(*parts: bytes | memoryview) -> int:
    """The CRC-32C of the parts as TensorFlow stores it: rotated right by 15 bits, plus a constant."""
    import google_crc32c  # only a checkpoint needs it

    crc = 0
    for part in parts:
        for start in range(0, len(part), _CHUNK_BYTES):
            crc = google_crc32c.extend(crc, bytes(part[start : start + _CHUNK_BYTES]))
    return ((crc >> 15 | crc << 17) + _CHECKSUM_MASK) % 2**32


def _decompressed(block: bytes, method: int) -> bytes:
    if method == _UNCOMPRESSED:
        return block
    if method != _SNAPPY:
        raise ValueError(f"a block has the compression method {method}, which TensorFlow does not define")
    import cramjam  # only a compressed index needs it

    if varint(block, 0)[0] <= _MAX_SNAPPY_RATIO * len(block):
        with contextlib.suppress(cramjam.DecompressionError):
            return bytes(cramjam.snappy.decompress_raw(block))
    raise ValueError("a block is not valid Snappy data, so the file is damaged")


def _block(table: bytes, pointer: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of the block at an offset and a size. Each key shares a prefix with the one before."""
    offset, at = varint(pointer, 0)
    size, _ = varint(pointer, at)
    trailer = offset + size + 1  # after the byte that tells how the block is compressed
    if checksum(table[offset:trailer]).to_bytes(CHECKSUM_SIZE, "little") != table[trailer : trailer + CHECKSUM_SIZE]:
        raise ValueError(f"its block at byte {offset} does not match its checksum, so the file is damaged")
    block = _decompressed(table[offset : offset + size], table[offset + size])
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # the restart points follow
    key, at = b"", 0
    while at < end:
        shared, at = varint(block, at)
        own, at = varint(block, at)
        length, at = varint(block, at)
        key = key[:shared] + block[at : at + own]
        yield key, block[at + own : (at := at + own + length)]


def read_index(table: bytes) -> dict[str, bytes]:
    """The encoded entry for each key. Raises ValueError or IndexError if the table is damaged."""
    if len(table) < _FOOTER_SIZE or not table.endswith(_MAGIC):
        raise ValueError("it does not end with the footer of an index")
    footer = table[-_FOOTER_SIZE:]
    _, second_pointer = varint(footer, varint(footer, 0)[1])
    blocks = (_block(table, pointer) for _, pointer in _block(table, footer[second_pointer:]))
    return {decode_string(key): value for block in blocks for key, value in block}


def slice_key(name: str, extents: Sequence[tuple[int, int]]) -> str:
    """The key of a part of a tensor, given its start and its length on each axis; -1 stands for a whole axis."""
    escaped = b"".join({0: b"\0\xff", 255: b"\xff\0"}.get(byte, bytes([byte])) for byte in encode_string(name))
    rank = bytes([1, len(extents)]) if extents else b"\0"
    numbers = b"".join(_ordered(number) for extent in extents for number in extent)
    return decode_string(b"\0" + escaped + b"\0\1" + rank + numbers)


def _ordered(number: int) -> bytes:
    """A signed number in bytes that sort as the numbers do. Each byte flips one leading bit, which tells the length."""
    size = max(number, ~number).bit_length() // 7 + 1
    return (number % 256**size ^ (2**size - 1) << 7 * size).to_bytes(size, "big")
