"""The XML of an IR file. It is parsed without a document type, so no entity is ever expanded or fetched."""

from __future__ import annotations

import re
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from explorer.errors import ModelError

VERSIONS = ("10", "11")

_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!|net\b)")


def is_ir(data: bytes | bytearray | memoryview) -> bool:
    return _OPENING.match(data) is not None


def parse_net(data: bytes, where: str) -> Element:
    """The `net` element. `where` names the data in messages."""

    def refuse(*declaration: Any) -> NoReturn:
        raise ModelError(
            f"{where} declares a document type or XML entities, and that is refused. "
            "OpenVINO writes neither: remove the <!DOCTYPE …>, or export the model again."
        )

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = parser.EntityDeclHandler = refuse
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise ModelError(
            f"{where} is not well-formed XML ({error}): it is damaged or truncated. Download or export it again."
        ) from None
    net = builder.close()
    if net.tag != "net" or net.find("layers") is None:
        raise ModelError(f"{where} is XML, but not OpenVINO IR, which is a <net> of <layers>. Check the path.")
    if net.get("version") not in VERSIONS:
        raise ModelError(
            f"{where} is OpenVINO IR of version {net.get('version', 'unknown')}, and only {' and '.join(VERSIONS)} "
            "can be read. Convert the original model again with a current OpenVINO."
        )
    if net.find("pre-process") is not None:
        raise ModelError(
            f"{where} has a <pre-process> section, which is not implemented. "
            "Convert the original model again, so that the mean values become layers."
        )
    return net


def whole_number(element: Element, name: str) -> int:
    """An attribute that holds the file together, such as an id."""
    try:
        return int(element.attrib[name])
    except (KeyError, ValueError):
        written = " ".join([element.tag, *(f'{key}="{value}"' for key, value in element.items())])
        raise ModelError(f"<{written}> needs a whole number as its '{name}'. Export the model again.") from None
