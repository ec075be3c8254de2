"""How much each solver resolves, and how often it is wrong: `python -m benchmarks.solver_accuracy`.

The method is in tests/corpus/README.md. The exit status is not 0 if ours misses a target.
"""

from __future__ import annotations

import contextlib
import io
import logging
import sys
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnx_ir
import onnx_shape_inference
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

import explorer
from benchmarks.published import MINILM, PIPER, RESNET, SILERO, Inputs
from tests.support.corpus import cases
from tests.support.oracle import assert_facts_hold
from tests.support.scoring import Score, our_claims, score, stripped, true_types

Claims = dict[str, tuple[Any, Any]]
Trial = tuple[onnx.ModelProto, list[Inputs]]


def declared(proto: onnx.ModelProto) -> Claims:
    claims: Claims = {}
    for info in (*proto.graph.value_info, *proto.graph.output):
        tensor = info.type.tensor_type
        sizes = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
        claims[info.name] = dtype, sizes if tensor.HasField("shape") else None
    return claims


def by_onnx_shape_inference(proto: onnx.ModelProto) -> Claims:
    return declared(onnx_ir.to_proto(onnx_shape_inference.infer_symbolic_shapes(onnx_ir.from_proto(proto))))


SOLVERS: dict[str, Callable[[onnx.ModelProto], Claims]] = {
    "explorer": our_claims,
    "onnx": lambda proto: declared(onnx.shape_inference.infer_shapes(proto, data_prop=True)),
    "onnx-shape-inference": by_onnx_shape_inference,
    "onnxruntime": lambda proto: declared(SymbolicShapeInference.infer_shapes(proto, auto_merge=True)),
}


def contest(title: str, trials: list[Trial]) -> Score:
    """Prints each solver's score, and gives ours."""
    totals = dict.fromkeys(SOLVERS, Score())
    for proto, runs in trials:
        truths = true_types(proto, runs)
        for name, solve in SOLVERS.items():
            try:
                # onnxruntime's solver prints, and writes a file, when it gives up.
                with (
                    TemporaryDirectory() as scratch,
                    contextlib.chdir(scratch),
                    contextlib.redirect_stdout(io.StringIO()),
                ):
                    claims = solve(stripped(proto))
            except Exception:
                claims = {}
                totals[name] += Score(crashes=1)
            totals[name] += score(claims, proto, runs, truths)
    print(f"{title}: {totals['explorer'].dynamic} dynamic tensors")
    for name, total in totals.items():
        share = total.resolved / max(total.dynamic, 1)
        print(f"  {name:<22} {share:6.1%} resolved, {len(total.false)} false, {total.crashes} crashes")
    return totals["explorer"]


def resized(inputs: Inputs, shape: tuple[int, ...]) -> Inputs:
    return {name: np.resize(array, shape) for name, array in inputs.items()}


def resnet_of_any_size() -> Trial:
    """The file fixes every size, so nothing would be dynamic. Its last Reshape holds the batch at 1."""
    proto = onnx.load(RESNET.path)
    dims = proto.graph.input[0].type.tensor_type.shape.dim
    dims[2].dim_param, dims[3].dim_param = "height", "width"
    return proto, [resized(RESNET.inputs, (1, 3, *size)) for size in ((224, 224), (197, 210))]


def check_published() -> bool:
    """Every fact holds for every value computed, in bodies too, and no size is lost."""
    is_met = True
    for published in (MINILM, RESNET, PIPER, SILERO):
        model = explorer.load(published.path)
        solution = assert_facts_hold(model, published.inputs)
        facts = [solution.fact(name) for name, value in model.network.values.items() if value.owner is None]
        lost = sum(fact.shape is None or any(map(solution.symbols.is_lost, fact.shape)) for fact in facts)
        named = sorted({name for fact in facts for name in fact.symbols if not solution.symbols.is_input(name)})
        print(f"{published}: no false fact; {lost} of {len(facts)} values unresolved; data-dependent symbols: {named}")
        is_met &= lost == 0
    return is_met


def main() -> int:
    logging.disable()
    corpus = contest("Corpus", [(onnx.load(case.path), [inputs for inputs, _ in case.runs]) for case in cases("onnx")])
    minilm = contest("MiniLM", [(onnx.load(MINILM.path), [resized(MINILM.inputs, size) for size in ((1, 9), (3, 20))])])
    resnet = contest("ResNet-50", [resnet_of_any_size()])
    shares = ((corpus, 0.96), (minilm, 1), (resnet, 1))
    is_met = all(
        found.resolved >= share * found.dynamic and not found.false and not found.crashes for found, share in shares
    )
    return 0 if check_published() and is_met else 1


if __name__ == "__main__":
    sys.exit(main())
