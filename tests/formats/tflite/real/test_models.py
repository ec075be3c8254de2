"""Keras models as TensorFlow's converter writes them, against LiteRT's reference kernels."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import explorer
from tests.formats.tflite.real.litert import call, reference
from tests.support.oracle import assert_facts_hold, assert_same


def exported(model, folder):
    """A SavedModel with a batch of 1, and samples for it."""
    shape, dtype = (1, *model.input_shape[1:]), model.inputs[0].dtype
    model.export(folder, input_signature=[tf.TensorSpec(shape, dtype, "x")], verbose=False)
    rng = np.random.default_rng(0)
    return str(folder), [rng.uniform(0, 1 if dtype == "float32" else 20, shape).astype(dtype) for _ in range(2)]


def converter_for(folder, samples, form):
    converter = tf.lite.TFLiteConverter.from_saved_model(folder)
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form in ("int8", "int16"):
        converter.representative_dataset = lambda: ([sample] for sample in samples)
    if form == "int16":
        sets = tf.lite.OpsSet
        converter.target_spec.supported_ops = [
            sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            sets.TFLITE_BUILTINS,
        ]
    return converter


def assert_every_tensor_agrees(content, sample, tolerance=1e-3):
    """Integers must be equal. Floats may differ by a share of the tensor's largest element."""
    model, interpreter = explorer.load(content), reference(content, experimental_preserve_all_tensors=True)
    call(interpreter, [sample])
    places = {details["name"]: details["index"] for details in interpreter.get_tensor_details()}
    names = [name for node in model.network.graph.nodes for name in node.outputs]
    if any(node.bodies for node in model.nodes):  # LiteRT frees the tensors around a loop
        names = list(model.outputs)
    for name, actual in model.run({"x": sample}, names).items():
        value = model.network.values[name]
        if isinstance(actual, np.ndarray) and actual.size and (stored_name := (*value.aliases, name)[0]) in places:
            expected = np.asarray(interpreter.get_tensor(places[stored_name]))
            assert_same(actual, expected, 0, 1e-6 + tolerance * np.abs(expected.astype(float)).max(), name)
    assert_facts_hold(model, {"x": sample})
    assert not model.infer().conflicts


@pytest.mark.parametrize("name", ["MobileNetV2", "EfficientNetB0"])
def test_a_full_size_application_agrees_in_every_tensor_in_float_and_int8(name, tmp_path):
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None)
    for layer in model.layers:  # with statistics of real batches, the signal neither dies nor explodes
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model.layers[-1].kernel.assign(30 * model.layers[-1].kernel)  # LiteRT aborts on an int8 softmax of 512 equal scores
    model(np.random.default_rng(1).random((2, 224, 224, 3), np.float32), training=True)
    folder, samples = exported(model, tmp_path)
    for form in ("float", "int8"):
        assert_every_tensor_agrees(converter_for(folder, samples, form).convert(), samples[0], 5e-3)


def recurrent():
    x = keras.Input((5, 6))
    y = layers.Bidirectional(layers.LSTM(20, return_sequences=True))(x)
    return keras.Model(x, layers.SimpleRNN(4)(layers.GRU(20, return_sequences=True)(y)))


def transformer():
    ids = keras.Input((6,), dtype="int32")
    x = layers.Embedding(40, 32)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True))
    return keras.Model(ids, layers.Dense(9, "log_softmax")(layers.Dense(40, "gelu")(x)))


def segmenter():
    x = keras.Input((16, 16, 3))
    y = layers.SeparableConv2D(32, 3, padding="same", dilation_rate=2, activation="hard_swish")(x)
    y = layers.Conv2DTranspose(8, 3, 2, "same", activation="swish")(
        layers.MaxPooling2D()(layers.PReLU(shared_axes=[1, 2])(y))
    )
    y = layers.UpSampling2D(interpolation="bilinear")(layers.ZeroPadding2D()(layers.Concatenate()([x, y])))
    return keras.Model(x, layers.UnitNormalization()(layers.Conv2D(4, 1, activation="tanh")(y)))


@pytest.mark.parametrize(
    ("build", "forms"),
    [(recurrent, "float dynamic"), (transformer, "float dynamic int8"), (segmenter, "float dynamic int8 int16")],
)
def test_a_converted_model_agrees_in_every_tensor(build, forms, tmp_path):
    keras.utils.set_random_seed(0)
    folder, samples = exported(build(), tmp_path)
    for form in forms.split():
        # A float that differs in its last bit can round to another code in a dynamic-range layer.
        assert_every_tensor_agrees(
            converter_for(folder, samples, form).convert(), samples[0], 2e-2 if form == "dynamic" else 1e-3
        )


def test_the_quantiser_leaves_out_the_nodes_that_a_study_excludes(tmp_path):
    keras.utils.set_random_seed(0)
    folder, samples = exported(segmenter(), tmp_path)
    plain, quantised = (explorer.load(converter_for(folder, samples, form).convert()) for form in ("float", "int8"))
    study = explorer.sensitivity(plain, quantised, [{"x": sample} for sample in samples])
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=list(study.exclude(count=3)))
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter_for(folder, samples, "int8"),
        debug_dataset=lambda: ([each] for each in samples),
        debug_options=options,
    )
    mixed = explorer.load(debugger.get_nondebug_quantized_model())

    def quantised_nodes(model):
        values = model.network.values
        return [node for node in model.nodes if node.op_type != "QUANTIZE" and values[node.outputs[0]].quantisation]

    assert len(quantised_nodes(mixed)) <= len(quantised_nodes(quantised)) - 3
