import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from explorer.graph.types import Map
from tests.support.layers import assert_refused, ours
from tests.support.models import from_text
from tests.support.oracle import assert_facts_hold, assert_op_matches, assert_same
from tests.support.tensors import (
    NUMBERS,
    filled,
    flags,
    int64s,
    one_of,
    randoms,
    shapes,
    tensors,
)

ML = {"domain": "ai.onnx.ml", "opset": 3}
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
links = one_of("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO")
kernels = one_of("LINEAR", "POLY", "RBF", "SIGMOID")


def floats(random, count, low=-1, high=1):
    return filled(random, [count], "float32", low, high).tolist()


def rows(dtypes=("float32",)):
    """Three features, in a table or as a single vector."""
    return one_of((3,), (1, 3), (6, 3)).flatmap(lambda shape: tensors(dtypes, shape, -2, 2))


def labels(count, as_strings, name="classlabels_ints"):
    return {"classlabels_strings": list("wxyz"[:count])} if as_strings else {name: list(range(count))}


@given(rows(), st.integers(1, 3), links, randoms)
def test_linear_regressor(x, targets, link, random):
    options = {"coefficients": floats(random, 3 * targets), "intercepts": floats(random, targets), "targets": targets}
    assert_op_matches("LinearRegressor", [x], post_transform=link if targets > 1 else "NONE", **options, **ML)


@given(rows(NUMBERS), st.integers(1, 4), links, flags, randoms)
def test_linear_classifier(x, width, link, as_strings, random):
    options = {"coefficients": floats(random, 3 * width), "intercepts": floats(random, width)}
    options |= {"post_transform": link if width > 1 else "NONE", **labels(max(width, 2), as_strings)}
    assert_op_matches("LinearClassifier", [x], outputs=2, **options, **ML)


def test_probit():
    x = np.float32([[0.5], [0.975], [0.158655]])
    (y,) = ours("LinearRegressor", [x], coefficients=[1.0], post_transform="PROBIT", **ML)
    assert y.ravel() == pytest.approx([0, 1.959964, -1], abs=1e-5)


def test_the_number_of_features_is_checked():
    assert_refused("LinearRegressor", [np.ones((2, 3), np.float32)], "trained on 2", coefficients=[1.0, 2.0], **ML)


@given(rows(), st.integers(0, 4), kernels, flags, randoms)
def test_svm_regressor(x, count, kernel, one_class, random):
    options = {"coefficients": floats(random, count or 3), "rho": floats(random, 1), "n_supports": count}
    options |= {"support_vectors": floats(random, 3 * count) or None, "kernel_params": [0.5, 0.2, 3.0]}
    assert_op_matches("SVMRegressor", [x], kernel_type=kernel, one_class=one_class, **options, **ML)


@given(rows(NUMBERS), shapes(2, 4, smallest=1), kernels, flags, flags, randoms)
def test_svm_classifier(x, counts, kernel, calibrated, as_strings, random):
    classes, pairs = len(counts), len(counts) * (len(counts) - 1) // 2
    options = {
        "vectors_per_class": counts,
        "support_vectors": floats(random, 3 * sum(counts)),
        "coefficients": floats(random, (classes - 1) * sum(counts)),
        "rho": floats(random, pairs),
        "kernel_params": [0.5, 0.2, 3.0],
        **({"prob_a": floats(random, pairs), "prob_b": floats(random, pairs)} if calibrated else {}),
        **labels(classes, as_strings),
    }
    assert_op_matches("SVMClassifier", [x], kernel_type=kernel, outputs=2, atol=1e-4, **options, **ML)


def forest(random, prefix, targets, low=-1):
    """Three random trees, each leaf of which votes for all these targets."""
    nodes, votes = [], []
    for tree in range(3):
        count = 1
        for at in range(99):
            if at == count:
                break
            if at < 7 and random.random() < 0.7:
                split = random.choice(MODES), random.integers(3), float(random.integers(-1, 2))
                nodes.append((tree, at, *split, count, count + 1, int(split[0] == "BRANCH_NEQ" or random.integers(2))))
                count += 2
            else:
                nodes.append((tree, at, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(tree, at, target, *floats(random, 1, low, 0.4)) for target in targets]
    columns = ("treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids")
    names = [f"nodes_{name}" for name in (*columns, "missing_value_tracks_true")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


def with_ties_and_gaps(random):
    return random.choice([-1, 0, 0.5, 1, np.nan], (9, 3)).astype(np.float32)


@given(st.integers(1, 3), one_of("SUM", "AVERAGE", "MIN", "MAX"), flags, randoms)
def test_tree_regressor(targets, aggregate, has_base, random):
    options = {"n_targets": targets, "base_values": floats(random, targets * has_base) or None}
    options |= forest(random, "target", range(targets))
    assert_op_matches(
        "TreeEnsembleRegressor", [with_ties_and_gaps(random)], aggregate_function=aggregate, **options, **ML
    )


@given(st.integers(3, 4), links, flags, randoms)
def test_tree_classifier(classes, link, as_strings, random):
    options = forest(random, "class", range(classes)) | labels(classes, as_strings, "classlabels_int64s")
    x = with_ties_and_gaps(random)
    assert_op_matches("TreeEnsembleClassifier", [x], outputs=2, post_transform=link, **options, **ML)


@given(flags, flags, randoms)
def test_two_classes_from_one_score(boosted, as_strings, random):
    options = forest(random, "class", [0], low=-boosted) | labels(2, as_strings, "classlabels_int64s")
    if boosted:
        assume(min(options["class_weights"]) < 0)
        options |= {"post_transform": "LOGISTIC", "base_values": floats(random, random.integers(2)) or None}
    assert_op_matches("TreeEnsembleClassifier", [with_ties_and_gaps(random)], outputs=2, **options, **ML)


@given(rows(NUMBERS), one_of(1, 3), one_of("MAX", "L1", "L2"), randoms)
def test_scaling(x, count, norm, random):
    assert_op_matches("Scaler", [x], offset=floats(random, count), scale=floats(random, count), **ML)
    assert_op_matches("Normalizer", [x], norm=norm, **ML)
    assert_op_matches("Binarizer", [x.astype(np.float32)], threshold=1.0, **ML)


@given(one_of(1, 3), one_of(np.nan, 1.0), randoms)
def test_imputer(count, missing, random):
    options = {"imputed_value_floats": floats(random, count), "replaced_value_float": missing}
    assert_op_matches("Imputer", [with_ties_and_gaps(random)], **options, **ML)
    assert_op_matches("Imputer", [filled(random, (2, 3), "int64")], imputed_value_int64s=[7] * count, **ML)


COLUMNS = {"strings": np.array(["a", "é"], object), "int64s": int64s([2, -1]), "floats": np.float32([np.nan, 1])}


@pytest.mark.parametrize("keys", COLUMNS)
@pytest.mark.parametrize("values", COLUMNS)
def test_label_encoder(keys, values):
    x = np.append(COLUMNS[keys], filled(np.random.default_rng(0), [4], COLUMNS[keys].dtype)).reshape(2, 3)
    options = {f"keys_{keys}": COLUMNS[keys].tolist(), f"values_{values}": COLUMNS[values].tolist()}
    assert_op_matches("LabelEncoder", [x], domain="ai.onnx.ml", opset=4, **options)


@given(tensors(["object", "int64"], max_rank=2))
def test_categories(x):
    strings, numbers = ["a", "é"], [2, -1]
    assert_op_matches("CategoryMapper", [x], cats_strings=strings, cats_int64s=numbers, **ML)
    assert_op_matches("LabelEncoder", [x], classes_strings=strings, domain="ai.onnx.ml", opset=1)
    categories = {"cats_strings": strings} if x.dtype == object else {"cats_int64s": numbers}
    assert_op_matches("OneHotEncoder", [x], **categories, **ML)


@given(rows((*NUMBERS, "object")), tensors(["int64"], low=0, high=2, max_rank=2, smallest=1))
def test_array_feature_extractor(x, indices):
    assert_op_matches("ArrayFeatureExtractor", [x, indices], **ML)


@given(rows(NUMBERS), shapes(2, 2, smallest=1))
def test_feature_vectorizer(x, widths):
    assert_op_matches("FeatureVectorizer", [x, x + 1], inputdimensions=widths, **ML)


@given(rows(), flags)
def test_zip_map(x, as_strings):
    assert_op_matches("ZipMap", [x], resolved=False, **labels(3, as_strings, "classlabels_int64s"), **ML)


@pytest.mark.parametrize(
    ("kind", "node", "entries", "expected"),
    [
        ("string, float", 'DictVectorizer<string_vocabulary = ["a", "c"]>', {"z": 9, "a": 1.5}, np.float32([[1.5, 0]])),
        ("string, int64", 'DictVectorizer<string_vocabulary = ["a", "b"]>', {"b": 2}, int64s([[0, 2]])),
        ("int64, string", "DictVectorizer<int64_vocabulary = [5, 7]>", {7: "x"}, np.array([["", "x"]], object)),
        ("int64, float", 'CastMap<cast_to = "TO_INT64">', {9: 2.5, 1: 7.0}, int64s([[7, 2]])),
        ("int64, string", 'CastMap<map_form = "SPARSE", max_map = 2>', {1: "2.5", 8: "1"}, np.float32([[0, 2.5]])),
    ],
)
def test_maps_as_inputs(kind, node, entries, expected):
    model = from_text(f"g (map({kind}) x) => (y) {{ y = ai.onnx.ml.{node}(x) }}", ai_onnx_ml=3)
    assert_same(model.run({"x": entries})["y"], expected)
    assert model.run({"x": {}})["y"].dtype == expected.dtype
    assert_facts_hold(model, {"x": Map(entries, model.infer()["x"].dtype)})
