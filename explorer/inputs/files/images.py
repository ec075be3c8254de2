"""Image files, read with Pillow."""

from __future__ import annotations

import io
import re
import sys
import warnings
from dataclasses import dataclass
from typing import Any

from explorer.errors import InputError
from explorer.io.files import AGAIN, File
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
