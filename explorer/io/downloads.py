"""Recognises what a failed download leaves in place of a file, from the file's first bytes."""

from __future__ import annotations

import re
from typing import NamedTuple

from explorer.io.texts import XML_PROLOG, leading_text


class UnsupportedFile(NamedTuple):
    """A kind of file that is often mistaken for a model, and what to do about it."""

    what: str
    advice: str

    def about(self, file: object) -> str:
        return f"{file} is {self.what}. {self.advice}"


EMPTY = UnsupportedFile("an empty file", "Download or export it again.")
LFS_POINTER = UnsupportedFile(
    "a git-LFS pointer, not the file that it points to", "Run `git lfs pull`, or download the file itself."
)
HTML = UnsupportedFile(
    "an HTML page, such as a login page, an error page or a page about the file",
    "Download the raw file: on Hugging Face, by a link with /resolve/ in place of /blob/.",
)


def failed_download(head: bytes) -> UnsupportedFile | None:
    text = leading_text(head)
    if re.match(r"\s*version https://(?:git-lfs|hawser)\.github\.com/spec/", text):
        return LFS_POINTER
    if re.match(rf"{XML_PROLOG}(?i:<!doctype\s+html|<(?:html|head|body|meta|script)\b)", text):
        return HTML
    return EMPTY if re.fullmatch(rb"(?:\xef\xbb\xbf|\xff\xfe)?\s*+", head) else None
