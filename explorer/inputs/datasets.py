"""Reads a data set one sample at a time, from any iterable of inputs or from a folder."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any, NamedTuple

from explorer.cancellation import check_cancelled
from explorer.errors import InputError
from explorer.graph import Network
from explorer.inputs.files import tables
from explorer.inputs.files.reading import read_data
from explorer.inputs.preparation import inputs_by_name, inputs_called, prepare_inputs
from explorer.inputs.text.prompts import TEXT_SUFFIX, read_text, split_text, takes_text, text_input
from explorer.io.writing import remember_input
from explorer.notes import note
from explorer.phrases import quoted

_DOCUMENTS = (".txt", ".md", ".yaml", ".yml", ".py", ".onnx")
_NUMBERED_INPUT = re.compile(r"input_\d+\.pb", re.IGNORECASE)
_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini")


class Sample(NamedTuple):
    """One set of inputs from a data set."""

    number: int
    """Its position in the data set, from 0."""
    path: Path | None
    """The file or folder that it was read from, if any."""
    inputs: dict[str, Any]

    @property
    def title(self) -> str:
        return f"sample {self.number:,}" + (f" ('{self.path}')" if self.path else "")

    def __repr__(self) -> str:
        return f"<{self.title}, with the inputs {quoted(self.inputs)}>"


class Dataset:
    """The samples for a model. Only the current one is in memory, and a generator can be read only once.

    `source` is an iterable of inputs in any form that a run takes, an object with onnxruntime's `get_next`, or a path.
    For a model that takes text, the path may be that of a text file with one sample on each line. A DataFrame or a
    CSV file has one sample in each row.
    """

    def __init__(self, network: Network, source: Any) -> None:
        self._network = network
        self._items: Iterable[Any]
        if isinstance(source, str | os.PathLike):
            path = Path(os.path.expanduser(os.fsdecode(source)))
            if path.suffix.lower() == TEXT_SUFFIX and os.path.isfile(path) and text_input(network):
                self._items = [[line] for line in read_text(path).split("\n") if line.strip()]
                if not self._items:
                    raise InputError(f"The data set '{path}' has no text. Write one sample on each line.")
            elif _is_table(path) and os.path.isfile(path):
                remember_input(network, path)
                self._items = _table_rows(network, read_data(path, {}))
            else:
                self._items = _sample_paths(network, path)
        elif (table := tables.as_table(source)) is not None:
            self._items = _table_rows(network, table)
        elif callable(getattr(source, "get_next", None)):
            self._items = _until_none(source)
        elif isinstance(source, Mapping):
            raise InputError("`dataset` is a dict, which is one set of inputs. Give a list of them, or a folder.")
        else:
            self._items = source

    @property
    def size(self) -> int | None:
        """The number of samples, if that is known before they are read."""
        with contextlib.suppress(TypeError):  # a loader of an endless stream has a `__len__` that fails
            return len(self._items) if isinstance(self._items, Sized) else None
        return None

    def __iter__(self) -> Iterator[Sample]:
        """Yields checked copies of the samples. Raises InputError if there are none."""
        try:
            items = iter(self._items)
        except TypeError:
            kind = type(self._items).__name__
            raise InputError(f"`dataset` is an iterable of inputs or a folder of them, not of type {kind}.") from None
        sample = None
        for number, item in enumerate(items):
            check_cancelled()
            sample = Sample(number, Path(item) if isinstance(item, os.PathLike) else None, {})
            with blamed_on(sample):
                sample.inputs.update(prepare_inputs(self._network, item, copy=True))
            yield sample
        if sample is None:
            raise InputError("The data set has no samples. If it is a generator or a reader, it may be used up.")


@contextlib.contextmanager
def blamed_on(sample: Sample) -> Iterator[None]:
    """Adds the sample's title to an InputError that is raised in the `with` block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {sample.title} of the data set: {error.message}", advice=error.advice) from None


def holds_samples(network: Network, inputs: Any) -> bool:
    """Whether `inputs` is the path of a folder of samples, rather than the inputs of one run."""
    if not isinstance(inputs, str | os.PathLike) or not os.path.isdir(folder := Path(os.path.expanduser(inputs))):
        return False
    if split_text(network, inputs)[0]:
        return False
    samples = _samples_among(network, list(_walk(network, folder, set())))
    return len(samples) > 1 or any(not path.is_dir() for path in samples)


def _table_rows(network: Network, table: tables.Table) -> list[dict[str, Any]]:
    """The inputs for each row, or for as many rows at a time as the model's fixed batch size."""
    tensors = inputs_by_name(network, table)
    shape = network.values[next(iter(tensors))].declared.shape or (None,)
    if any(tensor.shape[:1] != (len(table),) for tensor in tensors.values()):  # the table is one sample
        return [dict(tensors)]
    step = shape[0] if isinstance(shape[0], int) and shape[0] else 1
    return [{name: each[at : at + step] for name, each in tensors.items()} for at in range(0, len(table), step)]


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in tables.SUFFIXES


def _samples_among(network: Network, paths: list[Path]) -> list[Path]:
    """Beside samples of another kind, a CSV file holds their labels, and is not a sample."""
    samples = [path for path in paths if _is_sample(network, path)]
    return [path for path in samples if not _is_table(path)] or samples


def _is_sample(network: Network, path: Path) -> bool:
    if path.suffix.lower() == TEXT_SUFFIX and path.stem.upper() not in ("README", "LICENSE"):
        return takes_text(network)
    return path.suffix.lower() not in _DOCUMENTS


def _until_none(reader: Any) -> Iterator[Any]:
    while (item := reader.get_next()) is not None:
        yield item


def _sample_paths(network: Network, folder: Path) -> list[Path]:
    if not os.path.exists(folder):
        raise InputError(f"There is no folder '{folder}' to read a data set from. Check the path.")
    found = list(_walk(network, folder, set()))
    samples = _samples_among(network, found)
    if not samples:
        raise InputError(f"The data set '{folder}' has no samples. Put one file in it for each, such as an .npz.")
    if len(samples) < len(found):
        skipped = [path.name for path in sorted(set(found) - set(samples))]
        note(f"These files in '{folder}' are not samples, and were left out: {quoted(skipped)}.")
    return samples


def _walk(network: Network, path: Path, visited: set[Path]) -> Iterator[Path]:
    """Yields each file below `path`, and each folder that holds the inputs of one run."""
    if not os.path.isdir(path):
        yield path
        return
    if path.resolve() in visited:  # a link leads back to it
        return
    visited.add(path.resolve())
    try:
        names = [name for name in os.listdir(path) if not name.startswith(".") and name not in _LITTER]
    except OSError as error:
        raise InputError(f"Cannot read the folder '{path}': {error.strerror}. Check its permissions.") from None
    arrays = [name.removesuffix(".npy") for name in names if name.endswith(".npy")]
    if any(map(_NUMBERED_INPUT.fullmatch, names)) or any(inputs_called(network, name) for name in arrays):
        yield path
        return
    for name in sorted(names, key=_natural_order):
        yield from _walk(network, path / name, visited)


def _natural_order(name: str) -> list[str | int]:
    """Puts `2.npz` before `10.npz`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]
