"""Which op each TensorFlow node is."""

from __future__ import annotations

import re

from explorer.formats.tensorflow.tables import control, elementwise, indexing, layers, reductions, shapes, state

FORMS = {
    op_type: form
    for module in (control, elementwise, indexing, layers, reductions, shapes, state)
    for op_types, form in module.TABLE.items()
    for op_type in op_types.split()
}

_OUTSIDE = re.compile(
    r"^(Save|Restore|MergeV2Checkpoints|LoadAndRemap|GenerateVocab|ImmutableConst|Abort|Collective|Rpc|TryRpc|Write)"
    r"|PyFunc|Queue|Reader|Dataset|Iterator|SummaryWriter|File(?!name)|^_?(Host)?(Send|Recv)$"
)


def touches_outside(op_type: str) -> bool:
    """Whether it deals with files, Python code, queues or other processes."""
    return op_type not in FORMS and bool(_OUTSIDE.search(op_type))
