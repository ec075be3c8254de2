import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from keras import layers
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import explorer
from tests.formats.tensorflow.real.graphs import fetch, name_outputs, new_graph, session, v1
from tests.support.oracle import assert_facts_hold, assert_same

rng = np.random.default_rng(0)


def randomised(model):
    """Keras's own random weights shrink the signal to nothing in a deep model, and any tolerance would pass."""
    for weight in model.weights:
        if "kernel" in weight.name:
            is_depthwise = "depthwise" in weight.path or "dwconv" in weight.path
            inputs = np.prod(weight.shape[: -2 if is_depthwise else -1])
            weight.assign(rng.normal(0, (1.5 / inputs) ** 0.5, weight.shape))
        elif weight.dtype == "float32" and len(weight.shape) == 1 and weight.name != "gamma":
            weight.assign(
                rng.uniform(0.8, 1.2, weight.shape) if "variance" in weight.name else rng.normal(0, 0.1, weight.shape)
            )
    return model


def check_frozen(model, x, lower_control_flow=False):
    traced = tf.function(model).get_concrete_function(tf.TensorSpec([None, *model.input_shape[1:]], x.dtype))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow)
    ours, expected = explorer.load(frozen.graph.as_graph_def()), np.asarray(model(x))
    inputs, output = {frozen.inputs[0].name: x}, frozen.outputs[0].name
    assert expected.std() > 1e-3
    assert_same(ours.run(inputs)[output], expected, 1e-3, 1e-4 * np.abs(expected).max())
    solution = assert_facts_hold(ours, inputs)
    assert solution.fact(output).symbols <= solution.input_symbols.keys()


@pytest.mark.parametrize("name", ["ResNet50", "MobileNetV2", "EfficientNetB0", "InceptionV3", "ConvNeXtTiny"])
def test_a_full_size_application(name):
    model = randomised(getattr(keras.applications, name)(weights=None, classifier_activation=None))
    check_frozen(model, rng.normal(size=(2, *model.input_shape[1:])).astype(np.float32))


def test_a_decoder_of_images_of_any_size():
    model = keras.Sequential(
        [
            keras.Input((None, None, 3)),
            layers.SeparableConv2D(4, 3, dilation_rate=2, padding="same", activation="gelu"),
            layers.Conv2DTranspose(4, 3, strides=2, padding="same"),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.UpSampling2D(),
            layers.GroupNormalization(2),
            layers.Cropping2D(1),
            layers.AveragePooling2D(3, padding="same"),
        ]
    )
    check_frozen(model, rng.normal(size=(2, 7, 9, 3)).astype(np.float32))


def text_model():
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Bidirectional(layers.GRU(4, return_sequences=True))(layers.Embedding(9, 6, mask_zero=True)(ids))
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 3)(x, x))
    return keras.Model(ids, layers.Dense(3)(layers.LSTM(5, go_backwards=True)(x)))


IDS = np.array([[3, 1, 8, 0], [2, 2, 0, 0]], np.int32)


@pytest.mark.parametrize("lower_control_flow", [False, True])
def test_a_frozen_recurrent_model_with_masks(lower_control_flow):
    check_frozen(text_model(), IDS, lower_control_flow)


def test_a_keras_export(tmp_path):
    model = text_model()
    model.export(tmp_path, verbose=False)
    ours = explorer.load(tmp_path)
    assert_same(ours.run({"ids": IDS})["output_0"], np.asarray(model(IDS)))
    assert_facts_hold(ours, {"ids": IDS}, state=ours.session().state)


def test_a_keras_model_saved_inside_a_module(tmp_path):
    module = tf.Module()
    module.model = model = text_model()
    serve = tf.function(lambda ids: model(ids), input_signature=[tf.TensorSpec([None, None], tf.int32)])
    tf.saved_model.save(module, tmp_path, serve)
    assert_same(explorer.load(tmp_path).run({"ids": IDS})["output_0"], np.asarray(model(IDS)))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_list_of_uneven_elements_is_joined(count):
    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([], tf.int32)])
    def prefixes(x, n):
        parts = tf.TensorArray(tf.float32, n, infer_shape=False, element_shape=[None, 2])
        for at in tf.range(n):
            parts = parts.write(at, x[:at])
        return parts.concat()

    inputs = {"x:0": np.eye(3, 2, dtype=np.float32), "n:0": np.array(count, np.int32)}
    model = explorer.load(prefixes.get_concrete_function().graph.as_graph_def())
    assert_same(model.run(inputs, ["Identity:0"])["Identity:0"], prefixes(*inputs.values()).numpy())
    assert_facts_hold(model, inputs)


@pytest.mark.parametrize(
    "x",
    [
        np.float32(0.1),
        np.float32([1 / 3, np.nan, 1e-9]),
        np.arange(56).reshape(2, 4, 7),
        np.eye(7) / 3,
        np.zeros((0, 2)),
    ],
)
def test_a_function_that_prints(x):
    @tf.function
    def show(x):
        tf.print("x is", x)
        return tf.strings.format("{}, {} and {}", (x, x > 0, tf.constant(["a"])))

    model = explorer.load(show.get_concrete_function(tf.constant(x)).graph.as_graph_def())
    assert model.run({"x:0": x}, ["Identity:0"])["Identity:0"] == show(x).numpy().decode()


def test_drawing_classes():
    draw = tf.function(lambda x: tf.random.categorical(x, 2, tf.int32)).get_concrete_function(tf.TensorSpec([None, 3]))
    inputs, model = {"x:0": np.float32([[0, 99, 0]])}, explorer.load(draw.graph.as_graph_def())
    assert_same(model.run(inputs)["Identity:0"], draw(inputs["x:0"]).numpy())
    assert_facts_hold(model, inputs)


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable(10.0, name="total")
        self.label = tf.Variable("größe", name="label")
        self.many = [tf.Variable(np.int64(at)) for at in range(300)]

    @tf.function(input_signature=[tf.TensorSpec([], tf.float32)])
    def add(self, x):
        total = self.total.assign_add(x).read_value()
        return {"x": total, "again": total}

    @tf.function(input_signature=[])
    def about(self):
        return {"label": self.label.read_value(), "sum": tf.add_n(self.many)}


@pytest.mark.parametrize("as_text", [False, True])
def test_a_saved_model_with_two_signatures(tmp_path, as_text):
    counter = Counter()
    tf.saved_model.save(counter, tmp_path, {"add": counter.add, "about": counter.about})
    if as_text:
        saved = saved_model_pb2.SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
        (tmp_path / "saved_model.pb").unlink()
        (tmp_path / "saved_model.pbtxt").write_text(text_format.MessageToString(saved))
    with pytest.raises(explorer.ExplorerError, match="one of 'about', 'add'"):
        explorer.load(tmp_path)
    assert explorer.load(tmp_path, signature="about").run() == {"label": "größe", "sum": 44850}
    adding = explorer.load(tmp_path, signature="add").session()
    assert [adding.run({"x": 1.5})["outputs/x"] for _ in range(2)] == [11.5, 13]


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("kind", ["checkpoint", "saved_model"])
def test_a_trained_graph_starts_from_its_checkpoint(tmp_path, use_resource, kind):
    with new_graph() as graph:
        x = v1.placeholder(tf.float32, [None, 3], name="x")
        w = v1.get_variable("w", [3, 2], initializer=v1.truncated_normal_initializer(), use_resource=use_resource)
        names = name_outputs(tf.matmul(x, w))
        running = session(graph)
        running.run(v1.global_variables_initializer())
        if kind == "checkpoint":
            path = v1.train.Saver().save(running, str(tmp_path / "model.ckpt")) + ".meta"
        else:
            path = str(tmp_path / "saved")
            v1.saved_model.simple_save(running, path, {"x:0": x}, {names[0]: graph.get_tensor_by_name(names[0])})
    inputs, model = {"x:0": np.eye(3, dtype=np.float32)}, explorer.load(path)
    assert model.inputs == ("x:0",)
    assert_same(dict(model.run(inputs)), fetch(running, names, inputs))
    assert_facts_hold(model, inputs, state=model.session().state)
