"""Decodes PNG and TIFF images that have 16 bits in several channels, of which Pillow keeps only the high byte."""

from __future__ import annotations

import io
import sys
from typing import Any

import numpy as np

from explorer.graph import Array

_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_GREY_AND_ALPHA = "LA;16B"


def deep_colour(content: bytes, page: int = 0, *, upright: bool = False) -> Array | None:
    """The pixels as RGB or RGBA of uint16. None if the image has fewer bits, or is in another colour space.

    The image is decoded twice. With the opposite byte order, the byte that Pillow keeps is the low one.
    """
    from PIL import Image, ImageOps  # slow to import

    def decoded(raw_mode: str) -> Array:
        with Image.open(io.BytesIO(content), formats=["PNG", "TIFF"]) as copy:
            copy.seek(page)
            copy.tile = [_with_raw_mode(tile, raw_mode) for tile in copy.tile]
            return np.asarray(ImageOps.exif_transpose(copy) if upright else copy, np.uint16)

    with Image.open(io.BytesIO(content), formats=["PNG", "TIFF"]) as picture:
        picture.seek(page)
        arguments, transparent = picture.tile[0].args, picture.info.get("transparency")
    raw_mode = str(arguments[0] if isinstance(arguments, tuple) else arguments)
    if raw_mode == _GREY_AND_ALPHA:  # its four bytes fit into the channels of RGBA
        halves = decoded("RGBA")
        return (halves[..., ::2] << 8 | halves[..., 1::2])[..., [0, 0, 0, 1]]
    if raw_mode[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return None
    pixels = decoded(raw_mode) << 8 | decoded(raw_mode[:-1] + _OTHER_ORDER[raw_mode[-1]])
    if transparent is None:
        return pixels
    return np.dstack([pixels, (pixels != transparent).any(axis=-1) * np.uint16(2**16 - 1)])


def _with_raw_mode(tile: Any, raw_mode: str) -> Any:
    return tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
