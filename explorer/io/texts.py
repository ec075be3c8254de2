"""Text as editors save it: with or without a byte-order mark, in UTF-8 or UTF-16, with any line ending."""

from __future__ import annotations

import json

from explorer.errors import ModelError


def glimpse(head: bytes) -> str:
    """The start of a file as text, whatever it really is."""
    return head.decode(json.detect_encoding(head), errors="replace")


def decode(data: bytes, where: object) -> str:
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise ModelError(f"{where} is not valid {encoding.upper()} in line {line}. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def syntax_error(where: object, language: str, cause: str, text: str, line: int | None, column: int = 1) -> ModelError:
    """It shows the place, where that is known. Lines and columns count from 1."""
    cause = cause[:300].strip().rstrip(".")
    lines = text.split("\n")
    if line is None or not 1 <= line <= len(lines):
        return ModelError(f"{where} is not valid {language}: {cause}. Mend it, or export it again.")
    written = lines[line - 1].replace("\t", " ")
    start = max(column - 60, 0)
    # A parser may point at the last word that it read, or at the start of a string that never ends.
    is_at_end = len(written[column - 1 :].split()) <= 1 or "ending quote" in cause or "Unterminated" in cause
    is_at_end = is_at_end and not "".join(lines[line:]).strip()
    advice = "It ends there, so it may be a truncated file. Get it again, or mend it" if is_at_end else "Mend it there"
    return ModelError(
        f"{where} is not valid {language}, at line {line}, column {column}: {cause}. {advice}:\n"
        f"    {written[start : column + 40]}\n    {'^':>{max(column - start, 1)}}"
    )
