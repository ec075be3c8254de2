"""Tracks the files that a model and its inputs came from, so that saving never overwrites them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from explorer.graph import Network

_IN_A_DATA_FOLDER = ("*.[nN][pP][yY]", "*.[pP][bB]", "test_data_set_*/*.[nN][pP][yY]", "test_data_set_*/*.[pP][bB]")

_input_files: WeakKeyDictionary[Network, set[Path]] = WeakKeyDictionary()


def sources_of(network: Network) -> frozenset[Path]:
    """The real paths of the model's files, and of the files that it has been given as inputs."""
    return network.files.union(_input_files.get(network, ()))


def remember_input(network: Network, given: Any) -> None:
    """Records the files behind an input: a path, or an object from `numpy.load` or `PIL.Image.open`."""
    if isinstance(given, np.lib.npyio.NpzFile):
        given = given.zip
    path = given if isinstance(given, str | os.PathLike) else getattr(given, "filename", None)
    if path and isinstance(path, str | os.PathLike):
        _input_files.setdefault(network, set()).update(Path(os.path.realpath(file)) for file in _files_at(path))


def inherit_inputs(derived: Network, source: Network) -> None:
    """Passes the input files of `source` on to a model that was derived from it."""
    _input_files[derived] = set(_input_files.get(source, ()))


def _files_at(path: str | os.PathLike[str]) -> Iterable[Path]:
    place = Path(os.path.expanduser(os.fsdecode(path)))
    return [file for pattern in _IN_A_DATA_FOLDER for file in place.glob(pattern)] if os.path.isdir(place) else [place]
