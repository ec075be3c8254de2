"""Measures how often a guilty site is ranked first, beside onnxruntime's quantisation debugger.

    python -m benchmarks.sensitivity [FIRST_SEED]

The cases are in `planted_cases.py`. Both tools get the same samples, which the calibration did not see.
"""

from __future__ import annotations

import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnxruntime
from onnxruntime.quantization import qdq_loss_debug as debug

import explorer
from benchmarks.measuring import report
from benchmarks.planted_cases import FAULTS, Case, Reader, planted
from benchmarks.published import Inputs

CASES, SAMPLES = 40, 4
TOOLS = ("sensitivity", "qdq_err", "xmodel_err")


def debugger_suspects(case: Case, plain: Path, quantised: Path, samples: list[Inputs]) -> dict[str, set[str]]:
    """For each of qdq_loss_debug's two measures, the activation or weight with the lowest SQNR."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    activations = []
    for path in (quantised, plain):
        debug.modify_model_output_intermediate_tensors(path, augmented := path.with_suffix(".all.onnx"))
        activations.append(debug.collect_activations(str(augmented), Reader(samples), options))
    errors = debug.compute_activation_error(debug.create_activation_matching(*activations))
    # Only the layers' weights: its int8 arithmetic overflows on other constants, which would then always come first.
    matches = debug.create_weight_matching(str(plain), str(quantised))
    weights = debug.compute_weight_error({name: matches[name] for name in case.candidates if name in matches})
    tables = {tool: weights | {name: each[tool] for name, each in errors.items() if tool in each} for tool in TOOLS[1:]}
    return {tool: {min(table, key=table.__getitem__)} for tool, table in tables.items()}


def main(first_seed: int = 1000) -> int:
    logging.disable(logging.WARNING)  # the quantiser recommends preprocessing each time
    missed = 0
    for fault in FAULTS:
        right = Counter[str]()
        for seed in range(first_seed, first_seed + CASES):
            case = planted(fault, seed)
            with tempfile.TemporaryDirectory() as folder:
                paths, samples = case.write(Path(folder)), case.samples(SAMPLES)
                suspects = debugger_suspects(case, *paths, samples)
                suspects["sensitivity"] = set(explorer.sensitivity(*paths, samples).ranking[0].sites)
            right.update(tool for tool in TOOLS if suspects[tool] & case.guilty)
            if not suspects["sensitivity"] & case.guilty:
                print(f"  seed {seed}: {sorted(suspects['sensitivity'])} came before {sorted(case.guilty)}")
        print(f"{fault:24}", *(f"{tool} {right[tool]} of {CASES}" for tool in TOOLS), sep="  ")
        missed += CASES - right["sensitivity"]
    return 0 if report("Cases in which no guilty site is first", 100 * missed / (CASES * len(FAULTS)), 5, "%") else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
