"""Reads WAV, FLAC, Ogg, MP3 and AIFF files, and converts sounds to input tensors. Each choice is reported in a note."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, ValueType, describe
from explorer.graph.dtypes import FLOAT32, is_float
from explorer.graph.memory_limit import TensorTooLargeError, check_allocation
from explorer.io.files import AGAIN, File
from explorer.notes import note

_MP3 = rb"ID3[\2-\4]\0|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"  # a tag, or the header of a layer III frame
_UNKNOWN_LENGTH = 0x7FFF0000  # a program that writes to a pipe cannot know the length, and declares this or more
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_MP3_LENGTH = re.compile(rb"\0(?:Xing|Info)\0")  # without this header, the length of an MP3 is only an estimate
_UNFINISHED_OGG = re.compile(r"^Ogg ?: (?:Last page lacks|Junk after)", re.MULTILINE)


@dataclass(frozen=True)
class Sound:
    samples: Array
    """[time, channels], in float64 with full scale at 1."""
    rate: int
    source: str


def is_sound(head: bytes) -> bool:
    return re.match(rb"RIFF....WAVE|fLaC|OggS|FORM....AIF[FC]|" + _MP3, head, re.DOTALL) is not None


def read_sound(file: File) -> Sound:
    import soundfile  # it loads libsndfile, which few runs need

    try:
        with soundfile.SoundFile(io.BytesIO(file.read())) as sound:
            # libsndfile reads what is left of a truncated file, and mentions that only in its log.
            if (short := _SHORT_DATA.search(sound.extra_info)) and int(short[2]) < int(short[1]) < _UNKNOWN_LENGTH:
                raise InputError(f"{file} is a truncated file: it has {short[2]} of {short[1]} bytes of sound. {AGAIN}")
            if _UNFINISHED_OGG.search(sound.extra_info):
                raise InputError(f"{file} is a damaged or truncated file. {AGAIN}")
            check_allocation((sound.frames, sound.channels), 8)
            samples = sound.read(sound.frames, always_2d=True)
            if len(samples) < sound.frames and _MP3_LENGTH.search(file.head):
                raise InputError(
                    f"{file} is a truncated file: it has {len(samples)} of {sound.frames} samples. {AGAIN}"
                )
            return Sound(samples, sound.samplerate, str(file))
    except TensorTooLargeError as error:
        raise InputError(f"{file} cannot be decoded: {error}.") from None
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{file} is a damaged or truncated file, or has an unknown codec: {error.error_string} Save it as PCM."
        ) from None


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
