"""Reads images, and converts them to input tensors. Models do not specify preprocessing, so each choice is noted."""

from __future__ import annotations

import io
import re
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Shape, ValueType, describe
from explorer.graph.dtypes import FLOAT32, is_float, is_integer
from explorer.io.files import AGAIN, File
from explorer.notes import note
from explorer.settings import limits, over_limit

_FORMATS = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II\*\0|MM\0\*",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[1-6]\s",
}
_BYTES_PER_PIXEL = 16  # four channels of float32
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}
_LAYOUTS = {4: ("NCHW", "NHWC"), 3: ("CHW", "HWC", "NHW"), 2: ("HW",)}


@dataclass(frozen=True)
class Image:
    pixels: Any
    """Pillow's image, upright."""
    source: str


def as_image(data: Any) -> Image | None:
    """Wraps a Pillow image; None for any other object."""
    pillow = sys.modules.get("PIL.Image")
    return Image(data, "the image") if pillow and isinstance(data, pillow.Image) else None


def read_image(file: File) -> Image | None:
    formats = [name for name, magic in _FORMATS.items() if re.match(magic, file.head, re.DOTALL)]
    if not formats:
        return None
    import PIL.Image  # slow to import
    import PIL.ImageOps

    data = io.BytesIO(file.read())
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(data, formats=formats) as image:
            if image.width * image.height * _BYTES_PER_PIXEL <= limits.tensor_bytes:
                return Image(PIL.ImageOps.exif_transpose(image), str(file))
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{file} is too large an image. {error} Scale it down.") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise InputError(f"{file} is a damaged or truncated image ({error}). {AGAIN}") from None
    raise InputError(f"With {image.width} × {image.height} pixels, {file} is {over_limit('tensor_bytes')}.")


def from_image(what: str, image: Image, expected: ValueType, *, channels_last: bool) -> Array:
    """Converts an image. `channels_last` chooses the layout if the input's shape allows several."""
    shape, dtype = expected.shape or (None,) * 4, expected.dtype or FLOAT32
    layout = _layout(shape, channels_last) if expected.shape != () else None
    if layout is None or not (is_float(dtype) or (is_integer(dtype) and np.can_cast(np.uint8, dtype))):
        raise InputError(f"{what} is {expected}, which cannot hold {image.source}. Make the array yourself.")
    fixed = {axis: size for axis, size in zip(layout, shape, strict=True) if isinstance(size, int)}
    channels = fixed.get("C", 3) if "C" in layout else 1
    size = fixed.get("W", image.pixels.width), fixed.get("H", image.pixels.height)
    if size[0] * size[1] * channels * 8 > limits.tensor_bytes:
        raise InputError(f"{what} is {expected}, which is {over_limit('tensor_bytes')}.")
    pixels = _pixels(what, image, channels, size)
    scaled = pixels / 255 if is_float(dtype) else pixels.round()
    ordered = np.einsum(f"NHWC->{layout}", scaled[None])
    array = np.ascontiguousarray(ordered, dtype)
    resized = " resized from {} × {} to {} × {} (bilinear),".format(*image.pixels.size, *size)
    note(
        f"{what} is {image.source} as {describe(array)}: layout {layout}, {_COLOURS[channels]},"
        f"{resized if size != image.pixels.size else ''} "
        f"{'scaled to [0, 1]' if is_float(dtype) else 'from 0 to 255'}, with no mean or deviation applied. "
        "If the model expects otherwise, give an array."
    )
    return array


def _layout(shape: Shape, channels_last: bool) -> str | None:
    """The best layout that fits: preferably one in which the model fixes the number of channels, at three."""
    layouts = sorted(_LAYOUTS.get(len(shape), ()), key=lambda layout: layout.endswith("C") != channels_last)
    scores = {}
    for layout in layouts:
        fixed = {axis: size for axis, size in zip(layout, shape, strict=True) if isinstance(size, int)}
        # [1, 784] or [batch, 784] is a row of features, not an image of that height and width.
        is_row = 1 in (fixed.get("H"), fixed.get("W")) or (layout == "HW" and len(fixed) == 1)
        if fixed.get("N", 1) == 1 and fixed.get("C", 3) in _MODES and all(fixed.values()) and not is_row:
            scores[layout] = fixed.get("C") == 3, "C" in fixed
    return max(scores, key=scores.__getitem__, default=None)


def _pixels(what: str, image: Image, channels: int, size: tuple[int, int]) -> Array:
    """[height, width, channels], from 0 to 255."""
    from PIL.Image import Resampling  # slow to import

    picture = image.pixels
    if picture.mode == "F" or (picture.mode == "I" and not 0 <= min(span := picture.getextrema()) <= max(span) < 2**16):
        raise InputError(f"{what}: {image.source} has 32-bit pixels, whose scale is unknown. Make the array yourself.")
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        grey = np.asarray(picture.convert("F").resize(size, Resampling.BILINEAR), np.float64) / 257
        return np.stack([grey, grey, grey, np.full_like(grey, 255)][:channels], -1)
    try:
        plain = picture.convert("RGBA") if picture.mode == "P" else picture
        converted = plain.convert(_MODES[channels]).resize(size, Resampling.BILINEAR)
    except (ValueError, OSError) as error:
        raise InputError(f"{what}: {image.source} cannot be converted ({error}). Save it as an RGB image.") from None
    return np.atleast_3d(np.asarray(converted, np.float64))
