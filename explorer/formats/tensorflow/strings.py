"""Functions on single strings, with TensorFlow's conventions. Its strings are bytes, which need not be UTF-8."""

from __future__ import annotations

import base64
import re
from typing import Any

from explorer.graph import OperandError
from explorer.graph.dtypes import DType, dtype_name, integer_range, is_integer
from explorer.io.texts import decode_string
from explorer.ops.base.patterns import compiled

_INTEGER = re.compile(r"\s*[+-]?\d{1,100}\s*", re.ASCII)
_FLOAT = re.compile(r"\s*[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)\s*", re.ASCII | re.IGNORECASE)
_HEX_FLOAT = re.compile(r"\s*[+-]?0x[\da-f]{1,16}\s*", re.ASCII | re.IGNORECASE)


def encode_string(element: str) -> bytes:
    """The bytes of an element of a string tensor: the inverse of `decode_string`."""
    return element.encode(errors="surrogateescape")


def parse_number(text: str, dtype: DType) -> int | float:
    if is_integer(dtype):
        low, high = integer_range(dtype)
        if _INTEGER.fullmatch(text) and low <= int(text) <= high:
            return int(text)
    elif _FLOAT.fullmatch(text):
        return float(text)
    elif _HEX_FLOAT.fullmatch(text):
        return float.fromhex(text)
    raise OperandError(f"{text[:80]!r} is not a number of the type {dtype_name(dtype)}")


def characters(text: bytes) -> list[bytes]:
    """The bytes of each UTF-8 character."""
    return re.findall(rb"[^\x80-\xbf][\x80-\xbf]*", text)


def substring(text: bytes, start: int, length: int, by_character: bool) -> bytes:
    units: Any = characters(text) if by_character else text
    if abs(start) > len(units) or (by_character and start < 0 and length < 0):
        raise OperandError(f"the position {start} is outside {decode_string(text[:80])!r}")
    if by_character:
        return b"".join(units[start:][: max(length, 0)])
    return text[start:] if length < 0 else text[start:][:length]


def split_at_any(text: bytes, delimiters: bytes, skip_empty: bool) -> list[bytes]:
    """Splits at each of several bytes; without any, into single bytes."""
    if not delimiters or not text:
        return [bytes([byte]) for byte in text]
    return [part for part in re.split(b"[%b]" % re.escape(delimiters), text) if part or not skip_empty]


def split_at(text: bytes, separator: bytes, most: int) -> list[bytes]:
    """Splits at a separator; without one, at runs of whitespace."""
    parts = text.split(separator or None, most if most > 0 else -1)
    return [*parts, b""] if not separator and len(parts) == most > 0 else parts  # the rest counts even if it is empty


def decode_base64(text: bytes) -> bytes:
    if not re.fullmatch(rb"([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?", text):
        raise OperandError(f"{decode_string(text[:80])!r} is not web-safe base64, which has no '+' or '/'")
    return base64.urlsafe_b64decode(text + b"==")


# Regular expressions


def full_match(text: bytes, pattern: bytes) -> bool:
    return compiled(pattern).fullmatch(text) is not None


def replace_matches(text: bytes, pattern: bytes, rewrite: bytes, everywhere: bool) -> bytes:
    """Unlike in Python, an empty match does not count right after another match, nor inside a character."""
    regex, pieces = compiled(pattern), re.split(rb"\\([\d\\])", rewrite)
    if any(escape != b"\\" and int(escape) > regex.groups for escape in pieces[1::2]):
        return text
    parts, end = list[bytes](), 0
    for match in regex.finditer(text):
        start, stop = match.span()
        if start == stop and ((parts and start == end) or b"\x80" <= text[start : start + 1] < b"\xc0"):
            continue
        parts.append(text[end:start])
        for at, piece in enumerate(pieces):
            parts.append((match.group(int(piece)) or b"") if at % 2 and piece != b"\\" else piece)
        end = stop
        if not everywhere:
            break
    return b"".join(parts) + text[end:]
