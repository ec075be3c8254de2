"""The op table of TFLite. Each module of this package has a `TABLE` of entries."""

from explorer.formats.op_table import OpTable, entries_in

TFLITE = OpTable("tflite", *entries_in(__name__), types="I:int32|int64 J:int32|int64")
