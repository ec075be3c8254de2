"""Works out how to call a decoder, and asks by name for what cannot be worked out."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from explorer.errors import InputError, suggestion
from explorer.graph import Network
from explorer.graph.dtypes import is_float
from explorer.inputs.arguments import by_name
from explorer.inputs.indexing import copies_of
from explorer.inputs.text.ports import Ports
from explorer.inputs.text.roles import Role, vocabulary_size
from explorer.phrases import listed, quoted
from explorer.solver.inference import Inference

SCORES = "scores"
"""The role of the output that scores the next token."""
_SCORES_NAME = re.compile(r"logit|score|prob", re.IGNORECASE)
_ROLES = [*map(str, Role), SCORES]


def stated_roles(network: Network, roles: Any) -> tuple[dict[str, Role], str | None]:
    """Checks the `roles` option. Returns the roles of inputs, and the output that is named as the scores."""
    of_inputs, scores = {}, None
    for name, role in by_name(roles, "roles", "inputs to what they hold").items():
        if role not in _ROLES:
            raise InputError(f"{role!r} is not a role. The roles are {quoted(_ROLES, len(_ROLES))}.")
        side, names = ("output", network.graph.outputs) if role == SCORES else ("input", network.required_inputs)
        if name not in names:
            raise InputError(f"`roles` names {name!r}, which is not an {side} of the decoder.{suggestion(name, names)}")
        if role == SCORES:
            scores = name
        else:
            of_inputs[name] = Role(role)
    return of_inputs, scores


def find_scores(inference: Inference, ports: Ports) -> str:
    """The output that has a score for each token of the vocabulary."""
    network, ids = inference.network, ports.named(Role.IDS)
    if ids is None:
        raise InputError(
            f"No input of {network.name} seems to take token ids. Its inputs are {_described(ports, ports.facts)}.",
            advice='If one does, name it, as in roles={"x": "ids"}.',
        )
    vocabulary, cached = vocabulary_size(inference, ids), {cache.output for cache in ports.caches.values()}
    found = []
    for name in network.graph.outputs:
        fact = inference.fact(name)
        if name in cached or fact.shape == () or not (fact.dtype is None or is_float(fact.dtype)):
            continue
        size, is_named = fact.shape[-1] if fact.shape else None, bool(_SCORES_NAME.search(name))
        # A vocabulary may be padded on one side. The decoder of a translator may have one of its own.
        if size == vocabulary or (is_named and (not isinstance(size, int) or 2 * size > vocabulary)):
            found.append((not is_named, name))
    if len(found) == 1 or sum(not is_unnamed for is_unnamed, _ in found) == 1:
        return min(found)[1]
    outputs = listed([f"'{name}' ({inference.fact(name)})" for name in network.graph.outputs] or ["none"])
    raise InputError(
        f"{'More than one' if found else 'No'} output of {network.name} seems to score the tokens of a vocabulary, "
        f"as that of a decoder does. Its outputs are {outputs}.",
        advice='Give a decoder, with its encoder if it has one; or name the output, as in roles={"y": "scores"}.',
    )


def check_callable(network: Network, ports: Ports, supplied: Collection[str]) -> None:
    """Raises unless every input has a role or is `supplied`, and it is known how the cache takes new tokens."""
    filled = {name for name, role in ports.roles.items() if role not in (Role.SOURCE_STATES, Role.SOURCE_MASK)}
    missing = [name for name in ports.facts if name not in filled and name not in supplied]
    missing = [name for name in missing if not network.values[name].declared.optional]
    if shapeless := [name for name in missing if name in ports.caches]:
        raise InputError(
            f"The shape of the empty cache is not known for {_described(ports, shapeless)}.",
            advice=f"Give each its first value, as in inputs={{{shapeless[0]!r}: np.zeros((1, heads, 0, size))}}.",
        )
    if missing:
        raise InputError(
            f"It is not known what {network.name} takes as {_described(ports, missing)}.",
            advice=f"Give a value, as in inputs={{{missing[0]!r}: array}}; a role, as in "
            f'roles={{{missing[0]!r}: "mask"}}; or the output that feeds it, as in feedback={{"y": {missing[0]!r}}}.',
        )
    if ports.remembers and (length := ports.fixed_length() or 1) > 1:
        raise InputError(
            f"{network.name} has a cache, but takes exactly {length} tokens in each call, so it cannot add one.",
            advice="Export it with a dynamic sequence length, or a length of 1.",
        )
    if ports.fixed_length(Role.MASK) and ports.remembers and not _writes_in_place(network, ports):
        raise InputError(
            f"The cache of {network.name} has a fixed length, and it is not known where new tokens go in it.",
            advice="Export it with a dynamic cache, or make the calls yourself with model.session(feedback=...).",
        )


def _writes_in_place(network: Network, ports: Ports) -> bool:
    """Whether a cache of fixed length is filled from its start, as opposed to being shifted to make room."""
    copies = (copy for name in ports.caches for copy in copies_of(network, name))
    users = {node.op_type for copy in copies for node in network.consumers[copy]}
    return any(op_type == "GroupQueryAttention" or "Scatter" in op_type for op_type in users)


def _described(ports: Ports, names: Collection[str]) -> str:
    return listed([f"'{name}' ({ports.facts[name]})" for name in names] or ["none"])
