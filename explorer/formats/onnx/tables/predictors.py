"""The trained models of ai.onnx.ml: linear ones, support vector machines and tree ensembles."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from explorer.formats.onnx.nodes import OnnxNode
from explorer.formats.onnx.tables.features import listed
from explorer.formats.op_schema import Entries, OpSchema
from explorer.graph import Array, OperandError
from explorer.ops.ml import predictors
from explorer.ops.ml.predictors import Classifier, Linear, Link, Regressor, Scorer
from explorer.ops.ml.support_vectors import KernelFunction, OneAgainstOne, SupportVectors, pairwise_weights
from explorer.ops.ml.trees import Aggregate, Forest, Outcome, Splits, Votes
from explorer.ops.nn.activations import sigmoid
from explorer.ops.op import Op

_SIDES = ("true", "false")

# TreeEnsemble refers to the entries of these three by their positions.
_LINKS: dict[str, Link] = {
    "NONE": predictors.unchanged,
    "SOFTMAX": predictors.softmax_rows,
    "LOGISTIC": sigmoid,
    "SOFTMAX_ZERO": predictors.softmax_of_nonzero,
    "PROBIT": predictors.probit,
}
_AGGREGATES: dict[int, Aggregate] = {0: "AVERAGE", 1: "SUM", 2: "MIN", 3: "MAX"}
_TESTS = {
    "BRANCH_LEQ": Outcome.LESS | Outcome.EQUAL,
    "BRANCH_LT": Outcome.LESS,
    "BRANCH_GTE": Outcome.GREATER | Outcome.EQUAL,
    "BRANCH_GT": Outcome.GREATER,
    "BRANCH_EQ": Outcome.EQUAL,
    "BRANCH_NEQ": Outcome.LESS | Outcome.GREATER,
    "BRANCH_MEMBER": Outcome.MEMBER,
}


def _link(node: OnnxNode) -> Link:
    return node.choice("post_transform", _LINKS)


def _numbers(node: OnnxNode, name: str, default: Any = None) -> Array:
    """A list of floats, which later versions may give as a tensor of doubles."""
    value = node.get(f"{name}_as_tensor", node.get(name))
    if default is not None and (value is None or not len(value)):
        value = default
    return np.array(node[name] if value is None else value, np.float64).ravel()


def _indices(node: OnnxNode, name: str) -> Array:
    return np.array(node[name], np.intp)


def _labels(node: OnnxNode) -> Array:
    return listed(node, "classlabels_strings", "classlabels_ints", "classlabels_int64s")


def _linear(node: OnnxNode, width: int, intercepts: str = "intercepts") -> Linear:
    return Linear(_numbers(node, "coefficients").reshape(width, -1), _numbers(node, intercepts, 0))


def _linear_classifier(node: OnnxNode) -> Op:
    labels, link = _labels(node), _link(node)
    model = _linear(node, len(node.get("intercepts") or labels))
    if model.sizes.width != len(labels) and (model.sizes.width, len(labels)) != (1, 2):
        raise OperandError(f"it has {model.sizes.width} sets of coefficients for {len(labels)} classes")
    return Classifier(model, link, labels, complement=link is predictors.unchanged, threshold=0)


def _support(node: OnnxNode, count: int) -> tuple[KernelFunction, Array]:
    kind = node.one_of("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID")
    return KernelFunction(kind, *node.get("kernel_params", ())), _numbers(node, "support_vectors").reshape(count, -1)


def _svm_classifier(node: OnnxNode) -> Op:
    labels, counts = _labels(node), node.get("vectors_per_class", [])
    if not sum(counts):
        return Classifier(_linear(node, len(labels), "rho"), _link(node), labels)
    if len(counts) != len(labels):
        raise OperandError(f"it has support vectors for {len(counts)} classes, but {len(labels)} labels")
    weights = pairwise_weights(_numbers(node, "coefficients").reshape(len(counts) - 1, sum(counts)), counts)
    calibration = (_numbers(node, "prob_a"), _numbers(node, "prob_b")) if node.get("prob_a") else None
    model = OneAgainstOne(*_support(node, sum(counts)), weights, _numbers(node, "rho"), len(labels), calibration)
    return Classifier(model, _link(node), labels)


def _svm_regressor(node: OnnxNode) -> Op:
    model: Scorer
    if count := node["n_supports"]:
        model = SupportVectors(*_support(node, count), _numbers(node, "coefficients")[:, None], _numbers(node, "rho"))
    else:
        model = _linear(node, 1, "rho")
    return Regressor(model, (lambda scores: np.where(scores > 0, 1, -1)) if node["one_class"] else _link(node))


def _tests(node: OnnxNode, modes: list[Any]) -> Array:
    tests = np.array(modes, np.uint8)
    return tests | np.array(node.get("nodes_missing_value_tracks_true") or 0, bool) * np.uint8(Outcome.MISSING)


def _forest(node: OnnxNode, prefix: str, targets: int, aggregate: Aggregate = "SUM") -> Forest:
    """Reads the trees of TreeEnsembleClassifier and TreeEnsembleRegressor, whose nodes have a tree id and a node id."""
    trees, modes = node["nodes_treeids"], node["nodes_modes"]
    is_split = np.array([mode != "LEAF" for mode in modes])
    places = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum()).tolist()
    named = dict(zip(zip(trees, node["nodes_nodeids"], strict=True), places, strict=True))

    def find(tree_ids: Any, node_ids: Any) -> Array:
        return np.array([named[name] for name in zip(tree_ids, node_ids, strict=True)], np.intp)

    owners = np.array(trees)[is_split].tolist()
    splits = Splits(
        _indices(node, "nodes_featureids")[is_split],
        _numbers(node, "nodes_values")[is_split],
        _tests(node, [0 if mode == "LEAF" else _TESTS[mode] for mode in modes])[is_split],
        *(find(owners, _indices(node, f"nodes_{side}nodeids")[is_split].tolist()) for side in _SIDES),
    )
    roots = np.setdiff1d(places, np.concatenate([splits.if_true, splits.if_false]))
    if roots.size != len(set(trees)):  # some nodes are unreachable, so take each tree's first node
        roots = np.array(places)[np.unique(trees, return_index=True)[1]]
    voters = find(node[f"{prefix}_treeids"], node[f"{prefix}_nodeids"])
    votes = (~voters, _indices(node, f"{prefix}_ids"), _numbers(node, f"{prefix}_weights"))
    leaves = Votes(*(part[voters < 0] for part in votes)).table(int((~is_split).sum()), targets, aggregate)
    return Forest(roots, splits, leaves, aggregate, _numbers(node, "base_values", 0))


def _tree_regressor(node: OnnxNode) -> Op:
    aggregate = node.one_of("aggregate_function", *_AGGREGATES.values())
    return Regressor(_forest(node, "target", node["n_targets"], aggregate), _link(node))


def _tree_classifier(node: OnnxNode) -> Op:
    labels, link = _labels(node), _link(node)
    forest = _forest(node, "class", len(labels))
    if len(labels) != 2 or any(node["class_ids"]) or np.size(forest.base) > 1:
        return Classifier(forest, link, labels)
    # Converters store the second class's score under id 0: a probability from a forest, or a margin from boosting.
    is_probability = link in (predictors.unchanged, predictors.probit) and bool((forest.leaves >= 0).all())
    forest = dataclasses.replace(forest, leaves=forest.leaves[:, :1])
    return Classifier(forest, link, labels, complement=is_probability, threshold=0.5 if is_probability else 0)


def _tree_ensemble(node: OnnxNode) -> Op:
    def children(side: str) -> Array:
        places = _indices(node, f"nodes_{side}nodeids")
        return np.where(node[f"nodes_{side}leafs"], ~places, places)

    tests = _tests(node, [list(_TESTS.values())[mode] for mode in node["nodes_modes"].ravel()])
    splits = Splits(_indices(node, "nodes_featureids"), _numbers(node, "nodes_splits"), tests, *map(children, _SIDES))
    members = None
    if (testers := np.flatnonzero(tests & Outcome.MEMBER.value)).size:
        values = _numbers(node, "membership_values")  # each node's set ends in NaN
        members = testers[np.isnan(values).cumsum()[~np.isnan(values)]] + 1j * values[~np.isnan(values)]
    weights, aggregate = _numbers(node, "leaf_weights"), _AGGREGATES[node["aggregate_function"]]
    votes = Votes(np.arange(weights.size), _indices(node, "leaf_targetids"), weights)
    leaves = votes.table(weights.size, node["n_targets"], aggregate)
    forest = Forest(_indices(node, "tree_roots"), splits, leaves, aggregate, members=members)
    return Regressor(forest, list(_LINKS.values())[node["post_transform"]], dtype=None)


DOMAIN = "ai.onnx.ml"
TABLE: Entries = {
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": lambda node: Regressor(_linear(node, node["targets"]), _link(node)),
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "TreeEnsemble": OpSchema("X:(2/1-2)", _tree_ensemble),
    "TreeEnsembleClassifier": _tree_classifier,
    "TreeEnsembleRegressor": _tree_regressor,
}
