"""Finds the files of an export that Optimum has split into an encoder and one or two decoders."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

_PART = re.compile(r"(?P<before>.*?)(?:en|de)coder(?:_with_past)?(?P<model>_model)?(?:_merged)?(?P<after>.*)")
_DECODERS = ("decoder{model}_merged", "decoder_with_past{model}", "decoder{model}")  # the best first
_IN_A_FOLDER = (
    "encoder_model.onnx",
    "openvino_encoder_model.xml",
    "encoder.onnx",
    "model.onnx",
    "openvino_model.xml",
)


def _sibling(path: Path | None, part: str) -> Path | None:
    """The file for another part, whose name has the same prefix and suffix, such as `_quantized.onnx`."""
    if path is None or not (found := _PART.fullmatch(path.name)):
        return None
    sibling = path.with_name(found["before"] + part.format(model=found["model"] or "") + found["after"])
    return sibling if os.path.isfile(sibling) else None


def encoder_beside(decoder: Path | None) -> Path | None:
    found = _sibling(decoder, "encoder{model}")
    return None if found == decoder else found


def first_decoder_beside(decoder: Path | None) -> Path | None:
    """The model that makes the first call for a `decoder_with_past`."""
    return _sibling(decoder, "decoder{model}") if decoder and "decoder_with_past" in decoder.name else None


def decoder_beside(encoder: Path | None) -> Path | None:
    """The best decoder for a file that is named as an encoder."""
    if encoder is None or "decoder" in encoder.name:
        return None
    return next(filter(None, (_sibling(encoder, part) for part in _DECODERS)), None)


def decoder_in(source: Any) -> Any:
    """For the path of an export's folder, that of its best decoder. Any other source is returned as it is."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(folder := Path(os.path.expanduser(source))):
        return source
    for path in (place / name for place in (folder, folder / "onnx") for name in _IN_A_FOLDER):
        if found := decoder_beside(path) or (os.path.isfile(path) and path):
            return found
    return source
