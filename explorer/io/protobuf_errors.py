"""Protobuf's complaints, in words that name the cause."""

from __future__ import annotations

import json
import re

from explorer.errors import ModelError
from explorer.io.detect import damage
from explorer.io.files import AGAIN, File
from explorer.io.texts import syntax_error

_PLACE = re.compile(r"(\d+):(\d+) : (?:'.*?': )?(.*)", re.DOTALL)


def too_deep(file: File) -> ModelError:
    return ModelError(
        f"{file} cannot be read: it nests deeper than protobuf can read, which is about 32 graphs. Flatten the model."
    )


def undecodable(file: File, language: str, data: bytes | memoryview, error: Exception) -> ModelError:
    if "depth" in str(error).lower():
        return too_deep(file)
    return ModelError(f"{file} starts as {language} does, but is {damage(data)}. {AGAIN}")


def text_error(file: File, language: str, text: str, error: Exception) -> ModelError:
    if isinstance(error, RecursionError):
        return too_deep(file)
    if isinstance(cause := error.__cause__, json.JSONDecodeError):
        return syntax_error(file, "JSON", cause.msg, text, cause.lineno, cause.colno)
    if place := _PLACE.match(str(error)):
        return syntax_error(file, language, place[3], text, int(place[1]), int(place[2]))
    innermost = re.sub(r"(Failed to parse \w+ field: )+", "", str(error)).partition("\n")[0]
    return syntax_error(file, language, innermost, text, None)
