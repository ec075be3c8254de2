"""Weights that a model keeps in variables, as a SavedModel does, and values that only cross the boundary of a call."""

from __future__ import annotations

import weakref
from collections.abc import Mapping

from explorer.analysis.compare.constants import constant_names
from explorer.analysis.stored_tensors import stored_tensor
from explorer.graph import Array, Call, Network
from explorer.graph.edges import edges_into
from explorer.graph.pruning import demanded
from explorer.graph.traversal import copy_chain
from explorer.ops.state.variables import Declared, ReadState, WriteState

_READS: weakref.WeakKeyDictionary[Network, Mapping[str, Array]] = weakref.WeakKeyDictionary()


def originals(network: Network, name: str) -> list[str]:
    """The value, then each value that it is a plain copy of, into and out of calls."""
    chain = copy_chain(network, name)
    while (call := network.maker(chain[-1])) and isinstance(call.op, Call):
        if not (sources := [edge.source for edge in edges_into(network, chain[-1]) if edge.passes_value]):
            break
        chain += copy_chain(network, sources[0])
    return chain


def weight_names(network: Network) -> set[str]:
    """The constants, and the reads of saved variables that no run changes."""
    return constant_names(network) | _saved_reads(network).keys()


def weight_tensor(network: Network, name: str) -> Array | None:
    saved = _saved_reads(network)
    return saved[name] if name in saved else stored_tensor(network, name)


def _saved_reads(network: Network) -> Mapping[str, Array]:
    if network not in _READS:
        _READS[network] = _find_saved_reads(network)
    return _READS[network]


def _find_saved_reads(network: Network) -> dict[str, Array]:
    if not network.needs_initialising:  # other formats start their variables in a run
        return {}
    nodes = [node for top in demanded(network, network.graph.outputs, ()) for node in top.walk()]
    reads = [node for node in nodes if isinstance(node.op, ReadState) and node.op.then is None and node.inputs]
    if not reads or any(isinstance(node.op, WriteState) for node in nodes):
        return {}
    state, found = network.saved_state(), {}
    for node in reads:
        declaration = getattr(network.producer(originals(network, node.inputs[0])[-1]), "op", None)
        if isinstance(declaration, Declared) and declaration.handle.key in state:
            found[node.outputs[0]] = state[declaration.handle.key]
    return found
