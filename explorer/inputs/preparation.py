"""Takes a model's inputs in any form, and checks them against their declared types."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from explorer.dims import evaluate
from explorer.errors import InputError, suggestion
from explorer.formats.registry import format_of
from explorer.graph import Container, Network, ValueType, describe
from explorer.graph.dtypes import STRING
from explorer.graph.types import Map
from explorer.inputs.coercion import as_array, hint, misfit
from explorer.inputs.files.image_tensors import from_image
from explorer.inputs.files.images import Image, as_image
from explorer.inputs.files.reading import Named, read_data
from explorer.inputs.files.sounds import Sound, from_sound
from explorer.inputs.files.spectrograms import log_mel_for
from explorer.inputs.files.table_tensors import as_column, is_column_input, table_inputs
from explorer.inputs.files.tables import as_table, is_series
from explorer.inputs.preprocessing import Settings, preprocessing_for
from explorer.inputs.text.prompts import encode_inputs, split_text
from explorer.io.texts import decode_string
from explorer.io.writing import remember_input
from explorer.ops.base.decoders import decoders_of
from explorer.solver import Fact
from explorer.solver.checking import bind_sizes

Inputs: TypeAlias = Any
"""A dict by name, a list in order, the only input's value, a table, text, or the path of a file or folder."""

_PIXEL_MASK = "pixel_mask"  # the input of DETR and its relatives that tells an image from its padding


def prepare_inputs(
    network: Network, inputs: Inputs, *, copy: bool = False, state: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The inputs by name, as read-only values of the declared dtypes. Text follows the cache in a session's `state`."""
    found = read_inputs(network, inputs, state)
    return {name: conform_input(network, name, data, copy=copy) for name, data in found.items()}


def conform_input(network: Network, name: str, data: Any, *, copy: bool = False) -> Any:
    return conform(f"Input '{name}'", data, network.values[name].declared, copy=copy)


def read_inputs(network: Network, inputs: Inputs, state: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The inputs by name, with files read, and text, images and sounds as arrays. They are not checked yet."""
    texts, rest = split_text(network, inputs)
    if texts is None:
        return as_tensors(network, open_inputs(network, inputs))
    remember_input(network, inputs)
    given = prepare_inputs(network, rest)
    return encode_inputs(network, texts, {**(state or {}), **given}) | given


def open_inputs(network: Network, inputs: Inputs) -> dict[str, Any]:
    """The inputs by name, with files read. Images and sounds are decoded, but are not tensors yet."""
    is_stored = isinstance(inputs, str | os.PathLike)
    if is_stored or isinstance(inputs, Mapping):
        remember_input(network, inputs)
    if is_stored:
        inputs = read_data(inputs, _required_types(network))
    found = {}
    for key, data in inputs_by_name(network, inputs).items():
        if len(called := inputs_called(network, key)) != 1:
            advice = f"{suggestion(str(key), network.graph.inputs)} {_listing(network)}".strip()
            raise InputError(f"The model has no input {key!r}.", advice=advice)
        if (name := called[0]) in found:
            raise InputError(f"The input '{name}' is given twice, once as {key!r}. Give it once.")
        expected = network.values[name].declared
        # An untrusted file must not be able to name other files.
        if not is_stored and expected.dtype == STRING and _takes_image_files(network, name):
            data = _opened_images(network, name, data)
        elif not is_stored and _is_path(data, expected):
            remember_input(network, data)
            data = _read_one(network, name, data)
        elif not isinstance(data, str):
            remember_input(network, data)
        found[name] = as_image(data) or data
    return found


def _takes_image_files(network: Network, name: str) -> bool:
    return any(decoder.takes_image_files for _, decoder in decoders_of(network, name))


def _opened_images(network: Network, name: str, data: Any) -> Any:
    """Reads the paths among the strings for an input whose images the model decodes. A list may be a batch."""
    if isinstance(data, list | tuple):
        items = (_opened_images(network, name, each) for each in data)
        return [decode_string(each.encoded()) if isinstance(each, Image) else each for each in items]
    if isinstance(data, os.PathLike) or (isinstance(data, str) and os.path.isfile(data)):
        remember_input(network, data)
        return _read_one(network, name, data)
    return as_image(data) or data


def as_tensors(network: Network, opened: Mapping[str, Any], image_settings: Settings | None = None) -> dict[str, Any]:
    """Converts each of the opened inputs. An image also gives a detector's mask, in which all its pixels count."""
    tensors = {name: _as_tensor(network, name, data, image_settings) for name, data in opened.items()}
    image = next((tensors[name] for name, data in opened.items() if isinstance(data, Image)), None)
    mask = _required_types(network).get(_PIXEL_MASK) if image is not None and image.ndim == 4 else None
    if image is not None and mask and len(mask.shape or ()) == 3 and _PIXEL_MASK not in tensors:
        sizes = zip(mask.shape or (), (len(image), *image.shape[2:]), strict=True)
        tensors[_PIXEL_MASK] = np.ones([size if isinstance(size, int) else own for size, own in sizes], mask.dtype)
    return tensors


def _as_tensor(network: Network, name: str, data: Any, image_settings: Settings | None) -> Any:
    """Converts a table, a column, an image or a sound for an input. Any other data is unchanged."""
    what, expected = f"Input '{name}'", network.values[name].declared
    if isinstance(data, Image) and expected.dtype == STRING:
        return np.array(decode_string(data.encoded()), STRING, ndmin=len(expected.shape or ()))
    if isinstance(data, Image):
        steps = preprocessing_for(network, image_settings)
        return from_image(what, data, network.values[name], steps, channels_last=format_of(network).channels_last)
    if isinstance(data, Sound):
        log_mel = log_mel_for(network, expected)
        return log_mel.of(what, data, expected) if log_mel else from_sound(what, data, expected)
    if (table := as_table(data)) is not None:
        return table_inputs(table, {name: expected})[name]
    is_tabular = is_column_input(expected) and all(map(is_column_input, _required_types(network).values()))
    return as_column(name, data, expected) if is_tabular or is_series(data) else data


def takes_colour_images(network: Network) -> bool:
    """Whether some input is declared as a batch of images with three channels."""
    shapes = (expected.shape or () for expected in _required_types(network).values())
    return any(len(shape) == 4 and 3 in (shape[1], shape[3]) for shape in shapes)


def _required_types(network: Network) -> dict[str, ValueType]:
    return {name: network.values[name].declared for name in network.required_inputs}


def inputs_by_name(network: Network, inputs: Inputs) -> Mapping[Any, Any]:
    required, all_names = network.required_inputs, network.graph.inputs
    if inputs is None:
        return {}
    if isinstance(inputs, Mapping):
        try:
            return dict(inputs)
        except ValueError as error:  # numpy.load reads an .npz lazily
            raise InputError(f"The inputs cannot be read ({error}). Give arrays of numbers or of dtype str.") from None
    if (table := as_table(inputs)) is not None:
        return table_inputs(table, {name: network.values[name].declared for name in required or all_names})
    names = required or all_names
    if len(names) == 2 and _PIXEL_MASK in names and (isinstance(inputs, Image) or as_image(inputs)):
        return {name: inputs for name in names if name != _PIXEL_MASK}
    if len(names) == 1 and not _is_list_of_inputs(inputs, network.values[names[0]].declared, len(all_names)):
        return {names[0]: inputs}
    if not isinstance(inputs, list | tuple):
        raise InputError(f"One value was given, with no name. Give a dict, or a list in order. {_listing(network)}")
    if len(inputs) not in (len(required), len(all_names)):
        raise InputError(
            f"The list of inputs has {len(inputs)}, but the model takes {len(required)}. {_listing(network)}"
        )
    return dict(zip(required if len(inputs) == len(required) else all_names, inputs, strict=True))


def _is_list_of_inputs(given: Any, first: ValueType, count: int) -> bool:
    """For a model that needs one input: `[array]` is a list of inputs, and `[1, 2]` is that input."""
    if not isinstance(given, list | tuple) or len(given) not in (1, count):
        return False
    item, depth = given[0], 0
    if first.container is Container.SEQUENCE:
        return isinstance(item, list | tuple) and all(hasattr(element, "shape") for element in item)
    while isinstance(item, list | tuple):
        item, depth = next(iter(item), 0), depth + 1
    if isinstance(item, int | float | np.generic) or (isinstance(item, str) and first.dtype == STRING):
        return first.shape is not None and depth == len(first.shape)
    return depth == 0


def inputs_called(network: Network, key: Any) -> list[str]:
    """The inputs that a key may name. Aliases count, and a `:0` suffix may be left out."""
    names = network.graph.inputs
    if key in names:
        return [key]
    return [name for name in names if name == f"{key}:0" or key in network.values[name].aliases]


def _is_path(data: Any, expected: ValueType) -> bool:
    """Whether the data is a path. For an input that may hold strings, a str is a value instead."""
    return isinstance(data, os.PathLike) or (
        isinstance(data, str) and expected.dtype is not None and expected.dtype != STRING
    )


def _read_one(network: Network, name: str, path: Any) -> Any:
    expected = network.values[name].declared
    try:
        data = read_data(path, {name: expected})
    except InputError as error:
        raise InputError(f"Input '{name}' ({expected}) is given as a path. {error}") from None
    if not isinstance(data, Named) or (expected.container is Container.MAP and name not in data):
        return data
    if name not in data and len(data) != 1:
        raise InputError(f"'{path}' holds nothing called {name!r}.{suggestion(name, data)} It holds {list(data)[:12]}.")
    return data[name] if name in data else next(iter(data.values()))


def check_complete(network: Network, inputs: Mapping[str, Any], needed: Iterable[str]) -> None:
    missing = [f"'{name}' ({network.values[name].declared})" for name in needed if name not in inputs]
    if missing:
        raise InputError(
            f"No value was given for the input{'s' if len(missing) > 1 else ''} {', '.join(missing)}.",
            advice="Add what is missing, or start from model.sample_inputs().",
        )


def _listing(network: Network) -> str:
    listed = ", ".join(f"'{name}' ({network.values[name].declared})" for name in network.required_inputs)
    return f"Its inputs are {listed}." if listed else "It needs no inputs."


def conform(what: str, data: Any, expected: ValueType, *, copy: bool = False) -> Any:
    """`data` as a value of the expected type. `what` names it in messages."""
    if data is None:
        if expected.optional or expected.container is None:
            return None
        raise InputError(f"{what} is None, but must be {expected}.")
    if expected.container is Container.MAP:
        if not isinstance(data, Mapping):
            raise InputError(f"{what} is a map, so give a dict, not a {type(data).__name__}.")
        try:
            return Map(data, expected.dtype)
        except ValueError as error:
            raise InputError(f"{what} is a map, and its values must be of one kind ({error}).") from None
    if expected.container is Container.SEQUENCE:
        if not isinstance(data, list | tuple):
            raise InputError(f"{what} is a {expected}, so give a list of arrays, not a {type(data).__name__}.")
        element = ValueType(expected.dtype, expected.shape)
        return [
            dict(item) if isinstance(item, dict) else conform(f"{what}[{at}]", item, element, copy=copy)
            for at, item in enumerate(data)
        ]
    array = as_array(what, data, expected)
    if expected.shape is not None and (need := misfit(array.shape, expected.shape)):
        raise InputError(
            f"{what} is {describe(array)}, but the model expects {expected}: {need}.",
            advice=hint(array.shape, expected.shape).strip(),
        )
    array = array.copy() if copy else array.view()
    array.flags.writeable = False
    return array


def size_disagreement(network: Network, inputs: Mapping[str, Any]) -> str | None:
    """Describes how the inputs violate a declared relation between their sizes. Some models still run."""
    tensors = {name: data for name, data in inputs.items() if isinstance(data, np.ndarray)}
    # The caches of a decoder's layers have one declared shape and one actual shape, so the first stands for them all.
    distinct = {(network.values[name].declared.shape, tensors[name].shape): name for name in reversed(tensors)}
    tensors = {name: data for name, data in tensors.items() if name in distinct.values()}
    declared = {name: Fact.of(network.values[name].declared) for name in tensors}
    sizes = bind_sizes(declared, tensors)
    for name, fact in declared.items():
        for axis, (size, actual) in enumerate(zip(fact.shape or (), tensors[name].shape, strict=False)):
            if size is not None and not isinstance(size, int) and evaluate(size, sizes) not in (None, actual):
                sources = [
                    f"'{other}' is {describe(tensors[other])}"
                    for other in declared
                    if other != name and declared[other].symbols & size.symbols
                ]
                return (
                    f"Input '{name}' is {describe(tensors[name])}, but the model declares {fact}: axis {axis} is "
                    f"{actual}, while {size} is {evaluate(size, sizes)}{' (' + sources[0] + ')' if sources else ''}."
                )
    return None


def same_data(one: Any, other: Any) -> bool:
    """Whether two values, or two dicts of values, are the same bit for bit."""
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        if (one.dtype, one.shape) != (other.dtype, other.shape):
            return False
        return one.tolist() == other.tolist() if one.dtype == STRING else one.tobytes() == other.tobytes()
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(same_data(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_data, one, other))
    return type(one) is type(other) and one == other
