"""Exports a Keras model as a SavedModel, with its stack traces."""

from __future__ import annotations

import shutil
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from explorer.errors import InputError, ModelError
from explorer.formats.exporting import Export
from explorer.graph.locations import SourceLine, SourceLocation


def export_keras(model: Any, example: Any) -> Export:
    """A model that declares its inputs needs no example. With one, only the first axis of each input is left free."""
    try:
        import tensorflow as tf
    except ImportError:
        raise ModelError("Keras needs TensorFlow to write a SavedModel.", advice="Install tensorflow.") from None
    if isinstance(example, tuple | list) and len(example) == 1:
        (example,) = example
    arrays = [] if example is None else [np.asarray(each) for each in keras.tree.flatten(example)]
    if (structure := _declared_inputs(model)) is not None:
        specs = [tf.TensorSpec(each.shape, each.dtype, each.name) for each in keras.tree.flatten(structure)]
    elif example is not None:
        structure = example
        names = sorted(example) if isinstance(example, Mapping) else [f"input_{at}" for at in range(len(arrays))]
        arrays = [each.astype(model.input_dtype) if each.dtype == np.float64 else each for each in arrays]
        shapes = [(None, *each.shape[1:]) if each.ndim else () for each in arrays]
        specs = list(map(tf.TensorSpec, shapes, (each.dtype for each in arrays), names))
    else:
        raise InputError(
            f"The Keras model '{model.name}' declares no inputs, so it can only be exported with an example.",
            advice="Give one, as in explorer.load(model, example=x).",
        )
    with tempfile.TemporaryDirectory() as folder:
        try:
            if not model.built:
                model(keras.tree.pack_sequence_as(structure, arrays))
            archive = keras.export.ExportArchive()
            archive.track(model)
            archive.add_endpoint("serving_default", model.__call__, [keras.tree.pack_sequence_as(structure, specs)])
            options = tf.saved_model.SaveOptions(save_debug_info=True)
            archive.write_out(f"{folder}/model", options=options, verbose=False)
        except Exception as error:
            raise ModelError(f"Keras cannot export '{model.name}'. {_describe_failure(error)}") from error
        packed = Path(shutil.make_archive(f"{folder}/model", "tar", folder, "model")).read_bytes()
    description = f"an export of the Keras model '{model.name}' as a SavedModel, not the model itself"
    by_name = dict(zip((spec.name for spec in specs), arrays, strict=False))
    return Export(packed, model.name, description, example if isinstance(example, Mapping) else by_name)


def _declared_inputs(model: Any) -> Any:
    """The inputs of a functional or sequential model, nested as its call takes them. None for any other model."""
    if not (inputs := getattr(model, "inputs", None)):
        return None
    return inputs[0] if isinstance(model, keras.Sequential) and len(inputs) == 1 else model.input


def _describe_failure(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]  # the first is our own
    location = SourceLocation.of("", (SourceLine(each.filename, each.lineno or 0, each.line or "") for each in frames))
    place = f" at {location.with_code}" if location and location.frame and not location.frame.is_library else ""
    return f"It fails{place} with {type(error).__name__}: {error}"
