"""Element dependence: which elements an op reads to make an element of its result, and with what arithmetic.

An op states this in `Operation.dependence` and `Operation.formula`, or opens into other ops in `Operation.parts`.
This package has the vocabulary for those three methods.
"""

from explorer.graph.elements.expressions import (
    Apply,
    Expression,
    Fold,
    Index,
    Named,
    Noted,
    Number,
    Stack,
    apply,
    as_dtype,
)
from explorer.graph.elements.links import (
    Groups,
    Link,
    Prefix,
    Table,
    along,
    broadcast,
    copies,
    everywhere,
    indexed,
    pairs,
    reshaped,
    unread,
)
from explorer.graph.elements.tensors import Do, Earlier, Read, Tensor
