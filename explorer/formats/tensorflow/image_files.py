"""Decoding JPEG, PNG, GIF and BMP files to the pixels that TensorFlow gives. Orientation tags are ignored, as there."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.formats.tensorflow.strings import encode_string
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import DType
from explorer.graph.memory_limit import check_allocation
from explorer.graph.operation import CannotRun
from explorer.io.deep_colour import deep_colour
from explorer.ops.base.decoders import Decoder
from explorer.solver import Rules, Variable

if TYPE_CHECKING:
    from PIL.Image import Image

_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # of red, green and blue in libpng, as fractions of 2**15
_PNG_DEPTH, _PNG_COLOUR_TYPE = 24, 25  # offsets in the file
_SAMPLE_SIDE = 64


class DecodeImage(Decoder):
    """Decodes an image file to [height, width, channels]. The frames of an animation get a further, first axis."""

    takes_image_files = True

    kind: str | None
    """The format that the op is for, in Pillow's spelling. It takes most others too. None for any format."""
    dtype: DType
    channels: int = 0
    """0 keeps those of the file."""
    animates: bool = True
    shrink: int = 1
    """The divisor of a JPEG's height and width."""
    exact_dct: bool = False
    smooth_upsampling: bool = True

    def __post_init__(self) -> None:
        if self.channels not in (0, 1, 3, 4) or self.shrink not in (1, 2, 4, 8):
            raise OperandError("its channels must be 0, 1, 3 or 4, and its ratio 1, 2, 4 or 8")

    def run(self, contents: Array, window: Array | None = None) -> Array:
        from PIL import Image, UnidentifiedImageError  # slow to import

        data = encode_string(contents.item())
        try:
            with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF", "BMP"]) as image:
                pixels = self._pixels(image, data)
        except UnidentifiedImageError:
            raise OperandError(f"it needs the bytes of a JPEG, PNG, GIF or BMP file, not {data[:20]!r}…") from None
        except OperandError:
            raise
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise OperandError(f"its image cannot be decoded ({error})") from None
        return self._converted(pixels if window is None else _cropped(pixels, window))

    def _pixels(self, image: Image, data: bytes) -> Array:
        kind = "JPEG" if image.format == "MPO" else image.format
        if self.kind and (kind == "BMP") != (self.kind == "BMP"):
            raise OperandError(f"it decodes {self.kind} files, but was given a {kind} file")
        check_allocation((image.height, image.width, 4), self.dtype.itemsize)
        if kind == "GIF":
            return self._gif(image)
        decode = {"JPEG": self._jpeg, "PNG": self._png}.get(kind or "", self._bmp)
        return decode(image, data)[None] if self.kind == "GIF" else decode(image, data)

    def _jpeg(self, image: Image, data: bytes) -> Array:
        import simplejpeg  # Pillow cannot choose the inverse DCT, and TensorFlow's default is the fast one

        if self.channels == 4:
            raise OperandError("a JPEG file cannot give 4 channels")
        height, width = (-(-size // self.shrink) for size in (image.height, image.width))
        space = "GRAY" if (self.channels or len(image.getbands())) == 1 else "RGB"
        return simplejpeg.decode_jpeg(
            data, space, not self.exact_dct, not self.smooth_upsampling, height, width, self.shrink, strict=False
        )

    def _png(self, image: Image, data: bytes) -> Array:
        is_deep, is_grey = data[_PNG_DEPTH] == 16, not data[_PNG_COLOUR_TYPE] & 2
        has_alpha = bool(data[_PNG_COLOUR_TYPE] & 4) or (image.mode == "P" and "transparency" in image.info)
        channels = self.channels or (1 if is_grey else 3) + has_alpha
        if is_deep:
            pixels = _deep_rgba(image, data)
        else:
            pixels = np.array(image.convert("RGBA"))
            if not has_alpha and "transparency" not in image.info:
                pixels[..., 3] = 2 ** min(data[_PNG_DEPTH], 8) - 1  # TensorFlow does not scale an alpha that it adds
        if channels == 1:
            half = is_deep << 14  # libpng rounds 16 bits, and truncates 8
            return ((pixels[..., :3] @ _GREY_WEIGHTS + half) >> 15).astype(pixels.dtype)[..., None]
        return pixels[..., [0, 3]] if channels == 2 else pixels[..., :channels]

    def _bmp(self, image: Image, data: bytes) -> Array:
        if image.mode not in ("L", "RGB") or data[28] not in (8, 24):  # the bits of a pixel
            raise CannotRun("a BMP file other than 8-bit grey or 24-bit colour is not implemented")
        if image.mode == "RGB" and self.channels == 1:
            raise CannotRun("decoding a colour BMP file to grey is not implemented")
        return np.atleast_3d(np.asarray(image.convert({0: image.mode, 1: "L", 3: "RGB", 4: "RGBA"}[self.channels])))

    def _gif(self, image: Image) -> Array:
        from PIL import ImageSequence

        count = getattr(image, "n_frames", 1)
        if self.channels not in (0, 3) or (count > 1 and self.kind in ("JPEG", "PNG")):
            raise OperandError("a GIF file gives 3 channels, and only DecodeGif and DecodeImage take an animated one")
        check_allocation((count, image.height, image.width, 4), self.dtype.itemsize)
        frames = np.stack([np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)])
        pixels = frames[..., :3] * (frames[..., 3:] > 0)  # what is transparent is black
        return pixels if self.kind in ("GIF", None) and self.animates else pixels[0]

    def _converted(self, pixels: Array) -> Array:
        """Scales the pixels to the range of the result's dtype, which for floats ends at 1."""
        if self.dtype.kind == "f":
            return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
        if pixels.itemsize > self.dtype.itemsize:
            return (pixels >> 8).astype(self.dtype)
        return pixels.astype(self.dtype) * (257 if pixels.itemsize < self.dtype.itemsize else 1)

    async def infer(self, s: Rules, contents: Variable, window: Variable | None = None) -> None:
        s.equals(s.output.dtype, self.dtype)
        if self.kind is None and self.animates:
            return  # the file decides the rank
        frames = [s.data_dependent("frames")] if self.kind == "GIF" else []
        sides = [s.data_dependent(side) for side in ("height", "width")] if window is None else [None, None]
        s.shaped(s.output, [*frames, *sides, self.channels or s.data_dependent("channels", at_least=1, at_most=4)])
        if window is not None:
            s.shaped(window, [4], why="its window is a top, a left, a height and a width")
            s.shaped(s.output, [*(await window.elements)[2:], None])

    def sample(self, rng: np.random.Generator, *operands: Any) -> bytes:
        from PIL import Image

        pixels, file = rng.integers(0, 256, (_SAMPLE_SIDE, _SAMPLE_SIDE, 3), np.uint8), io.BytesIO()
        Image.fromarray(pixels[..., 0] if self.channels == 1 else pixels).save(file, self.kind or "PNG")
        return file.getvalue()


def _deep_rgba(image: Image, data: bytes) -> Array:
    """The pixels of a PNG file of 16 bits."""
    opaque = np.full((image.height, image.width), 2**16 - 1, np.uint16)
    if (pixels := deep_colour(data)) is None:
        grey = np.asarray(image, np.uint16)
        return np.dstack([grey, grey, grey, opaque * (grey != image.info.get("transparency", -1))])
    return np.dstack([pixels, opaque])[..., :4]


def _cropped(pixels: Array, window: Array) -> Array:
    if window.shape == (4,):
        top, left, height, width = window.tolist()
        part = pixels[top : top + height, left : left + width]
        if min(top, left) >= 0 and part.size and part.shape[:2] == (height, width):
            return part
    raise OperandError(f"its window {window.tolist()} does not lie within the image, which is {list(pixels.shape)}")
