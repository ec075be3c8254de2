"""The inputs that were saved beside a run's results. Results say nothing about a model that gets other inputs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.analysis.compare.layouts import laid_over
from explorer.analysis.differences import Tolerance, difference
from explorer.errors import InputError
from explorer.graph import Network
from explorer.graph.dtypes import is_float
from explorer.inputs.files import records
from explorer.inputs.files.reading import read_run_inputs, run_inputs
from explorer.inputs.preparation import inputs_called

_SAME_INPUT = Tolerance(1e-6, 0)


def saved_inputs(other: Any, network: Network, mapping: Mapping[str, str]) -> dict[str, Any]:
    """The inputs that `other` holds if it is a saved run, by the model's names. Empty for anything else."""
    if isinstance(other, Mapping):
        stored = run_inputs(other)
    elif isinstance(other, str | os.PathLike):
        stored = read_run_inputs(other, {name: network.values[name].declared for name in network.required_inputs})
    else:
        return {}
    return {name: stored[label] for name, label in _paired(list(stored), network, mapping)}


def _paired(labels: list[str], network: Network, mapping: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """By the mapping, then by name, and then in order if equally many are left."""
    found = {name: label for label in labels for name in inputs_called(network, label)}
    found |= {name: label for name, label in mapping.items() if name in network.graph.inputs and label in labels}
    yield from found.items()
    names = [name for name in network.required_inputs if name not in found]
    left = [label for label in labels if label not in found.values()]
    if len(names) == len(left):
        yield from zip(names, left, strict=True)


def check_same_inputs(given: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    for name in (name for name in given if name in saved):
        ours, theirs = given[name], saved[name]
        if not isinstance(ours, list):
            theirs = laid_over(records.as_array(theirs, f"The saved input '{name}'"), ours)[0]
        elif isinstance(theirs, list | np.ndarray):
            theirs = [records.as_array(item, f"The saved input '{name}'") for item in theirs]
        if not (found := difference(*_in_one_precision(theirs, ours), _SAME_INPUT)).agrees:
            how = found.mismatch or f"{found.beyond:,} of its {found.size:,} elements differ"
            raise InputError(
                f"The saved run was made with another value for the input '{name}' ({how}), so its results say "
                "nothing about these inputs. Leave the inputs out to use the saved ones."
            )


def _in_one_precision(one: Any, other: Any) -> tuple[Any, Any]:
    """Two float tensors in the narrower of their dtypes, since an input is rounded to the dtype that a model takes."""
    if not all(isinstance(each, np.ndarray) and is_float(each.dtype) for each in (one, other)):
        return one, other
    dtype = min(one.dtype, other.dtype, key=lambda each: each.itemsize)
    with np.errstate(all="ignore"):
        return one.astype(dtype, copy=False), other.astype(dtype, copy=False)
