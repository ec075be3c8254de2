"""Decodes an image, from a file or from a Pillow object, to upright pixels at their full depth."""

from __future__ import annotations

import contextlib
import io
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.io.deep_colour import deep_colour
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
_DEEP_FORMATS = ("PNG", "TIFF")  # those that can have 16 bits
_BYTES_PER_PIXEL = 16  # four channels of float32
_BITS_PER_SAMPLE, _PLANAR_CONFIGURATION = 258, 284  # TIFF tags


@dataclass(frozen=True)
class Image:
    pages: tuple[Array, ...]
    """Each is `[height, width, channels]` of uint8 or uint16, as grey or RGB, and then alpha if it has any."""
    source: str
    frames: int = 1
    """How many pages or frames there are. Of an animation, only the first is in `pages`."""
    content: bytes = b""
    """The file that the image was read from. Empty for a Pillow object."""

    def encoded(self) -> bytes:
        """The image's own file, or else its pixels as a PNG file of 8 bits."""
        if self.content:
            return self.content
        import PIL.Image

        page, file = self.pages[0], io.BytesIO()
        pixels = (page >> 8 * (page.itemsize - 1)).astype(np.uint8)
        PIL.Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, "PNG")
        return file.getvalue()


def as_image(data: Any) -> Image | None:
    """Decodes a Pillow image; None for any other object."""
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not isinstance(data, pillow.Image):
        return None
    with _decoding("The image"):
        return _decoded(data, _content_of(data), "the image")


def read_image(file: File) -> Image | None:
    formats = [name for name, magic in _FORMATS.items() if re.match(magic, file.head, re.DOTALL)]
    if not formats:
        return None
    import PIL.Image  # slow to import

    content = file.read()
    with _decoding(str(file)), PIL.Image.open(io.BytesIO(content), formats=formats) as picture:
        return replace(_decoded(picture, content, str(file)), content=content)


@contextlib.contextmanager
def _decoding(subject: str) -> Iterator[None]:
    from PIL.Image import DecompressionBombError

    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except DecompressionBombError as error:
        raise InputError(f"{subject} is too large an image. {error} Scale it down.") from None
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"{subject} is a damaged or truncated image ({error}). {AGAIN}") from None


def _content_of(picture: Any) -> bytes:
    """The PNG or TIFF file that Pillow opened, which may hold more than the object shows. Empty if it is gone."""
    if picture.format in _DEEP_FORMATS:
        with contextlib.suppress(OSError, ValueError):
            if isinstance(picture.fp, io.BytesIO):
                return picture.fp.getvalue()
            return Path(picture.filename).read_bytes()
    return b""


def _decoded(picture: Any, content: bytes, source: str) -> Image:
    """An object that was moved to a later page stands for that page. The other frames of a photo are previews."""
    import PIL.Image

    frames = 1 if picture.tell() or picture.format == "MPO" else getattr(picture, "n_frames", 1)
    has_pages = frames > 1 and picture.format == "TIFF" and bool(content)
    pages = [_page(picture, content, source, frames if has_pages else 1)]
    if has_pages:
        with PIL.Image.open(io.BytesIO(content), formats=["TIFF"]) as copy:  # the user's object stays on its page
            for number in range(1, frames):
                copy.seek(number)
                pages.append(_page(copy, content, source, frames))
    return Image(tuple(pages), source, frames)


def _page(picture: Any, content: bytes, source: str, pages: int) -> Array:
    from PIL.ImageOps import exif_transpose

    if picture.width * picture.height * pages * _BYTES_PER_PIXEL > limits.tensor_bytes:
        raise InputError(f"With {picture.width} × {picture.height} pixels, {source} is {over_limit('tensor_bytes')}.")
    tags = getattr(picture, "tag_v2", {})
    if tags.get(_PLANAR_CONFIGURATION) == 2 and 16 in tags.get(_BITS_PER_SAMPLE, ()) and len(picture.getbands()) > 1:
        raise InputError(
            f"The 16-bit colours of {source} are in separate planes, which is not supported. Save it as PNG."
        )
    upright = exif_transpose(picture)
    if upright.mode == "F" or upright.mode.startswith("I"):
        return _deep_grey(upright, source)
    colour = "L" if upright.mode in ("1", "L", "LA") else "RGB"
    pixels = np.atleast_3d(np.asarray(upright.convert(colour + "A" * upright.has_transparency_data)))
    deep = deep_colour(content, picture.tell(), upright=True) if content and picture.format in _DEEP_FORMATS else None
    # The user may have drawn on the object, and then its own 8 bits are what counts.
    compared = slice(3 if "transparency" in picture.info else 4)  # Pillow tells a transparent colour by 8 bits
    return deep if deep is not None and np.array_equal(deep[..., compared] >> 8, pixels[..., compared]) else pixels


def _deep_grey(picture: Any, source: str) -> Array:
    grey = np.asarray(picture)
    if picture.mode == "F" or not 0 <= grey.min() <= grey.max() < 2**16:
        raise InputError(f"The pixels of {source} have 32 bits, and their scale is unknown. Make the array yourself.")
    alpha = [(grey != picture.info["transparency"]) * (2**16 - 1)] if "transparency" in picture.info else []
    return np.stack([grey, *alpha], axis=-1).astype(np.uint16)
