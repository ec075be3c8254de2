"""Keras models as arguments of `load`, and the source lines that TensorFlow records."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

import explorer
from explorer.errors import InputError, ModelError

X = np.random.default_rng(0).standard_normal((3, 4)).astype("float32")


class Gate(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(2, name="projection")

    def call(self, x):
        return tf.sin(self.dense(x))


class Broken(keras.Model):
    def call(self, x):
        return x.numpy()


def last_line(function):
    lines, start = inspect.getsourcelines(function)
    return start + len(lines) - 1


def test_a_sequential_model_needs_no_example():
    layers = [
        keras.Input((4,)),
        keras.layers.Dense(5, name="hidden"),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.5),
    ]
    source = keras.Sequential(layers, name="net")
    model = explorer.load(source)
    assert "an export of the Keras model 'net'" in repr(model) and explorer.compare(model, source(X), X).agrees
    (product,) = (node.location for node in model.nodes if node.op_type == "MatMul")
    assert "hidden" in product.module and product.frame.file_name == "dense.py"


def test_a_functional_model_keeps_the_names_of_its_inputs():
    inputs = {"b": keras.Input((4,), name="b"), "a": keras.Input((4,), name="a")}
    model = explorer.load(
        keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="ones")(inputs["a"] - inputs["b"]))
    )
    (result,) = model.run({"a": X, "b": 2 * X}).values()
    np.testing.assert_allclose(result, -X.sum(1, keepdims=True), rtol=1e-5)


def test_a_subclassed_model_is_exported_with_an_example_and_has_the_users_lines():
    with pytest.raises(InputError, match="example="):
        explorer.load(Gate())
    source = Gate()
    model = explorer.load(source, example=(X,))
    assert explorer.compare(model, source(X[:2]), X[:2]).agrees
    assert {node.location[:2] for node in model.nodes if node.op_type in ("Sin", "MatMul")} == {
        (__file__, last_line(Gate.call))
    }
    assert "keras_export" not in str([node.location for node in model.nodes])
    np.testing.assert_array_equal(*model.network.example.values(), X)


def test_a_failed_export_names_the_users_line():
    with pytest.raises(ModelError, match=rf"test_keras_objects\.py:{last_line(Broken.call)}"):
        explorer.load(Broken(), example=X)
