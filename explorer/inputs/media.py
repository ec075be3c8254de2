"""Converts images and sounds to input tensors. Models do not specify preprocessing, so each choice is reported."""

from __future__ import annotations

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Shape, ValueType, describe
from explorer.graph.dtypes import FLOAT32, is_float, is_integer
from explorer.inputs.files.images import Image
from explorer.inputs.files.sounds import Sound
from explorer.notes import note
from explorer.settings import limits, over_limit

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}
_LAYOUTS = {4: ("NCHW", "NHWC"), 3: ("CHW", "HWC", "NHW"), 2: ("HW",)}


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


def from_sound(what: str, sound: Sound, expected: ValueType) -> Array:
    shape, dtype = (1, None) if expected.shape is None else expected.shape, expected.dtype or FLOAT32
    length, channels = sound.samples.shape
    # Time is the last axis that is not fixed at a number of channels.
    time = max((axis for axis, size in enumerate(shape) if size not in (1, 2)), default=None)
    wide = [axis for axis, size in enumerate(shape) if axis != time and isinstance(size, int) and size != 1]
    if time is None or [shape[axis] for axis in wide] not in ([], [2]) or not (is_float(dtype) or dtype == np.int16):
        raise InputError(
            f"{what} is {expected}, which cannot hold the samples of {sound.source}. "
            "If the model takes features such as a spectrogram, compute those yourself."
        )
    if wide and channels != 2:
        raise InputError(f"{what} is {expected}, but {sound.source} does not have two channels. Give a stereo file.")
    with np.errstate(all="ignore"):
        samples = sound.samples if wide else sound.samples.mean(axis=1, keepdims=True)
        scaled = samples if is_float(dtype) else (samples * 2**15).round().clip(-(2**15), 2**15 - 1)
        sizes = [length if axis == time else 2 if axis in wide else 1 for axis in range(len(shape))]
        array = np.ascontiguousarray(scaled.T if wide and wide[0] < time else scaled, dtype).reshape(sizes)
    mixing = "stereo" if wide else "mono" if channels == 1 else f"{channels} channels averaged to mono"
    note(
        f"{what} is {sound.source} as {describe(array)}: layout with time on axis {time}, {mixing}, "
        f"{'scaled to [-1, 1]' if is_float(dtype) else 'from -32768 to 32767'}, at its own {sound.rate} Hz. "
        "If the model expects otherwise, give an array."
    )
    return array
