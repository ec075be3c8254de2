"""Tells what a file is from its first bytes. Its name never counts."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from explorer.io.texts import glimpse


class Format(enum.Enum):
    ONNX = enum.auto()
    ONNX_TEXT = enum.auto()
    ONNX_TEXTPROTO = enum.auto()
    ONNX_JSON = enum.auto()
    TENSORFLOW = enum.auto()
    TENSORFLOW_TEXT = enum.auto()
    XML = enum.auto()  # perhaps IR with a long preamble; the reader finds out
    IR = enum.auto()


class UnsupportedFile(NamedTuple):
    """A kind of file that people take for a model, but that cannot be opened here."""

    what: str
    advice: str

    def about(self, file: object) -> str:
        return f"{file} is {self.what}. {self.advice}"


EMPTY = UnsupportedFile("an empty file", "Download or export it again.")
LFS_POINTER = UnsupportedFile(
    "a git-LFS pointer, not the file that it points to", "Run `git lfs pull`, or download the file itself."
)
HTML = UnsupportedFile(
    "an HTML page, as a download gives for a login, an error or a page about the file",
    "Download the raw file: on Hugging Face, by a link with /resolve/ in place of /blob/.",
)
_FROM_TORCH = "Build the model in PyTorch, and export it with torch.onnx.export."
PYTORCH = UnsupportedFile("a PyTorch checkpoint, which is a pickle and is never opened", _FROM_TORCH)
PICKLE = UnsupportedFile(
    "a pickle, such as a PyTorch checkpoint or a scikit-learn model, and is never opened",
    "Export the model to ONNX from the library that made it.",
)
_FROM_KERAS = "Load it in Keras, and write a SavedModel with model.export(folder)."
KERAS = UnsupportedFile("a Keras .keras file", _FROM_KERAS)
_FROM_ORIGINAL = "Load the model that it was converted from"

_MAGIC = {
    rb"....ORTM": UnsupportedFile("an .ort file, which is onnxruntime's own format", f"{_FROM_ORIGINAL}."),
    rb"....TFL3": UnsupportedFile("a .tflite file", f"{_FROM_ORIGINAL}, or convert it with `tf2onnx --tflite`."),
    rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": PYTORCH,
    rb"\x80[\x02\x03][c}\](]|\x80[\x04\x05]\x95.{4}\0{4}": PICKLE,
    rb"c[\w.]+\n\w+\np0\n|\([dl]p\d\n": PICKLE,
    rb".{4}\0{4}\s*\{\s*[\"}]": UnsupportedFile("a safetensors file, which holds weights but no graph", _FROM_TORCH),
    rb"GGUF": UnsupportedFile("a GGUF file, which holds weights but no graph", "Export the original model to ONNX."),
    rb"\x89HDF\r\n\x1a\n": UnsupportedFile("a Keras .h5 file, or other HDF5", _FROM_KERAS),
    rb"\x93NUMPY": UnsupportedFile("a NumPy array, not a model", "Give it as an input of one."),
}

_BLANK = r"(?:\s|#[^\n]*+)*+"
_ONNX_FIELDS = (
    "ir_version|opset_import|producer_name|producer_version|domain|model_version|doc_string|graph|metadata_props"
    "|functions"
)
TENSORFLOW_TEXT_KINDS = {
    **dict.fromkeys(("node", "library", "versions"), "Graph"),
    **dict.fromkeys(("meta_info_def", "graph_def"), "MetaGraph"),
    **dict.fromkeys(("saved_model_schema_version", "meta_graphs"), "SavedModel"),
}
TENSORFLOW_TEXT_START = re.compile(rf"{_BLANK}({'|'.join(TENSORFLOW_TEXT_KINDS)})\s*[:{{<]")
_XML_PREAMBLE = r"(?:\s|<\?[^>]*+>|<!--(?:[^-]|-(?!->))*+-->)*+"
_TEXT_STARTS: dict[str, Format | UnsupportedFile] = {
    r"[\s\ufeff]*+\Z": EMPTY,
    r"\s*version https://(?:git-lfs|hawser)\.github\.com/spec/": LFS_POINTER,
    rf"{_XML_PREAMBLE}(?i:<!doctype\s+html|<(?:html|head|body|meta|script)\b)": HTML,
    rf"{_XML_PREAMBLE}<net[\s>]": Format.IR,
    rf"{_BLANK}<{_BLANK}\w++\s*:(?!\w+\s+xmlns)": Format.ONNX_TEXT,
    r"\s*<[?!\w]": Format.XML,
    TENSORFLOW_TEXT_START.pattern: Format.TENSORFLOW_TEXT,
    rf"{_BLANK}(?:{_ONNX_FIELDS})\s*[:{{<]": Format.ONNX_TEXTPROTO,
    rf'{_BLANK}(?:[\w.]++|"[^"\n]*+")\s*\([^=]*+(?:=(?!>)[^=]*+)*+=>\s*\(': Format.ONNX_TEXT,
    r'\s*(?:\{|//|/\*|```).*?"(?:ir_?[vV]ersion|opset_?[iI]mport|op_?[tT]ype)"\s*:': Format.ONNX_JSON,
}

# ONNX starts with its version, which is never 1 in practice. A graph starts with a node, and that with its name.
BINARY_SAVED_MODEL = re.compile(rb"\x08\x01\x12[\x80-\xff]*[\x00-\x7f][\x0a\x12]")
_BINARY_GRAPH = re.compile(
    rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12\x22\x2a]|\x0a\x00\x12|\x12[\x80-\xff]{0,4}[\x00-\x7f]\x0a"
)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f]")
_VARINT, _SIZED = 0, 2
_ONNX_GRAPH = 7
_ONNX_WIRE_TYPES = {1: _VARINT, 5: _VARINT, **dict.fromkeys((2, 3, 4, 6, _ONNX_GRAPH, 8, 14, 20, 25, 26), _SIZED)}


def kind_of(head: bytes) -> Format | UnsupportedFile | None:
    for magic, unsupported in _MAGIC.items():
        if re.match(magic, head, re.DOTALL):
            return unsupported
    if not _NOT_TEXT.search(glimpse(head[:256])):
        text = glimpse(head).replace("\r", "\n")
        if kind := next((kind for start, kind in _TEXT_STARTS.items() if re.match(start, text, re.DOTALL)), None):
            return kind
        if not _NOT_TEXT.search(text):
            return None
    if BINARY_SAVED_MODEL.match(head) or _BINARY_GRAPH.match(head):
        return Format.TENSORFLOW
    return Format.ONNX if _starts_as_onnx(head) else None


def _starts_as_onnx(head: bytes) -> bool:
    for field in fields(head):
        if _ONNX_WIRE_TYPES.get(field.number) != field.wire_type:
            return False
        if field.number == _ONNX_GRAPH or (field.end > len(head) and head.startswith(b"\x08")):
            return True
    return False


class Field(NamedTuple):
    number: int
    wire_type: int
    end: int


def fields(message: bytes | memoryview) -> Iterator[Field]:
    """The outermost fields of a protobuf message, up to the first of a type that no model has there."""
    at, wire_type = 0, _VARINT
    while at < len(message) and wire_type in (_VARINT, _SIZED):
        try:
            tag, at = varint(message, at)
            number, at = varint(message, at)
        except ValueError:
            return
        wire_type = tag & 7
        at += number if wire_type == _SIZED else 0
        yield Field(tag >> 3, wire_type, at)


def damage(message: bytes | memoryview) -> str:
    """What is wrong with a message that starts as a model does, but cannot be parsed."""
    end = max((field.end for field in fields(message)), default=0)
    if len(message) < end < 2**31:
        return f"a truncated file: it has {len(message):,} bytes of at least {end:,}"
    return "a damaged or truncated file"


def varint(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """The number that starts at that place, and where it ends."""
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise ValueError("a number does not end")
