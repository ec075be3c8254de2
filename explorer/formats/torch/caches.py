"""Rebuilds a decoder's cache from graph inputs such as `past_key_values.0.key`."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch

from explorer.formats.exporting import is_instance
from explorer.formats.torch.arguments import Arguments, parameter_names

_PARAMETERS = ("past_key_values", "cache", "past")
_SWITCH = "use_cache_branch"
_PART = re.compile(r"(?:past(?:_key_values?)?+|cache)(?=.*?(\d{1,4}))(?=.*?(encoder|cross))?.*?(key|value)")
_SELF, _CROSS = slice(0, 2), slice(2, 4)


def with_cache_rebuilt(module: torch.nn.Module, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    """The inputs with the tensors of a cache as one argument: a Cache for transformers, and otherwise nested tuples."""
    parameters = parameter_names(module)
    parts = {name: found for name in inputs if name not in parameters and (found := _PART.match(name))}
    parameter = next((name for name in _PARAMETERS if name in parameters), None)
    if not parts or parameter is None or parameter in inputs:
        return inputs
    others = {name: data for name, data in inputs.items() if name not in parts}
    if _SWITCH in others and _SWITCH not in parameters and not others.pop(_SWITCH).all():
        return others  # the first call of a merged export ignores its cache
    tensors = Arguments((), {name: inputs[name] for name in parts}).copied_for(module).kwargs
    by_layer = defaultdict(list)
    for name in sorted(parts, key=lambda name: (int(parts[name][1]), bool(parts[name][2]), parts[name][3])):
        by_layer[parts[name][1]].append(tensors[name])
    layers = tuple(map(tuple, by_layer.values()))
    takes_cache = is_instance(module, "transformers", "PreTrainedModel")
    return others | {parameter: _as_cache(layers) if takes_cache else layers}


def _as_cache(layers: tuple[tuple[torch.Tensor, ...], ...]) -> Any:
    """Each layer holds its key and value, and then those of cross-attention if it has that."""
    transformers = sys.modules["transformers"]

    def filled(part: slice) -> Any:
        cache = transformers.DynamicCache()
        for number, layer in enumerate(layers):
            cache.update(*layer[part], number)
        return cache

    return transformers.EncoderDecoderCache(filled(_SELF), filled(_CROSS)) if layers[0][_CROSS] else filled(_SELF)
