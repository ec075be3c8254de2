"""The 64-bit hashes by which TensorFlow puts strings into buckets."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

_WORD = 2**64
_MURMUR_FACTOR, _MURMUR_SEED = 0xC6A4A7935BD1E995, 0xDECAFCAFFE
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F  # FarmHash's primes


def keyed_hash(text: bytes, key: Sequence[int]) -> int:
    import siphash24  # few models need it

    digest = siphash24.siphash24(text, key=np.array(key, "<i8").tobytes()).digest()
    return int.from_bytes(digest, "little")


def murmur_hash(text: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    state = _MURMUR_SEED ^ len(text) * _MURMUR_FACTOR % _WORD
    for start in range(0, len(text), 8):
        word = int.from_bytes(text[start : start + 8], "little")
        state ^= _mixed(word * _MURMUR_FACTOR) * _MURMUR_FACTOR % _WORD if start + 8 <= len(text) else word
        state = state * _MURMUR_FACTOR % _WORD
    return _mixed(_mixed(state) * _MURMUR_FACTOR)


def fingerprint(text: bytes) -> int:
    """FarmHash's Fingerprint64. Its bindings for Python need a compiler on several of our platforms."""
    size = len(text)
    if size > 64:
        return _long_fingerprint(text)
    factor = _K2 + 2 * size
    if size > 16:
        (a, b), (c, d) = _words(text[:16]), _words(text[-16:])
        a, c, d = a * (_K2 if size > 32 else _K1), d * factor, c * _K2
        y = _rotated(a + b, 43) + _rotated(c, 30) + d
        z = _mixed_pair(y, a + _rotated(b + _K2, 18) + c, factor)
        if size <= 32:
            return z
        (e, f), (g, h) = _words(text[16:32]), _words(text[-32:-16])
        e, g, h = e * factor, (y + g) * factor, (z + h) * factor
        return _mixed_pair(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)
    if size >= 8:
        first, last = _words(text[:8] + text[-8:])
        first += _K2
        return _mixed_pair(_rotated(last, 37) * factor + first, (_rotated(first, 25) + last) * factor, factor)
    if size >= 4:
        first, last = struct.unpack("<2I", text[:4] + text[-4:])
        return _mixed_pair(size + (first << 3), last, factor)
    if size:
        return _mixed((text[0] + (text[size // 2] << 8)) * _K2 ^ (size + (text[-1] << 2)) * _K0) * _K2 % _WORD
    return _K2


def _long_fingerprint(text: bytes) -> int:
    """Takes in blocks of 64 bytes. The last block ends with the text, so it may overlap the one before."""
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _words(text[:8])[0], _mixed(y * _K2 + 113) * _K2 % _WORD
    v0 = v1 = w0 = w1 = 0
    factor, weight = _K1, 1
    for start in range(0, len(text), 64):
        if start + 64 >= len(text):
            start, factor, weight = len(text) - 64, _K1 + 2 * (z & 255), 9
            w0 += (len(text) - 1) % 64
            v0 += w0
            w0 += v0
        block = _words(text[start : start + 64])
        x = _rotated(x + y + v0 + block[1], 37) * factor ^ w1 * weight
        y = _rotated(y + v1 + block[6], 42) * factor + v0 * weight + block[5]
        z = _rotated(z + w0, 33) * factor
        v0, v1 = _weak_hash(block[:4], v1 * factor, x + w0)
        w0, w1 = _weak_hash(block[4:], z + w1, y + block[2])
        x, z = z, x
    first = _mixed_pair(v0, w0, factor) + _mixed(y) * _K0 + z
    return _mixed_pair(first, _mixed_pair(v1, w1, factor) + x, factor)


def _weak_hash(words: Sequence[int], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    total = a + words[1] + words[2]
    return (total + words[3]) % _WORD, (_rotated(b + a + words[3], 21) + _rotated(total, 44) + a) % _WORD


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _rotated(number: int, bits: int) -> int:
    """The low 64 bits, rotated to the right."""
    number %= _WORD
    return (number >> bits | number << (64 - bits)) % _WORD


def _mixed(number: int) -> int:
    number %= _WORD
    return number ^ number >> 47


def _mixed_pair(u: int, v: int, factor: int) -> int:
    return _mixed((v ^ _mixed((u ^ v) * factor)) * factor) * factor % _WORD
