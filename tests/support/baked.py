"""The cases of the corpus that have a batch size baked in."""

import numpy as np

from tests.support.corpus import case
from tests.support.oracle import assert_same, onnxruntime_run

BAKED_CASES = ["baked_batch_reshape", "baked_batch_minus_one"]


def assert_runs_at_another_batch_size(name, repaired):
    """In onnxruntime, the file `repaired` gives five images what the original gives each of them alone."""
    images = np.random.default_rng(7).standard_normal((5, 3, 8, 8)).astype(np.float32)
    alone = [onnxruntime_run(case(name).path, {"image": image[None]})["classes"] for image in images]
    assert_same(onnxruntime_run(repaired, {"image": images})["classes"], np.concatenate(alone))
