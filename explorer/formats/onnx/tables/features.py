"""The feature preprocessing ops of ai.onnx.ml."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.op_schema import Entries
from explorer.graph import Array, OperandError
from explorer.graph.dtypes import FLOAT32, INT64, STRING, is_float
from explorer.ops.base.elementwise import Elementwise
from explorer.ops.containers import maps
from explorer.ops.ml import features
from explorer.ops.op import Op

_DTYPES = {"string": STRING, "int": INT64, "float": FLOAT32}


def listed(node: OnnxNode, *names: str) -> Array:
    """The first of these attributes that the node has, as an array. Its name gives its dtype."""
    for name in names:
        value = node.get(name)
        if isinstance(value, np.ndarray):
            return value.ravel()
        if value:
            return np.array(value, next(dtype for word, dtype in _DTYPES.items() if word in name))
    raise OperandError(f"it needs one of the attributes {', '.join(names)}")


def _binarizer(node: OnnxNode) -> Op:
    threshold = node["threshold"]
    return Elementwise(lambda x: (x > threshold).astype(x.dtype), "1 where an element exceeds a threshold, else 0.")


def _imputer(node: OnnxNode) -> Op:
    replacements = listed(node, "imputed_value_floats", "imputed_value_int64s")
    missing = node["replaced_value_float" if replacements.dtype == FLOAT32 else "replaced_value_int64"]
    return features.Imputer(replacements.size, missing, replacements)


def _scaler(node: OnnxNode) -> Op:
    offset, scale = (np.array(node.get(name) or [neutral], FLOAT32) for name, neutral in (("offset", 0), ("scale", 1)))
    return features.Scaler(np.broadcast(offset, scale).size, offset, scale)


def _lookup(node: OnnxNode, keys: Array, values: Array) -> features.Lookup:
    kind = "string" if values.dtype == STRING else "float" if is_float(values.dtype) else "int64"
    default: Any = node.get("default_tensor", node[f"default_{kind}"])
    return features.Lookup(keys, np.append(values, np.array(default, values.dtype)))


def _two_way(node: OnnxNode, strings: Array, numbers: Array) -> Op:
    return features.TwoWayLookup(_lookup(node, strings, numbers), _lookup(node, numbers, strings))


def _label_encoder(node: OnnxNode) -> Op:
    if node.version == 1:
        strings = listed(node, "classes_strings")
        return _two_way(node, strings, np.arange(strings.size, dtype=INT64))
    kinds = ("strings", "int64s", "floats", "tensor")
    return _lookup(node, *(listed(node, *(f"{side}_{kind}" for kind in kinds)) for side in ("keys", "values")))


def _feature_vectorizer(node: OnnxNode) -> Op:
    widths = node["inputdimensions"]
    if len(widths) != len(node.inputs) or min(widths) < 0:
        raise OperandError(f"it needs a width for each of its {len(node.inputs)} inputs, but has {widths}")
    return features.JoinFeatures(widths)


def _cast_map(node: OnnxNode) -> Op:
    dtype = node.choice("cast_to", {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64})
    return maps.CastMap(dtype, node.choice("map_form", {"DENSE": None, "SPARSE": node["max_map"]}))


DOMAIN = "ai.onnx.ml"
TABLE: Entries = {
    "ArrayFeatureExtractor": features.PickFeatures(),
    "Binarizer": _binarizer,
    "CastMap": _cast_map,
    "CategoryMapper": lambda node: _two_way(node, listed(node, "cats_strings"), listed(node, "cats_int64s")),
    "DictVectorizer": lambda node: maps.MapToRow(listed(node, "string_vocabulary", "int64_vocabulary").tolist()),
    "FeatureVectorizer": _feature_vectorizer,
    "Imputer": _imputer,
    "LabelEncoder": _label_encoder,
    "Normalizer": lambda node: features.Normalizer(node.one_of("norm", "MAX", "L1", "L2")),
    "OneHotEncoder": lambda node: features.OneHotEncoder(
        listed(node, "cats_strings", "cats_int64s"), strict=not node["zeros"]
    ),
    "Scaler": _scaler,
    "ZipMap": lambda node: maps.ZipMap(listed(node, "classlabels_strings", "classlabels_int64s").tolist()),
}
