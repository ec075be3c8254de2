"""WAV files. The standard library's reader takes neither floats nor, before Python 3.12, the extensible header."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.io.files import AGAIN, File

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_PCM: (1, 2, 3, 4), _FLOAT: (4, 8)}
_OPEN_ENDED = 0x7FFF0000  # a program that writes to a pipe cannot know the length, and puts this or more


@dataclass(frozen=True)
class Sound:
    samples: Array
    """[time, channels], in float64 with full scale at 1."""
    rate: int
    source: str


def is_wav(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head[8:12] == b"WAVE"


def read_wav(file: File) -> Sound:
    chunks = dict(_chunks(file))
    if len(chunks.get(b"fmt ", b"")) < 16 or b"data" not in chunks:
        raise InputError(f"{file} is a damaged or truncated WAV file. {AGAIN}")
    header, data = chunks[b"fmt "], chunks[b"data"]
    encoding, channels, rate, _, frame, _ = struct.unpack_from("<HHIIHH", header)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(header[24:26], "little")
    if not channels or frame % channels or frame // channels not in _WIDTHS.get(encoding, ()):
        raise InputError(f"{file} is a compressed or damaged WAV file. Save it as PCM or as floats.")
    samples = _samples(data[: len(data) - len(data) % frame], encoding, frame // channels)
    return Sound(samples.reshape(-1, channels), rate, str(file))


def _chunks(file: File) -> Iterator[tuple[bytes, memoryview]]:
    data, at = memoryview(file.read()), 12
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        body = data[at + 8 : at + 8 + size]
        if name == b"data" and len(body) < size < _OPEN_ENDED:
            raise InputError(f"{file} is a truncated file: it has {len(body):,} of {size:,} bytes of sound. {AGAIN}")
        yield name, body
        at += 8 + size + size % 2


def _samples(data: memoryview, encoding: int, width: int) -> Array:
    if encoding == _FLOAT:
        with np.errstate(invalid="ignore"):
            return np.frombuffer(data, f"<f{width}").astype(np.float64)
    if width == 1:
        return np.frombuffer(data, np.uint8) / 128 - 1
    widened = np.zeros((len(data) // width, 4), np.uint8)
    widened[:, -width:] = np.frombuffer(data, np.uint8).reshape(-1, width)
    return widened.view("<i4")[:, 0] / 2**31
