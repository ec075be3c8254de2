"""The op table of OpenVINO IR. Each module of this package has a `TABLE` of entries, named as in the specification."""

from explorer.formats.op_table import OpTable, entries_in

_FLOAT = "float|float8_e4m3fn|float8_e5m2|float4_e2m1fn"

OPENVINO = OpTable("openvino", *entries_in(__name__), types=f"F:{_FLOAT} N:{_FLOAT}|int W:int|bool", newest_opset=17)
