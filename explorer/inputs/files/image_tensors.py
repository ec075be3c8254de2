"""Converts an image to an input tensor. Each choice that is made on the way is reported in a note."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Shape, Value, ValueType, describe
from explorer.graph.dtypes import FLOAT32, is_float, is_integer
from explorer.inputs.files.images import Image
from explorer.inputs.preprocessing import FILTERS, Extent, Preprocessing
from explorer.notes import note
from explorer.settings import limits, over_limit

_COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}
_LAYOUTS = {4: ("NCHW", "NHWC"), 3: ("CHW", "HWC", "NHW"), 2: ("HW",)}
_LUMA = (0.299, 0.587, 0.114)


def _layout(expected: ValueType, *, channels_last: bool) -> str | None:
    """The layout in which an input holds an image, or None. `channels_last` decides if the shape allows several."""
    dtype = expected.dtype or FLOAT32
    if expected.shape == () or not (
        is_float(dtype) or (is_integer(dtype) and np.can_cast(np.uint8, dtype)) or dtype == np.int8
    ):
        return None
    layouts = _LAYOUTS.get(len(_shape(expected)), ())
    scores = {}
    for layout in sorted(layouts, key=lambda layout: layout.endswith("C") != channels_last):
        fixed = _fixed_sizes(layout, expected)
        # [1, 784] or [batch, 784] is a row of features, not an image of that height and width.
        is_row = 1 in (fixed.get("H"), fixed.get("W")) or (layout == "HW" and len(fixed) == 1)
        if fixed.get("N", 1) == 1 and fixed.get("C", 3) in _COLOURS and all(fixed.values()) and not is_row:
            scores[layout] = fixed.get("C") == 3, "C" in fixed
    return max(scores, key=scores.__getitem__, default=None)


def _shape(expected: ValueType) -> Shape:
    return expected.shape or (None,) * 4


def _fixed_sizes(layout: str, expected: ValueType) -> dict[str, int]:
    return {axis: size for axis, size in zip(layout, _shape(expected), strict=True) if isinstance(size, int)}


def from_image(what: str, image: Image, target: Value, steps: Preprocessing, *, channels_last: bool) -> Array:
    """The pages of a TIFF become a batch, if they have one size and the input's batch is free."""
    expected, quantisation = target.declared, target.quantisation
    if (layout := _layout(expected, channels_last=channels_last)) is None:
        raise InputError(f"{what} is {expected}, which cannot hold {image.source}. Make the array yourself.")
    fixed, dtype = _fixed_sizes(layout, expected), expected.dtype or FLOAT32
    channels = fixed.get("C", 3) if "C" in layout else 1
    is_batch = "N" in layout and "N" not in fixed and len({page.shape[:2] for page in image.pages}) == 1
    pages = image.pages if is_batch else image.pages[:1]
    is_bgr = steps.is_bgr and channels == 3
    done = [f"layout {layout}", "BGR" if is_bgr else _COLOURS[channels]]
    levels = [_fitted(what, _in_colours(page, channels, done), steps, fixed, len(pages), done) for page in pages]
    batch = np.stack([each / (np.iinfo(page.dtype).max // 255) for each, page in zip(levels, pages, strict=True)])
    if is_float(dtype):
        batch = _normalised(what, batch, steps)
        done += _scaling(steps)
    elif quantisation and quantisation.is_per_tensor and steps.is_stated:
        batch = quantisation.encode(_normalised(what, batch, steps))
        done += [*_scaling(steps), "then quantised"]
    else:
        lowest = -128 if dtype == np.int8 else 0
        batch = batch.round() + lowest
        done.append(f"from {lowest} to {lowest + 255}")
        done += ["with no mean or deviation, since it takes integers"] * steps.is_normalised
    array = np.ascontiguousarray(np.einsum(f"NHWC->{layout}", batch[..., ::-1] if is_bgr else batch), dtype)
    sentences = [f"{what} is {image.source} as {describe(array)}: {', '.join(dict.fromkeys(done))}."]
    if len(pages) < image.frames:
        sentences.append(f"Only the first of its {image.frames} pages or frames is used.")
    if steps.unknown_processor:
        sentences.append(f"Any other steps of {steps.unknown_processor} are not applied.")
    if not steps.is_stated:
        sentences.append("If the model expects otherwise, give a mean and deviation, or an array.")
    note(" ".join(sentences))
    return array


def _in_colours(pixels: Array, channels: int, done: list[str]) -> Array:
    """The pixels with that many channels. Without an alpha channel, transparent parts are put on a background."""
    white, has_alpha = np.iinfo(pixels.dtype).max, pixels.shape[-1] in (2, 4)
    colours, alpha = (pixels[..., :-1], pixels[..., -1:]) if has_alpha else (pixels, None)
    if alpha is not None and channels != 4 and alpha.min() < white:
        is_white = alpha.any() and colours[alpha[..., 0] > 0].min() == white  # on white, it would vanish
        opacity = alpha / np.float32(white)
        colours = (colours * opacity + (0 if is_white else white) * (1 - opacity)).round().astype(pixels.dtype)
        done.append(f"transparent parts on {'black' if is_white else 'white'}")
    if channels == 1:
        return colours if colours.shape[-1] == 1 else (colours @ _LUMA).round().astype(pixels.dtype)[..., None]
    colours = np.broadcast_to(colours, (*pixels.shape[:2], 3))
    if channels == 3:
        return colours
    return np.dstack([colours, np.full_like(pixels[..., :1], white) if alpha is None else alpha])


def _fitted(
    what: str, pixels: Array, steps: Preprocessing, fixed: dict[str, int], pages: int, done: list[str]
) -> Array:
    """Resizes and crops as the steps say, and then resizes to any height or width that the model fixes."""
    resized = steps.resized(*pixels.shape[:2])
    cropped = steps.crop or resized
    final = fixed.get("H", cropped[0]), fixed.get("W", cropped[1])
    if max(map(math.prod, (resized, cropped, final))) * pages * pixels.shape[-1] * 8 > limits.tensor_bytes:
        raise InputError(f"{what}: the resized image is {over_limit('tensor_bytes')}.")
    pixels = _resized(pixels, resized, steps.resample, done)
    if cropped != resized:
        pixels = _centre(pixels, cropped)
        done.append(f"cropped to {cropped[1]} × {cropped[0]}")
    return _resized(pixels, final, steps.resample, done)


def _resized(pixels: Array, extent: Extent, resample: int, done: list[str]) -> Array:
    """Pixels of 8 bits are rounded to 8 bits again, as in transformers."""
    from PIL.Image import fromarray  # slow to import

    (height, width), size = pixels.shape[:2], extent[::-1]
    if (height, width) == extent:
        return pixels
    done.append(f"resized from {width} × {height} to {size[0]} × {size[1]} ({FILTERS[resample]})")
    if pixels.dtype == np.uint8:
        picture = fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        return np.atleast_3d(np.asarray(picture.resize(size, resample)))
    planes = np.moveaxis(pixels, -1, 0).astype(np.float32)
    bands = [np.asarray(fromarray(plane).resize(size, resample)) for plane in planes]
    return np.stack(bands, axis=-1).clip(0, 2**16 - 1).astype(np.float64)


def _centre(pixels: Array, extent: Extent) -> Array:
    """The middle of an image. One that is too small is padded with black."""
    lacking = [max(new - old, 0) for new, old in zip(extent, pixels.shape, strict=False)]
    padded = np.pad(pixels, [*((size - size // 2, size // 2) for size in lacking), (0, 0)])
    top, left = ((old - new) // 2 for new, old in zip(extent, padded.shape, strict=False))
    return padded[top : top + extent[0], left : left + extent[1]]


def _normalised(what: str, batch: Array, steps: Preprocessing) -> Array:
    channels = batch.shape[-1]
    mean, std = (values[:1] if len(set(values)) == 1 else values for values in (steps.mean, steps.std))
    if not {len(mean), len(std)} <= {1, channels}:
        raise InputError(
            f"{what} takes {_COLOURS[channels]} images, but the mean is {_written(mean)} and the deviation "
            f"{_written(std)}. Give one number for all channels, or one for each."
        )
    return (batch * steps.scale - mean) / std


def _scaling(steps: Preprocessing) -> Iterator[str]:
    yield "from 0 to 255" if steps.scale == 1 else f"scaled to [0, {255 * steps.scale:g}]"
    if not steps.is_normalised:
        yield "with no mean or deviation applied"
    else:
        yield f"with the mean {_written(steps.mean)} and the deviation {_written(steps.std)}"


def _written(values: Sequence[float]) -> str:
    return f"{values[0]:g}" if len(values) == 1 else f"[{', '.join(f'{each:g}' for each in values)}]"
