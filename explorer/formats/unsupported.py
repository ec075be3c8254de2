"""Files that are often mistaken for models that can be opened here."""

from __future__ import annotations

import functools
import re

from explorer.io.downloads import UnsupportedFile, failed_download

_FROM_TORCH = "Build the model in PyTorch, and give it to explorer.load(module, example=...) or torch.onnx.export."
PYTORCH = UnsupportedFile("a PyTorch checkpoint, which is a pickle and is never opened", _FROM_TORCH)
PT2 = UnsupportedFile(
    "a .pt2 archive, whose graph only PyTorch can read",
    "If torch.export.save wrote it and you trust it, use explorer.load(torch.export.load(path)). "
    "torch.export.load can run code from the file.",
)
PICKLE = UnsupportedFile(
    "a pickle, such as a PyTorch checkpoint or a scikit-learn model, and is never opened",
    "Export the model to ONNX from the library that made it.",
)
SAFETENSORS = UnsupportedFile("a safetensors file, which holds weights but no graph", _FROM_TORCH)
_FROM_KERAS = "Load it in Keras, and give the model to explorer.load, or write a SavedModel with model.export(folder)."
KERAS = UnsupportedFile("a Keras .keras file", _FROM_KERAS)
_FROM_ORIGINAL = "Load the model that it was converted from."

_MAGIC = {
    rb"....ORTM": UnsupportedFile("an .ort file, which is onnxruntime's own format", _FROM_ORIGINAL),
    rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": PYTORCH,
    rb"\x80[\x02\x03][c}\](]|\x80[\x04\x05]\x95.{4}\0{4}": PICKLE,
    rb"c[\w.]+\n\w+\np0\n|\([dl]p\d\n": PICKLE,
    rb".{4}\0{4}\s*\{\s*[\"}]": SAFETENSORS,
    rb"GGUF": UnsupportedFile("a GGUF file, which holds weights but no graph", "Export the original model to ONNX."),
    rb"\x89HDF\r\n\x1a\n": UnsupportedFile("a Keras .h5 file, or other HDF5", _FROM_KERAS),
    rb"\x93NUMPY": UnsupportedFile("a NumPy array, not a model", "Give it as an input of one."),
}

ARCHIVES = {
    ("archive_format", "archive_version"): PT2,
    ("serialized_exported_program.json",): PT2,  # before PyTorch 2.8
    ("data.pkl",): PYTORCH,
    ("config.json", "metadata.json", "model.weights.h5"): KERAS,
}
"""By the names of files that the archive holds."""


@functools.lru_cache(maxsize=1)  # loading asks several times about one file
def unsupported_kind(head: bytes) -> UnsupportedFile | None:
    by_magic = (kind for magic, kind in _MAGIC.items() if re.match(magic, head, re.DOTALL))
    return next(by_magic, None) or failed_download(head)
