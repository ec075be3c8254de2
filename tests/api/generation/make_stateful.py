"""Writes stateful.xml and stateful.bin with OpenVINO itself, in the form that optimum-intel gives a decoder."""

import io
from pathlib import Path

import numpy as np
import openvino as ov
from openvino import opset13 as ops
from openvino._offline_transformations import apply_make_stateful_transformation

from tests.support import decoders

if __name__ == "__main__":
    model = ov.convert_model(io.BytesIO(decoders.cached().SerializeToString()))
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    beams.output(0).get_tensor().set_names({"beam_idx"})
    model.add_parameters([beams])
    caches = {f"past_key_values.0.decoder.{part}": f"present.0.decoder.{part}" for part in ("key", "value")}
    for name in caches:
        readers = model.input(name).get_target_inputs()
        reordered = ops.gather(model.input(name), beams, 0)
        for reader in readers:
            reader.replace_source_output(reordered.output(0))
    apply_make_stateful_transformation(model, caches)
    batch = ops.gather(ops.shape_of(model.input("input_ids")), [0], 0)
    for node in model.get_ops():
        if node.get_type_name() == "ReadValue":
            shape = ops.concat([batch, ops.constant([1, 0, decoders.WIDTH], np.int64)], 0)
            node.set_arguments([ops.broadcast(ops.constant(0, np.float32), shape)])
    model.validate_nodes_and_infer_types()
    ov.save_model(model, Path(__file__).with_name("stateful.xml"), compress_to_fp16=False)
