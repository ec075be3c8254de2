"""Decodes text and JSON, and reports syntax errors with their line and column."""

from __future__ import annotations

import io
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from explorer.errors import ModelError
from explorer.io.brackets import missing_bracket

XML_PROLOG = r"(?:\s|<\?[^>]*+>|<!--(?:[^-]|-(?!->))*+-->)*+"
"""A pattern for the blanks, declarations and comments before an XML document's first element."""
BLANKS = r"(?:\s|#[^\r\n]*+)*+"
"""A pattern for blanks and `#` comments."""

_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1f]")


def is_binary(head: bytes) -> bool:
    return _CONTROL_BYTE.search(head) is not None


def leading_text(head: bytes) -> str:
    """The start of a text file, for recognising its format; "" for a binary file.

    Byte-order marks and NUL bytes are dropped, so that a file in UTF-16 is recognised too.
    """
    return "" if is_binary(head[:256]) else head.replace(b"\0", b"").decode(errors="replace").lstrip("\ufeff\ufffd")


def decode(data: bytes, where: object) -> str:
    """Decodes UTF-8, with or without a byte-order mark and with any line ending."""
    if b"\0" in data[:2]:  # UTF-16 without a byte-order mark would pass for UTF-8
        raise not_utf8(where, 1)
    return _decoded(data, "utf-8-sig", where)


def decode_unicode(data: bytes, where: object) -> str:
    """Decodes a file that a person saved. Like JSON, it may be UTF-16, which Excel and PowerShell write."""
    return _decoded(data, json.detect_encoding(data), where)


def _decoded(data: bytes, encoding: str, where: object) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeDecodeError as error:
        raise not_utf8(where, error.object.count(b"\n", 0, error.start) + 1) from None


def not_utf8(where: object, line: int) -> ModelError:
    return ModelError(f"{where} is not valid UTF-8 in line {line}. Save it as UTF-8.")


def decode_string(element: bytes) -> str:
    """An element of a string tensor. Bytes that are not UTF-8 are kept, so that it can be encoded again."""
    return element.decode(errors="surrogateescape")


def parse_json(data: bytes, where: object, convert: Callable[[dict[str, Any]], Any] = dict, **options: Any) -> Any:
    """Parses JSON, refusing repeated keys. Each object passes through `convert`; `options` go to `json.loads`."""

    def to_object(pairs: list[tuple[str, Any]]) -> Any:
        if len(found := dict(pairs)) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise ModelError(f"{where} has the key {repeated!r} twice. Remove one.")
        return convert(found)

    try:
        return json.loads(data, object_pairs_hook=to_object, **options)
    except UnicodeDecodeError as error:
        raise not_utf8(where, error.object.count(b"\n", 0, error.start) + 1) from None
    except json.JSONDecodeError as error:
        before = re.split(r"\r\n?|\n", error.doc[: error.pos])  # json counts only \n as a line ending
        rest = error.doc[error.pos :].rstrip()
        has_spare_comma = rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(",")
        cause = "A comma cannot follow the last item" if has_spare_comma else error.msg
        is_whole = rest.endswith(("]", "}")) and not rest.startswith('"')
        place = len(before), len(before[-1]) + 1
        raise syntax_error(where, "JSON", cause, error.doc, *place, is_whole=is_whole) from None
    except (RecursionError, ValueError) as error:
        raise syntax_error(where, "JSON", str(error)) from None


def syntax_error(
    where: object, language: str, cause: str, text: str = "", line: int = 0, column: int = 1, *, is_whole: bool = False
) -> ModelError:
    """An error that quotes the offending line of `text`, if that is known. Lines and columns count from 1.

    `is_whole` says that the text is known not to be truncated.
    """
    cause = cause[:300].strip().rstrip(".")
    lines = re.split(r"\r\n?|\n", text)
    is_typed = getattr(where, "is_typed", False)  # `where` is a File, or a name
    if not 1 <= line <= len(lines):
        advice = "Correct it" if is_typed else "Correct it, or export it again"
        return ModelError(f"{where} is not valid {language}: {cause}. {advice}.")
    rest = lines[line - 1][column - 1 :]
    # A parser may point at the last word that it read, or at the start of a string that never ends.
    is_at_end = len(rest.split()) <= 1 or "ending quote" in cause or "Unterminated" in cause
    may_be_cut = is_at_end and not (is_typed or is_whole) and not "".join(lines[line:]).strip()
    if (not may_be_cut or rest.strip() == "}") and (missing := missing_bracket(lines, line, column)):
        (line, column, cause), may_be_cut = missing, False
    advice = "It ends there, so it may be a truncated file. Get it again, or correct it" if may_be_cut else "Correct it"
    written = lines[line - 1].replace("\t", " ")
    start = max(column - 60, 0)
    return ModelError(
        f"{where} is not valid {language}, at line {line}, column {column}: {cause}. {advice}:\n"
        f"    {written[start : column + 40]}\n    {'^':>{max(column - start, 1)}}"
    )
