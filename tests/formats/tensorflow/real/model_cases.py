"""Small saved models. `python -m tests.formats.tensorflow.real.model_cases` records them for the default tests.

Each case writes `saved_model.pb` into a folder and returns inputs for it.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.formats.tensorflow.real.graphs import new_graph, session, v1
from tests.formats.tensorflow.verdicts import to_record

WORDS = {"x": np.array(["green", "mauve", "red", "grün"], object)}
NUMBERS = np.arange(400, dtype=np.float32).reshape(100, 4)


def save(folder, function, spec, options=None, **tracked):
    module = tf.Module()
    for name, value in tracked.items():
        setattr(module, name, value)
    signature = tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(spec)
    tf.saved_model.save(module, str(folder), signature, options)


def save_v1(folder, running, x, y, **options):
    builder = v1.saved_model.Builder(str(folder))
    signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
    builder.add_meta_graph_and_variables(running, ["serve"], signatures, **options)
    builder.save()


def vocabulary(folder):
    path = folder.with_name("colours.txt")
    path.write_bytes("red,0.5\r\ngreen,1.5\ngrün,-2".encode())
    return path.name


def partitioned_variables(folder):
    with new_graph() as graph:
        parts = (v1.fixed_size_partitioner(3, axis) for axis in (0, 1))
        a, b = (v1.get_variable(name, [100, 4], partitioner=each) for name, each in zip("ab", parts, strict=True))
        x, running = v1.placeholder(tf.float32, [4]), session(graph)
        running.run(v1.global_variables_initializer())
        save_v1(folder, running, x, tf.reduce_sum(tf.convert_to_tensor(a) * tf.convert_to_tensor(b) * x, 1))
    return {"x": NUMBERS[1]}


def sharded_checkpoint(folder):
    weights, policy = tf.Variable(NUMBERS), tf.train.experimental.MaxShardSizePolicy(500)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    save(folder, lambda x: tf.reduce_sum(weights * x, 1), tf.TensorSpec([4]), options, weights=weights)
    return {"x": NUMBERS[1]}


def vocabulary_asset(folder):
    lines = tf.lookup.TextFileInitializer(vocabulary(folder), tf.string, 0, tf.int64, -1, delimiter=",")
    table = tf.lookup.StaticVocabularyTable(lines, num_oov_buckets=50)
    save(folder, table.lookup, tf.TensorSpec([None], tf.string), table=table)
    return WORDS


def vocabulary_asset_v1(folder):
    with new_graph() as graph:
        lines = tf.lookup.TextFileInitializer(vocabulary(folder), tf.string, 0, tf.float32, 1, delimiter=",")
        x = v1.placeholder(tf.string, [None])
        y, assets = v1.lookup.StaticHashTable(lines, 9.0).lookup(x), v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        save_v1(folder, session(graph), x, y, assets_collection=assets, main_op=v1.tables_initializer())
    return WORDS


def mutable_tables(folder):
    rows = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$", initial_num_buckets=8)
    rows.insert(["red", "green"], [[1.0, 2.0], [3.0, 4.0]])
    dense.insert(["red", "grün"], tf.constant([5, 6], tf.int64))

    def function(x):
        rows.remove(x[:1])
        rows.insert(x[-1:], [[7.0, 8.0]])
        return rows.lookup(x) + tf.cast(dense.lookup(x) * dense.size(), tf.float32)[:, None]

    save(folder, function, tf.TensorSpec([None], tf.string), rows=rows, dense=dense)
    return WORDS


def text_vectorisation(folder):
    layer = keras.layers.TextVectorization(ngrams=2, output_sequence_length=6)
    layer.adapt(["The quick brown fox.", "The lazy dog!"])
    save(folder, layer, tf.TensorSpec([None], tf.string), layer=layer, table=layer._lookup_layer.lookup_table)
    return {"x": np.array(["the QUICK, dog", "", "Brown fox"], object)}


def sparse_features(folder):
    weights = tf.Variable(NUMBERS[:10])

    def function(x):
        words = tf.io.parse_example(x, {"words": tf.io.VarLenFeature(tf.string)})["words"]
        ids = words.with_values(tf.strings.to_hash_bucket_fast(words.values, 10))
        return tf.nn.safe_embedding_lookup_sparse(weights, ids)

    save(folder, function, tf.TensorSpec([None], tf.string), weights=weights)
    example = tf.train.Example()
    example.features.feature["words"].bytes_list.value.extend([b"red", b"green"])
    return {"x": np.array([b"", example.SerializeToString()], object)}


def lowered_switch_case(folder):
    def function(x):
        branches = [lambda: x + 1, lambda: tf.concat([x, x], 0), lambda: -x]
        return tf.concat([tf.switch_case(x[at], branches) for at in range(5)], 0)

    concrete = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([5], tf.int32))
    frozen = convert_variables_to_constants_v2(concrete)
    with new_graph() as graph:
        x, y = tf.import_graph_def(frozen.graph.as_graph_def(), None, [frozen.inputs[0].name, frozen.outputs[0].name])
        assert "_SwitchN" in {op.type for op in graph.get_operations()}
        save_v1(folder, session(graph), x, y)
    return {"x": np.array([0, 1, 2, -1, 7], np.int32)}


CASES = [
    lowered_switch_case,
    mutable_tables,
    partitioned_variables,
    sharded_checkpoint,
    sparse_features,
    text_vectorisation,
    vocabulary_asset,
    vocabulary_asset_v1,
]


def build(case, folder):
    """Writes the model, and beside it the input `x` and what TensorFlow gives as `y` after loading it again."""
    with contextlib.chdir(folder.parent):  # the path of a vocabulary becomes part of the name of its table
        x = case(folder)["x"]
    with new_graph() as graph:
        running = session(graph)
        signature = v1.saved_model.load(running, ["serve"], str(folder)).signature_def["serving_default"]
        y = running.run(signature.outputs["y"].name, {signature.inputs["x"].name: x})
    np.savez(folder / "run.npz", x=to_record(x), y=y)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        for each in CASES:
            build(each, Path(root, each.__name__))
        Path(root, "colours.txt").unlink()
        shutil.make_archive(str(Path(__file__).parent.parent / "recorded_models"), "zip", root)
