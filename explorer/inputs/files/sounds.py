"""Sound files: WAV, FLAC, Ogg and AIFF."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass

from explorer.errors import InputError
from explorer.graph import Array
from explorer.graph.memory_limit import TensorTooLargeError, check_allocation
from explorer.io.files import AGAIN, File

_UNKNOWN_LENGTH = 0x7FFF0000  # a program that writes to a pipe cannot know the length, and declares this or more
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNFINISHED_OGG = re.compile(r"^Ogg ?: (?:Last page lacks|Junk after)", re.MULTILINE)


@dataclass(frozen=True)
class Sound:
    samples: Array
    """[time, channels], in float64 with full scale at 1."""
    rate: int
    source: str


def is_sound(head: bytes) -> bool:
    return re.match(rb"RIFF....WAVE|fLaC|OggS|FORM....AIF[FC]", head, re.DOTALL) is not None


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
            return Sound(sound.read(sound.frames, always_2d=True), sound.samplerate, str(file))
    except TensorTooLargeError as error:
        raise InputError(f"{file} cannot be decoded: {error}.") from None
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{file} is a damaged or truncated file, or has an unknown codec: {error.error_string} Save it as PCM."
        ) from None
