"""ONNX's four ways to store a model: binary, its own text, textproto and JSON."""

from __future__ import annotations

import re

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from explorer.errors import ModelError
from explorer.io.detect import Format
from explorer.io.files import AGAIN, File
from explorer.io.protobuf_errors import text_error, too_deep, undecodable
from explorer.io.texts import decode, syntax_error

_PARSE_ERROR = re.compile(r"\(line: (\d+) column: (\d+)\)\]\nError context: [^\n]*\n(.*)", re.DOTALL)
_WEIGHTS_SUFFIX = re.compile(r"\.(onnx_data|data|index|data-\d+-of-\d+)", re.IGNORECASE)
_HEADER = '<ir_version: 10, opset_import: ["": 21]>'


def parse_model(file: File) -> onnx.ModelProto:
    if file.kind is None:
        raise _unknown(file)
    if file.kind is Format.ONNX:
        model = _from_binary(file.view(), file)
    else:
        parse = {Format.ONNX_TEXT: _from_text, Format.ONNX_TEXTPROTO: _from_textproto, Format.ONNX_JSON: _from_json}
        model = parse[file.kind](decode(file.read(), file), file)  # type: ignore[index]
    if not model.HasField("graph"):
        raise ModelError(f"{file} holds no graph: it is not an ONNX model, or is a truncated file. {AGAIN}")
    if not all(info.name for info in model.graph.output):
        raise ModelError(f"{file} has an output with no name, so it is damaged. {AGAIN}")
    if not model.opset_import and model.ir_version not in (1, 2):  # those had no opsets
        advice = (
            f"Start it with {_HEADER}." if file.kind is Format.ONNX_TEXT else f"It may be a truncated file. {AGAIN}"
        )
        raise ModelError(f"{file} names no opset, so its ops have no meaning. {advice}")
    return model


def _unknown(file: File) -> ModelError:
    if len(file.head) < 64 and file.head.startswith(b"\x08"):
        return ModelError(f"{file} is a truncated file: it has only {len(file.head)} bytes. {AGAIN}")
    if _WEIGHTS_SUFFIX.fullmatch(file.plain_name.suffix):
        return ModelError(
            f"{file} is not a model, but seems to hold the weights of one. Give the folder, or the file of the graph: "
            "the .onnx, the .meta or saved_model.pb."
        )
    hint = f", and there is no '{file.companion('.xml')}' beside it" if file.plain_name.suffix == ".bin" else ""
    return ModelError(
        f"{file} is not an ONNX, TensorFlow or OpenVINO model{hint}. It starts with {str(file.head[:40])[1:]}. "
        "Check the path; or download or export the model again."
    )


def _from_binary(data: bytes | memoryview, file: File) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(data)
    except DecodeError as error:
        raise undecodable(file, "ONNX", data, error) from None


def _from_text(text: str, file: File) -> onnx.ModelProto:
    try:
        return onnx.parser.parse_model(text)
    except (DecodeError, ValueError, RuntimeError, IndexError) as error:
        raise syntax_error(file, "ONNX text", str(error), text, None) from None
    except onnx.parser.ParseError as error:
        (message,) = error.args
        message = message.decode(errors="replace") if isinstance(message, bytes) else message
        if "recursion depth" in message:
            raise too_deep(file) from None
        if not (match := _PARSE_ERROR.search(message)):
            raise syntax_error(file, "ONNX text", message, text, None) from None
        line, offset = int(match[1]), int(match[2]) - 1
        written = [*text.split("\n"), ""][line - 1]
        column = len(written.encode()[:offset].decode(errors="ignore")) + 1  # onnx counts bytes
        cause = re.sub(r"^Expected character (.) not found", r"expected '\1'", match[3])
        raise syntax_error(file, "ONNX text", cause, text, line, column) from None


def _from_textproto(text: str, file: File) -> onnx.ModelProto:
    try:
        return text_format.Parse(text, onnx.ModelProto())
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise text_error(file, "ONNX textproto", text, error) from None


def _from_json(text: str, file: File) -> onnx.ModelProto:
    try:
        return json_format.Parse(text, onnx.ModelProto())
    except (json_format.ParseError, RecursionError) as error:
        raise text_error(file, "ONNX in JSON", text, error) from None
