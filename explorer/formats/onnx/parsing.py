"""Recognises and parses ONNX's four encodings: binary, ONNX text, textproto and JSON."""

from __future__ import annotations

import enum
import functools
import re

import onnx
from google.protobuf.message import DecodeError

from explorer.errors import ModelError
from explorer.io import protobuf
from explorer.io.files import AGAIN, File
from explorer.io.texts import BLANKS, decode, is_binary, leading_text, syntax_error


class Encoding(enum.Enum):
    BINARY = enum.auto()
    TEXT = enum.auto()
    TEXTPROTO = enum.auto()
    JSON = enum.auto()


HEADER = '<ir_version: 10, opset_import: ["": 21]>'

_FIELDS = (
    "ir_version|opset_import|producer_name|producer_version|domain|model_version|doc_string|graph|metadata_props"
    "|functions"
)
_TEXT_STARTS = {
    rf"{BLANKS}<{BLANKS}\w++\s*:(?!\w+\s+xmlns)": Encoding.TEXT,
    rf"{BLANKS}(?:{_FIELDS})\s*[:{{<]": Encoding.TEXTPROTO,
    rf'{BLANKS}(?:[\w.]++|"[^"\n]*+")\s*\([^=]*+(?:=(?!>)[^=]*+)*+=>\s*\(': Encoding.TEXT,
    r'\s*(?:\{|//|/\*|```).*?"(?:ir_?[vV]ersion|opset_?[iI]mport|op_?[tT]ype)"\s*:': Encoding.JSON,
}
_PRODUCER_FIELD, _GRAPH_FIELD = 2, 7
_WIRE_TYPES = {
    **dict.fromkeys((1, 5), protobuf.VARINT),
    **dict.fromkeys((2, 3, 4, 6, _GRAPH_FIELD, 8, 14, 20, 25, 26), protobuf.LENGTH_DELIMITED),
}
_PARSE_ERROR = re.compile(r"\(line: (\d+) column: (\d+)\)\]\nError context: [^\n]*\n(.*)", re.DOTALL)

# Python habits in ONNX text, for which ONNX's parser says no more than "expected ')'".
_CALL = r"= *[\w.]+ *(<[^>]*>)? *\([^()]*"
_HABITS = {
    r"\bfloat(32|64)\b": "ONNX text writes float32 as 'float' and float64 as 'double'.",
    _CALL + r"\(": "Calls cannot be nested. Give the inner one a line and a name of its own.",
    _CALL + r"\w *=": "An attribute goes before the operands, as in 'Softmax <axis = 1> (x)'.",
    _CALL + r"(?<=[(,]) *[-\d\[]": (
        "An operand must be a name. Declare a constant before the braces, as in <float one = {1}, int64[1] axes = {0}>."
    ),
    r"= *\w+ *[-+*/@] *\w": "There are no operators. Write the op, as in 'y = Add (a, b)'.",
}


@functools.lru_cache(maxsize=1)  # loading asks several times about one file
def encoding_of(head: bytes) -> Encoding | None:
    """None if the file is not an ONNX model."""
    text = leading_text(head)
    for start, encoding in _TEXT_STARTS.items():
        if re.match(start, text, re.DOTALL):
            return encoding
    fields = list(protobuf.fields(head)) if is_binary(head) else []
    # Where ONNX has the producer's name, TensorFlow's files have a message.
    if not any(field.number == _PRODUCER_FIELD and protobuf.is_nested(head, field) for field in fields):
        for field in fields:
            if _WIRE_TYPES.get(field.number) != field.wire_type:
                break
            if field.number == _GRAPH_FIELD or (field.end > len(head) and head.startswith(b"\x08")):
                return Encoding.BINARY
    return None


def parse_model(file: File) -> onnx.ModelProto:
    match encoding := encoding_of(file.head):
        case Encoding.TEXT:
            model = _from_text(decode(file.read(), file), file)
        case Encoding.TEXTPROTO:
            model = protobuf.read_textproto(file, "ONNX textproto", onnx.ModelProto())
        case Encoding.JSON:
            model = protobuf.read_json_proto(file, "ONNX in JSON", onnx.ModelProto())
        case _:
            model = _from_binary(file.view(), file)
    if not model.HasField("graph"):
        raise file.lacks("graph", "not an ONNX model")
    if not all(info.name for info in model.graph.output):
        advice = ". Name it." if file.is_typed else f", so it is damaged. {AGAIN}"
        raise ModelError(f"{file} has an output with no name{advice}")
    if not model.opset_import and model.ir_version not in (1, 2):  # those had no opsets
        advice = "Add an opset_import." if file.is_typed else f"It may be a truncated file. {AGAIN}"
        advice = f"Start it with {HEADER}." if encoding is Encoding.TEXT else advice
        raise ModelError(f"{file} names no opset, so its ops have no meaning. {advice}")
    return model


def _from_binary(data: bytes | memoryview, file: File) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(data)
    except DecodeError as error:
        raise protobuf.binary_error(file, "ONNX", data, error) from None


def _from_text(text: str, file: File) -> onnx.ModelProto:
    try:
        return onnx.parser.parse_model(text)
    except (DecodeError, ValueError, RuntimeError, IndexError) as error:
        raise syntax_error(file, "ONNX text", str(error)) from None
    except onnx.parser.ParseError as error:
        (message,) = error.args
        message = message.decode(errors="replace") if isinstance(message, bytes) else message
        if "recursion depth" in message:
            raise protobuf.too_deep(file) from None
        if not (match := _PARSE_ERROR.search(message)):
            raise syntax_error(file, "ONNX text", message) from None
        line, offset = int(match[1]), int(match[2]) - 1
        written = [*text.split("\n"), ""][line - 1]
        column = len(written.encode()[:offset].decode(errors="ignore")) + 1  # onnx counts bytes
        cause = re.sub(r"^Expected character (.) not found", r"expected '\1'", match[3])
        hints = [hint for habit, hint in _HABITS.items() if re.search(habit, written.partition("#")[0])]
        failure = syntax_error(file, "ONNX text", cause, text, line, column)
        raise ModelError(f"{failure}\n{hints[0]}") if hints else failure from None
