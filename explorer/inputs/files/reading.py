"""Reads a file or a folder of tensors, recognised by content. No model is needed."""

from __future__ import annotations

import math
import os
import re
import tokenize
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import numpy as np

from explorer.errors import InputError, ModelError
from explorer.formats import registry, unsupported
from explorer.graph import Array, ValueType
from explorer.graph.types import UNKNOWN
from explorer.inputs.files import images, records, sounds, tables
from explorer.inputs.files.protos import is_text_proto, read_proto
from explorer.inputs.files.safetensors import read_safetensors
from explorer.inputs.files.table_tensors import from_table
from explorer.io.archives import Archive
from explorer.io.files import DiskFile, File
from explorer.settings import in_bytes, limits, over_limit

Side: TypeAlias = Literal["input", "output"]

_FORMS = ".npy, .npz, safetensors, JSON, CSV, a TensorProto, an image or a sound"
_MOST_LISTED = 8
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".ods")
_NPY = b"\x93NUMPY"

_SAVING_ADVICE = "Write it with numpy.save or numpy.savez, from arrays of numbers or of dtype str."


class Named(dict[str, Any]):
    """Several values, by name."""


def read_tensors(path: str | os.PathLike[str], names: Sequence[str] = ()) -> dict[str, Any]:
    """The arrays in an .npz, a JSON file, a `test_data_set_N` folder, a folder of .npy files, or one such file.

    Of a stored run, it reads the outputs. An unnamed array is named by its place in `names`, or else after the file.
    """
    data = read_data(path, dict.fromkeys(names, UNKNOWN), "output")
    if isinstance(data, tables.Table):
        data = from_table("The saved tensor", data, UNKNOWN)
    named = data if isinstance(data, dict) else {names[0] if len(names) == 1 else Path(path).stem: data}
    for name, value in named.items():
        if isinstance(value, images.Image | sounds.Sound):
            raise InputError(f"'{name}' in '{path}' is an image or a sound, not a tensor. Save it with numpy.save.")
    return {name: records.as_array(value, f"'{name}' in '{path}'") for name, value in named.items()}


def read_data(path: str | os.PathLike[str], expected: Mapping[str, ValueType], side: Side = "input") -> Any:
    """A `Named`, an array, a table, an image, a sound, or JSON's data. `expected` is in the model's order."""
    place = Path(os.path.expanduser(os.fsdecode(path)))
    try:
        if os.path.isdir(place):
            return _read_folder(place, expected, side)
        file = DiskFile(place)
        if not file.exists():
            raise InputError(file.absence())
        return _read_file(file, expected, side)
    except ModelError as error:
        raise InputError(str(error)) from None


def read_run_inputs(path: str | os.PathLike[str], expected: Mapping[str, ValueType]) -> dict[str, Any]:
    """The inputs that a run file or a `test_data_set_N` folder holds beside its outputs. Empty if there are none."""
    place = Path(os.path.expanduser(os.fsdecode(path)))
    if os.path.isdir(place):
        files = (file for folder in (place, *place.glob("test_data_set_*")) for file in folder.glob("*"))
        has_inputs = any(_numbered("input").fullmatch(file.name) for file in files)
        return dict(read_data(place, expected)) if has_inputs else {}
    try:
        if not (file := DiskFile(place)).exists():
            return {}
        if file.head.startswith(b"PK") and zipfile.is_zipfile(place):
            with zipfile.ZipFile(place) as archive:
                has_inputs = any(name.startswith("in/") and name.endswith(".npy") for name in archive.namelist())
            return run_inputs(_read_npz(file)) if has_inputs else {}
        if unsupported.unsupported_kind(file.head) is unsupported.SAFETENSORS:
            return run_inputs(read_safetensors(file))
        if file.plain_name.suffix.lower() in tables.SUFFIXES:
            return {}
        is_json = records.is_json(file.head) and not is_text_proto(file.head)
        return run_inputs(records.read_json(file, "run", ())) if is_json else {}
    except (ModelError, zipfile.BadZipFile) as error:
        raise InputError(str(error)) from None


def run_inputs(record: Any) -> dict[str, Any]:
    """The inputs in the record of a run: its keys like `in/x`, or what it holds under `inputs`."""
    if not isinstance(record, Mapping):
        return {}
    if {"inputs", "outputs"} <= record.keys() and isinstance(record["inputs"], Mapping):
        return dict(record["inputs"])
    return {key.removeprefix("in/"): record[key] for key in record if isinstance(key, str) and key.startswith("in/")}


def run_outputs(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """The outputs in the record of a run. Any other mapping is returned unchanged."""
    if not run_inputs(record):
        return record
    if isinstance(outputs := record.get("outputs"), Mapping):
        return outputs
    return {key.removeprefix("out/"): record[key] for key in record if key != "version" and not key.startswith("in/")}


def _numbered(side: Side) -> re.Pattern[str]:
    return re.compile(rf"{side}_(\d{{1,6}})\.pb", re.IGNORECASE)


def _read_file(file: File, expected: Mapping[str, ValueType], side: Side) -> Any:
    if file.head.startswith(_NPY):
        return _read_npy(file)
    if file.plain_name.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{file} is a spreadsheet workbook. Save the sheet as CSV, or give pandas.read_excel(path).")
    if file.head.startswith((b"PK\3\4", b"PK\5\6")):
        return _one_side(_read_npz(file), expected, side)
    if sounds.is_sound(file.head):
        return sounds.read_sound(file)
    kind = unsupported.unsupported_kind(file.head)
    if kind is unsupported.SAFETENSORS:
        return _one_side(read_safetensors(file), expected, side)
    if kind in (unsupported.PYTORCH, unsupported.PICKLE):
        raise _pickle_refused(file)
    if kind:
        raise InputError(kind.about(file) if file.failed_download else f"{file} is {kind.what}. Give {_FORMS}.")
    if file.head.startswith(b"PAR1"):
        raise InputError(f"{file} is a Parquet file. Give pandas.read_parquet(path), or save it as CSV.")
    if file.plain_name.suffix.lower() in tables.SUFFIXES:  # CSV has no signature
        return tables.read_table(file)
    if image := images.read_image(file):
        return image
    if records.is_json(file.head) and not is_text_proto(file.head):
        data = records.read_json(file, side, expected)
        return Named(data) if isinstance(data, dict) else data
    if found := read_proto(file, next(iter(expected.values())) if len(expected) == 1 else UNKNOWN):
        name, value = found
        return Named({name: value}) if name and (name in expected or len(expected) != 1) else value
    is_model = registry.identify(file.head) is not None
    if file.plain_name.suffix.lower() == ".txt" and not is_model:
        return tables.read_table(file)
    what = "a model, not data" if is_model else "in no format that can be read, or is a truncated file"
    raise InputError(f"{file} is {what}. Give {_FORMS}; for arrays, numpy.savez(file, name=array) writes one.")


def _one_side(stored: dict[str, Any], expected: Mapping[str, ValueType], side: Side) -> Named:
    """Names the arrays of an .npz. Keys like `in/x` and `out/y` are a run's record; `arr_0` is a nameless array."""
    others = [key for key in stored if not key.startswith(("in/", "out/"))]
    if others == ["version"] and len(stored) > 1:
        records.check_version(stored["version"])
        stored = {key: each for key, each in stored.items() if key != "version"}
    if expected.keys().isdisjoint(stored):
        if all(key.startswith(("in/", "out/")) for key in stored):
            prefix = f"{side.removesuffix('put')}/"
            return Named({key.removeprefix(prefix): each for key, each in stored.items() if key.startswith(prefix)})
        if list(stored) == [f"arr_{at}" for at in range(len(expected))]:
            return Named(zip(expected, stored.values(), strict=True))
    return Named(stored)


def _read_folder(folder: Path, expected: Mapping[str, ValueType], side: Side) -> Named:
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read the folder '{folder}': {error.strerror}. Check its permissions.") from None
    pattern = _numbered(side)
    if numbered := {int(match[1]): DiskFile(folder / name) for name in names if (match := pattern.fullmatch(name))}:
        return _read_test_data(dict(sorted(numbered.items())), expected, side)
    if stored := [DiskFile(folder / name) for name in names if name.lower().endswith(".npy")]:
        return Named({file.name[: -len(".npy")]: _read_npy(file) for file in stored})
    sets = [name for name in names if name.startswith("test_data_set_") and os.path.isdir(folder / name)]
    if len(sets) == 1 and not os.path.islink(folder / sets[0]):
        return _read_folder(folder / sets[0], expected, side)
    advice = f"Give one of its folders: {', '.join(sets[:_MOST_LISTED])}." if sets else "Check the path."
    raise InputError(f"The folder '{folder}' holds no {side}_0.pb and no .npy files. {advice}")


def _read_test_data(files: Mapping[int, File], expected: Mapping[str, ValueType], side: Side) -> Named:
    """Reads a `test_data_set_N`. onnx's runner uses the files' numbers, so names are often empty or stale."""
    order, found = dict(enumerate(expected)), {}
    for number, file in files.items():
        if not (proto := read_proto(file, expected.get(order.get(number, ""), UNKNOWN))):
            if kind := unsupported.unsupported_kind(file.head):
                raise InputError(kind.about(file))
            raise InputError(f"{file} is not a TensorProto, or is a truncated file. Download or export it again.")
        found[number] = proto
    names = [name for name, _ in found.values()]
    is_stale = side == "input" and order and expected.keys().isdisjoint(names)
    if is_stale or not all(names) or len(set(names)) < len(names):
        names = [order.get(number, f"{side}_{number}") for number in found]
    return Named(zip(names, (value for _, value in found.values()), strict=True))


def _pickle_refused(file: File) -> InputError:
    return InputError(f"{file} holds a pickle, which could run any code, and that is refused. {_SAVING_ADVICE}")


def _read_npy(file: File) -> Array:
    with file.open() as stream:
        try:
            _check_header(stream, file)
            stream.seek(0)
            return np.lib.format.read_array(stream, allow_pickle=False)
        except (ValueError, TypeError, SyntaxError, OverflowError, tokenize.TokenError) as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise InputError(
                f"{file} is not an .npy file, or is a truncated file ({cause}). {_SAVING_ADVICE}"
            ) from None


def _check_header(stream: IO[bytes], file: File) -> None:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise _pickle_refused(file)
    if (size := math.prod(filter(None, shape)) * max(dtype.itemsize, 1)) > limits.tensor_bytes:
        raise InputError(f"The array in {file} takes {in_bytes(size)}, {over_limit('tensor_bytes')}.")


def _read_npz(file: File) -> dict[str, Array]:
    members = Archive(file).stored
    if any(member.name == "data.pkl" for member in members):
        raise _pickle_refused(file)
    return {
        member.stored_name.removesuffix(".npy"): _read_npy(member)
        for member in members
        if "__MACOSX" not in member.location.parts and member.name != ".DS_Store"
    }
