"""The op table of TensorFlow. Each module of this package has a `TABLE` of entries.

Type and count variables have the names of TensorFlow's attributes. All widths of a class of dtypes are allowed, because
releases keep adding some. Outputs have names where there are several, because functions refer to them by name.
"""

from __future__ import annotations

import re

from explorer.formats.op_table import OpTable, entries_in

_INDEX_TYPES = """Index Taxis Tblock_shape Tcrops Tdim TI Tidx Tindex Tindices Tk Tlabels Tlen Tmultiples Tnumsegments
    Tpaddings Tperm Tshape Tshift index_type out_idx out_type output_type shape_type"""

TENSORFLOW = OpTable(
    "tensorflow", *entries_in(__name__), types=" ".join(f"{name}:int" for name in _INDEX_TYPES.split())
)

_EXTERNAL_IO = re.compile(
    r"^(Save|Restore|MergeV2Checkpoints|LoadAndRemap|GenerateVocab|ImmutableConst|Abort|Collective|Rpc|TryRpc|Write)"
    r"|PyFunc|Queue|Reader|Dataset|Iterator|SummaryWriter|File(?!name)|^_?(Host)?(Send|Recv)$"
)


def does_external_io(op_type: str) -> bool:
    """Whether an op type that is not in the table deals with files, Python code, queues or other processes."""
    return bool(_EXTERNAL_IO.search(op_type))
