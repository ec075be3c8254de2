"""NumPy's .npy and .npz."""

from __future__ import annotations

import math
import tokenize
from typing import IO

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array
from explorer.io.archives import Archive
from explorer.io.files import File
from explorer.settings import in_bytes, limits, over_limit

NPY = b"\x93NUMPY"

_ADVICE = "Write it with numpy.save or numpy.savez, from arrays of numbers or of dtype str."


def pickle_refused(file: File) -> InputError:
    return InputError(f"{file} holds a pickle, which could run any code, and that is refused. {_ADVICE}")


def read_npy(file: File) -> Array:
    with file.open() as stream:
        try:
            _check_header(stream, file)
            stream.seek(0)
            return np.lib.format.read_array(stream, allow_pickle=False)
        except (ValueError, TypeError, SyntaxError, OverflowError, tokenize.TokenError) as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise InputError(f"{file} is not an .npy file, or is a truncated file ({cause}). {_ADVICE}") from None


def _check_header(stream: IO[bytes], file: File) -> None:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise pickle_refused(file)
    if (size := math.prod(filter(None, shape)) * max(dtype.itemsize, 1)) > limits.tensor_bytes:
        raise InputError(f"The array in {file} takes {in_bytes(size)}, {over_limit('tensor_bytes')}.")


def read_npz(file: File) -> dict[str, Array]:
    members = Archive(file).stored
    if any(member.name == "data.pkl" for member in members):
        raise pickle_refused(file)
    return {
        member.stored_name.removesuffix(".npy"): read_npy(member)
        for member in members
        if "__MACOSX" not in member.location.parts and member.name != ".DS_Store"
    }
