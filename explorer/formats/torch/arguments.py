"""The arguments and results of a module: nested tuples, dicts, model outputs and caches, with tensors in them."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

_DEEPEST = 8
_FLATTENED = re.compile(r"(.*?)((?:_[0-9]{1,6})*)", re.DOTALL)
_Kind = inspect.Parameter


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, given: Any) -> Arguments:
        """A dict holds keyword arguments, a tuple or list holds positional ones, and anything else is the only one."""
        if isinstance(given, Mapping):
            return cls((), dict(given))
        return cls(tuple(given) if isinstance(given, tuple | list) else (given,), {})

    def copied_for(self, module: torch.nn.Module) -> Arguments:
        """A copy that the module may change. Arrays become tensors on its device, and floats get its dtype."""
        weights = list(module.parameters())
        dtypes = {weight.dtype for weight in weights if weight.is_floating_point()}

        def copied(item: Any) -> Any:
            if isinstance(item, torch.Tensor):
                return item.detach().clone()
            if isinstance(item, np.ndarray | np.generic):
                tensor = _from_numpy(np.array(item, order="C")).to(weights[0].device if weights else "cpu")
                return tensor.to(*dtypes) if tensor.is_floating_point() and len(dtypes) == 1 else tensor
            if type(item) in (tuple, list):
                return type(item)(map(copied, item))
            if type(item) is dict:
                return {key: copied(each) for key, each in item.items()}
            # Only leaves of autograd can be deep-copied, and a cache may hold other tensors.
            return copy.deepcopy(item, {id(tensor): copied(tensor) for _, tensor in tensors_within(item)})

        return Arguments(copied(self.args), copied(self.kwargs))


def _from_numpy(array: Any) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(array)


def tensors_within(data: Any, label: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The tensors and arrays in `data`, in order, each with a label such as `hidden_states[2]`."""
    if isinstance(data, torch.Tensor | np.ndarray):
        yield label, data
    elif depth < _DEEPEST:
        for key, item in _members(data):
            inner = f"{label}[{key}]" if isinstance(key, int) else f"{label}.{key}".removeprefix(".")
            yield from tensors_within(item, inner, depth + 1)


def _members(data: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(data, Mapping):
        yield from data.items()
    elif isinstance(data, tuple | list):
        yield from zip(getattr(data, "_fields", range(len(data))), data, strict=True)
    elif not callable(data) and not inspect.ismodule(data):
        yield from ((name, item) for name, item in getattr(data, "__dict__", {}).items() if not name.startswith("_"))


def parameter_names(module: torch.nn.Module) -> list[str]:
    """The parameters of `forward` that have a name of their own, in order."""
    named = (_Kind.POSITIONAL_OR_KEYWORD, _Kind.KEYWORD_ONLY)
    try:
        return [name for name, each in inspect.signature(module.forward).parameters.items() if each.kind in named]
    except ValueError:  # a TorchScript method may have no signature
        return []


def from_graph_inputs(module: torch.nn.Module, inputs: Mapping[str, Any]) -> Arguments:
    """Passes each input of a graph to the parameter of its name, and the others to the free parameters in order."""
    parameters = parameter_names(module)
    inputs = _regrouped(inputs, parameters)
    kwargs = {name: data for name, data in inputs.items() if name in parameters}
    others = [data for name, data in inputs.items() if name not in parameters]
    free = [name for name in parameters if name not in kwargs]
    if kwargs and len(others) <= len(free):
        return Arguments((), kwargs | dict(zip(free, others, strict=False)))
    return Arguments(tuple(inputs.values()), {})


def _regrouped(inputs: Mapping[str, Any], parameters: Sequence[str]) -> dict[str, Any]:
    """The dynamo exporter flattens a list `past` into inputs such as `past_0_1`. This makes lists of them again."""
    grouped: dict[str, Any] = {}
    for name, data in inputs.items():
        parts = _FLATTENED.fullmatch(name)
        assert parts is not None  # the pattern matches any text
        stem, indices = parts.groups()
        if (
            name in parameters
            or stem not in parameters
            or f"{stem}_0" not in {each[: len(stem) + 2] for each in inputs}
        ):
            grouped[name] = data
            continue
        items = grouped.setdefault(stem, [])
        for index in map(int, indices.split("_")[1:-1]):
            if index >= len(items):
                items.append([])
            items = items[-1]
        items.append(data)
    return grouped


def to_graph_inputs(module: torch.nn.Module, given: Any, names: Sequence[str]) -> dict[str, Any] | None:
    """The inputs of a graph, if `given` holds the module's arguments in another form than the graph's. Otherwise None.

    Exporters flatten nested arguments, and drop those that are not tensors or that the module does not read.
    """
    if not isinstance(given, Mapping | tuple | list):
        return None
    (args, kwargs), parameters = Arguments.of(given), parameter_names(module)
    is_flat = len(args) == len(names) and all(label == "" for item in args for label, _ in tensors_within(item))
    # A tensor under a name that `forward` does not list is more likely a misspelt input than one of its **kwargs.
    is_misspelt = any(key not in parameters and hasattr(item, "shape") for key, item in kwargs.items())
    if is_flat or is_misspelt or (not args and kwargs.keys() <= set(names)):
        return None
    bound: dict[str | int, Any] = {parameters[at] if at < len(parameters) else at: item for at, item in enumerate(args)}
    bound |= {name: kwargs[name] for name in (*parameters, *kwargs) if name in kwargs}
    tensors = [tensor for _, tensor in tensors_within(list(bound.values()))]
    if not tensors:
        return None
    if args and len(tensors) == len(names):
        return dict(zip(names, tensors, strict=True))
    found = {name: bound[name] for name in names if name in bound}
    rest = [tensor for name, item in bound.items() if name not in found for _, tensor in tensors_within(item)]
    missing = [name for name in names if name not in found]
    return found | dict(zip(missing, rest, strict=False)) if len(missing) in (0, len(rest)) else None
