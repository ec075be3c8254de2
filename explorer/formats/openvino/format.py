"""OpenVINO IR as a Format."""

from __future__ import annotations

import re
from typing import Any

from explorer.errors import ModelError
from explorer.formats.base import Format
from explorer.graph import Network
from explorer.io.files import File
from explorer.io.texts import XML_PROLOG, leading_text


class OpenVino(Format):
    name = "OpenVINO IR"
    short_name = "OpenVINO"
    suffixes = (".xml", ".bin")
    text_start = "IR with '<net'"

    def sniff(self, head: bytes) -> bool:
        # A comment that does not end within `head` may hide the first element. The reader finds out.
        return re.match(rf"{XML_PROLOG}<(?:net[\s>]|!--)", leading_text(head)) is not None

    def read(self, file: File, **options: Any) -> Network:
        from explorer.formats.openvino.reader import read_ir  # its op tables are slow to import

        return read_ir(file)

    def diagnose(self, file: File) -> None:
        from explorer.formats.openvino.layers import parse_net

        if re.match(r"\s*<[?!\w]", leading_text(file.head)):
            parse_net(file)
        if file.plain_name.suffix == ".bin":
            raise ModelError(
                f"{file} is not a model. It may hold the weights of OpenVINO IR, but there is no "
                f"'{file.companion('.xml')}' of that format beside it. Give the path of the graph's file."
            )
