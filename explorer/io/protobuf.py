"""Protobuf's binary, text and JSON encodings, with errors that name the cause."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format, text_format

from explorer.errors import ModelError
from explorer.io.files import AGAIN, File
from explorer.io.texts import decode, is_binary, parse_json, syntax_error

VARINT, LENGTH_DELIMITED = 0, 2

_FIELDS_CHECKED = 4
_POSITION = re.compile(r"(\d+):(\d+) : (?:'.*?': )?(.*)", re.DOTALL)


def text(field: str | bytes) -> str:
    """A name from a message. Protobuf returns bytes if it is not valid UTF-8; those are shown as escapes."""
    return field if isinstance(field, str) else field.decode(errors="backslashreplace")


def varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """Reads the varint at an offset. Returns its value and the offset after it."""
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number does not end")


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    """Where its contents start, if it is length-delimited."""
    end: int


def fields(message: bytes | memoryview) -> Iterator[Field]:
    """The top-level fields of a binary message, up to the first that is neither a varint nor length-delimited."""
    at, wire_type = 0, VARINT
    while at < len(message) and wire_type in (VARINT, LENGTH_DELIMITED):
        try:
            tag, at = varint(message, at)
            number, at = varint(message, at)
        except ValueError:
            return
        wire_type = tag & 7
        start, at = at, at + (number if wire_type == LENGTH_DELIMITED else 0)
        yield Field(tag >> 3, wire_type, start, at)


def is_nested(data: bytes, field: Field) -> bool:
    """Whether a field of `data` holds a message rather than text."""
    contents = data[field.start : field.end]
    return is_binary(contents) and any(
        first.wire_type == LENGTH_DELIMITED for first in itertools.islice(fields(contents), 1)
    )


def starts_as(head: bytes, descriptor: Any) -> bool:
    """Whether the first bytes of a file parse as the start of a message of this type, with its fields in any order.

    Only the first few fields are checked, so that a file that is damaged further on is still recognised.
    """
    checks = list(itertools.islice(_check_fields(memoryview(head), descriptor, is_outermost=True), _FIELDS_CHECKED))
    return len(checks) > 1 and all(checks)


def _check_fields(data: memoryview, descriptor: Any, is_outermost: bool = False) -> Iterator[bool]:
    """For each field, depth first, whether it fits the message's type. Unknown fields may follow a known one."""
    for at, field in enumerate(fields(data)):
        known = descriptor.fields_by_number.get(field.number)
        if known is None:
            if field.number == 0 or (is_outermost and at == 0):
                yield False
            continue
        has_length = known.type in (known.TYPE_MESSAGE, known.TYPE_STRING, known.TYPE_BYTES)
        yield has_length == (field.wire_type == LENGTH_DELIMITED)
        if known.message_type is not None:
            yield from _check_fields(data[field.start : field.end], known.message_type)


def read_textproto(file: File, language: str, message: Any) -> Any:
    written = decode(file.read(), file)
    try:
        return text_format.Parse(written, message)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise text_error(file, language, written, error) from None


def read_json_proto(file: File, language: str, message: Any) -> Any:
    try:
        return json_format.ParseDict(parse_json(file.read(), file), message)
    except (json_format.ParseError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise text_error(file, language, "", error) from None


def too_deep(file: File) -> ModelError:
    return ModelError(
        f"{file} cannot be read: it nests deeper than protobuf can read, which is about 32 graphs. Flatten the model."
    )


def binary_error(file: File, language: str, data: bytes | memoryview, error: Exception) -> ModelError:
    if "depth" in str(error).lower():
        return too_deep(file)
    end = max((field.end for field in fields(data)), default=0)
    damage = "a damaged or truncated file"
    if len(data) < end < 2**31:
        damage = f"a truncated file: it has {len(data):,} bytes of at least {end:,}"
    return ModelError(f"{file} starts as {language} does, but is {damage}. {AGAIN}")


def text_error(file: File, language: str, written: str, error: Exception) -> ModelError:
    if isinstance(error, RecursionError):
        return too_deep(file)
    if position := _POSITION.match(str(error)):
        return syntax_error(file, language, position[3], written, int(position[1]), int(position[2]))
    innermost = re.sub(r"(Failed to parse \w+ field: )+", "", str(error)).partition("\n")[0]
    return syntax_error(file, language, innermost)
