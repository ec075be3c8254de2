"""Takes the folders out of absolute paths, since a report is passed on to other people.

ONNX exporters give nodes names such as "/encoder/layer.0/Add". These look like paths, and must be kept.
"""

from __future__ import annotations

import bisect
import html
import re
from collections.abc import Iterable
from pathlib import PurePath

_WORD = r"""[^\s/\\'"`<>]+"""
_SEPARATOR = r"(?:/|\\{1,2})"  # repr() doubles a backslash
_FOLDER = rf"{_WORD}(?: {_WORD}){{0,3}}"  # its name may hold spaces
_ROOTS = (
    rf"(?<!\w)file:/*(?:[A-Za-z]:)?{_SEPARATOR}",
    rf"(?<!\w)[A-Za-z]:{_SEPARATOR}",  # a drive
    rf"(?<![\w\\])\\{{2,4}}(?={_WORD}\\)",  # a Windows share
    rf"(?:(?<![\w./)\]…*-])|(?<=\\[nt]))/(?={_FOLDER}/)",  # not in a URL, a quotient or a relative path
)
# A slash after "=" or after an escaped line break starts another path.
_BELOW_ROOT = rf"(?:{_FOLDER}(?<![=:,(\[])(?:/+|\\{{1,2}}(?![nt]/)))*(?P<file>{_WORD})?"
_HOME = re.compile(r"/(?:home|Users)/[^/]+/")
_NAME_END = re.compile(r"[\s…,:;)\]]|\.$")
# `markup.tag` escapes all text, so angle brackets and quotes are enough to split the page into tags and text.
_PIECE = re.compile(r"(?P<code><(style|script)\b.*?</\2>)|(?P<tag><[^>]*>)|[^<]+", re.DOTALL)
_VALUE = re.compile(r'(?<==")(?!data:)[^"]*')


class Redactor:
    """Removes folders from paths. `names` from the graph are kept, unless they start with one of the real `folders`."""

    def __init__(self, names: Iterable[str] = (), folders: Iterable[PurePath] = ()) -> None:
        self._names = sorted({name[at.start() :] for name in names for at in re.finditer(r"(?<!\w)/", name)})
        deep = sorted({str(folder) for folder in folders if len(folder.parts) > 2}, key=len, reverse=True)
        known = "|".join(map(re.escape, deep)) or "(?!)"
        self._path = re.compile(rf"(?:(?P<known>{known})(?![\w-]){_SEPARATOR}?|{'|'.join(_ROOTS)}){_BELOW_ROOT}")

    def text(self, text: str) -> str:
        """'/home/ada/m.onnx' becomes '…/m.onnx'."""
        return self._path.sub(self._without_folder, text)

    def page(self, page: str) -> str:
        """Redacts all text and attribute values, in the pictures too."""

        def redact(piece: re.Match[str]) -> str:
            if piece["code"] or ("/" not in piece[0] and "\\" not in piece[0]):
                return piece[0]
            return _VALUE.sub(self._escaped, piece[0]) if piece["tag"] else self._escaped(piece)

        return _PIECE.sub(redact, page)

    def _escaped(self, match: re.Match[str]) -> str:
        if "/" not in match[0] and "\\" not in match[0]:
            return match[0]
        text = html.unescape(match[0])
        return match[0] if (redacted := self.text(text)) == text else html.escape(redacted)

    def _without_folder(self, path: re.Match[str]) -> str:
        is_surely_path = path["known"] or _HOME.match(path[0])
        if not is_surely_path and self._starts_a_name(_NAME_END.split(path[0])[0]):
            return path[0]
        return f"…/{(path['file'] or '').rpartition('…')[2]}"  # what stands before a cut may be part of a folder

    def _starts_a_name(self, text: str) -> bool:
        at = bisect.bisect_left(self._names, text)
        return at < len(self._names) and self._names[at].startswith(text)
