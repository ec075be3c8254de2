"""Writes ops.md from the formats' own tables: `python docs/make_ops_table.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from onnx import defs, helper
from onnx.reference import ReferenceEvaluator

from explorer.formats.onnx.tables import NEWEST_OPSET, fallbacks, onnx_table
from explorer.formats.openvino.tables import OPENVINO
from explorer.formats.tensorflow.tables import TENSORFLOW
from explorer.formats.tflite.tables import TFLITE
from explorer.graph import Provider

PAGE = Path(__file__).with_name("ops.md")

INTRODUCTION = f"""\
# Ops

<!-- Written by docs/make_ops_table.py. Run that rather than editing this page. -->

An op's *rule* infers dtypes, shapes and small values. Its *kernel* computes.

| Provider | Rule | Kernel |
|---|---|---|
| ours | Symbolic, works in both directions, and states what the node requires. | Vectorised NumPy. |
| fallback | onnx's shape inference: forwards only, no arithmetic on symbols. | `onnx.reference`, which is slower. |
| none | The outputs are unknown, and solving goes on. | A run stops at the node with an error. |

An op that is not listed has neither; `explorer.register_op` supplies them. For ONNX, the tables hold from opset 7 to
{NEWEST_OPSET}, and a version of an op that came later goes to the fallback.
"""


class Row(NamedTuple):
    op_type: str
    rule: Provider
    kernel: Provider


def reference_runs(schema: defs.OpSchema) -> bool:
    node = helper.make_node(schema.name, [], ["y"], domain=schema.domain)
    try:
        ReferenceEvaluator(node, opsets={schema.domain: schema.since_version})
    except Exception as error:  # a bare node also lacks its attributes, which is beside the point
        return not isinstance(error, NotImplementedError) or schema.has_function
    return True


def onnx_rows(domain: str) -> Iterator[Row]:
    ours = onnx_table(domain).schemas.keys() - " ".join(fallbacks.TABLE).split()
    yield from (Row(op_type, Provider.OURS, Provider.OURS) for op_type in ours)
    for schema in defs.get_all_schemas():
        if schema.domain == domain and schema.name not in ours:
            yield Row(
                schema.name,
                Provider.FALLBACK if schema.has_type_and_shape_inference_function else Provider.NONE,
                Provider.FALLBACK if reference_runs(schema) else Provider.NONE,
            )


def openvino_rows() -> Iterator[Row]:
    """Each type with the opsets in which its versions came. The reader itself deals with those added here."""
    own = {("Assign", 3), ("Assign", 6), ("Const", 1), ("If", 8), ("Loop", 5), ("ReadValue", 3), ("ReadValue", 6)}
    own.add(("TensorIterator", 1))
    known = own | {(op_type, since) for op_type, versions in OPENVINO.schemas.items() for since in versions}
    for op_type in dict(sorted(known)):
        versions = ", ".join(str(version) for other, version in sorted(known) if other == op_type)
        yield Row(f"{op_type} ({versions})", Provider.OURS, Provider.OURS)


def sections() -> dict[str, list[Row]]:
    domains = ("", "ai.onnx.ml", "com.microsoft", "ai.onnx.preview", "ai.onnx.preview.training")
    found = {f"ONNX: {domain or 'ai.onnx'}": sorted(onnx_rows(domain)) for domain in domains}
    found["TensorFlow"] = [Row(op_type, Provider.OURS, Provider.OURS) for op_type in sorted(TENSORFLOW.schemas)]
    found["OpenVINO IR"] = list(openvino_rows())
    found["TFLite"] = [
        Row(op_type, Provider.OURS, Provider.OURS) for op_type in sorted([*TFLITE.schemas, "VAR_HANDLE"])
    ]
    return found


def page() -> str:
    lines = [INTRODUCTION]
    for title, rows in sections().items():
        ours = sum(row.rule is row.kernel is Provider.OURS for row in rows)
        lines += [f"## {title}", "", f"Ours: {ours} of {len(rows)}.", "", "| Op | Rule | Kernel |", "|---|---|---|"]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
