"""The XML of an IR file. It is parsed without a document type, so no entity is ever expanded or fetched."""

from __future__ import annotations

from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from explorer.errors import ModelError
from explorer.io.files import File
from explorer.io.texts import decode, syntax_error

VERSIONS = ("10", "11")


def parse_net(file: File) -> Element:
    """Parses the file and returns its `net` element."""

    def refuse(*declaration: Any) -> NoReturn:
        raise ModelError(
            f"{file} declares a document type or XML entities, and that is refused. "
            "OpenVINO writes neither: remove the <!DOCTYPE …>, or export the model again."
        )

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = parser.EntityDeclHandler = refuse
    data = file.read()
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        if cause == expat.errors.XML_ERROR_INCORRECT_ENCODING:
            raise ModelError(f"{file} is not in the encoding that it declares. Save it as UTF-8.") from None
        text = decode(data, file)  # raises if the true cause is a byte that is not UTF-8
        raise syntax_error(file, "XML", cause, text, error.lineno, error.offset + 1) from None
    except (LookupError, ValueError) as error:
        raise ModelError(f"{file} is XML in an encoding that cannot be read ({error}). Save it as UTF-8.") from None
    net = builder.close()
    if net.tag != "net" or net.find("layers") is None:
        raise ModelError(f"{file} is XML, but not OpenVINO IR, which is a <net> of <layers>. Check the path.")
    if net.get("version") not in VERSIONS:
        raise ModelError(
            f"{file} is OpenVINO IR of version {net.get('version', 'unknown')}, and only {' and '.join(VERSIONS)} "
            "can be read. Convert the original model again with a current OpenVINO."
        )
    if net.find("pre-process") is not None:
        raise ModelError(
            f"{file} has a <pre-process> section, which is not implemented. "
            "Convert the original model again, so that the mean values become layers."
        )
    return net


def whole_number(element: Element, name: str) -> int:
    """A structural attribute, such as an id. Without it the whole file is unreadable, so this raises ModelError."""
    try:
        return int(element.attrib[name])
    except (KeyError, ValueError):
        written = " ".join([element.tag, *(f'{key}="{value}"' for key, value in element.items())])
        raise ModelError(f"<{written}> needs a whole number as its '{name}'. Export the model again.") from None
