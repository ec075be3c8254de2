"""What a decoder is given in one call, and what it is given in the call after."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.generation.choice import as_logits
from explorer.analysis.generation.decoders import find_scores
from explorer.errors import InputError
from explorer.graph import Array
from explorer.inputs.text.ports import Ports, find_ports
from explorer.inputs.text.roles import Role
from explorer.inputs.text.seen import Tokens
from explorer.inputs.text.tokenizer import Encoding
from explorer.phrases import count
from explorer.solver.inference import Inference


def plain_row(ids: Sequence[int]) -> Encoding:
    return Encoding(list(ids), [0] * len(ids))


def has_room(ports: Ports, tokens: int) -> bool:
    room = ports.fixed_length(Role.MASK if ports.remembers else Role.IDS)
    return room is None or tokens <= room


def call_inputs(ports: Ports, tokens: Sequence[int], cached: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs for the tokens after the `cached` ones. The constants in `given` are in the session already."""
    new = tokens[cached:]
    arrays = ports.for_tokens([plain_row(new)], cached)
    computed = {name: each(cached, len(new)) for name, each in given.items() if callable(each)}
    return {name: array for name, array in arrays.items() if name not in given} | computed


def last_logits(scores: Array, new: int) -> Array:
    """The scores after the last of the `new` tokens of a call. Any later rows are for padding."""
    rows = scores.reshape(-1, scores.shape[-1])
    return as_logits(rows[min(new, len(rows)) - 1])


class NextToken(NamedTuple):
    """How a session of a decoder goes on by one token. `choose` takes logits and the position of the new token."""

    ports: Ports
    scores: str
    given: Mapping[str, Any] = {}
    choose: Callable[[Array, int], int] = lambda logits, _position: int(logits.argmax())

    @classmethod
    def greedy(cls, inference: Inference, feedback: Mapping[str, str]) -> NextToken | None:
        """For a session that no generation made. None unless it carries a decoder's whole cache."""
        ports = find_ports(inference, feedback=feedback)
        if not ports.remembers or ports.batch_last or ports.caches.keys() - set(feedback.values()):
            return None
        try:
            return cls(ports, find_scores(inference, ports))
        except InputError:
            return None

    def inputs(self, seen: Tokens, last: Mapping[str, Any], read: Callable[[str], Any]) -> dict[str, Any] | None:
        """The inputs that change after a call with these tokens, inputs and values. None if they are unknown."""
        ports = self.ports
        tokens, mask = list(seen.all or ()), last.get(ports.named(Role.MASK) or "")
        if not tokens or np.size(last[ports.named(Role.IDS) or ""]) != len(seen.new):
            return None
        if (ports.fixed_length() or 1) > 1:  # only the mask tells the tokens from the padding
            if mask is None:
                return None
            tokens = tokens[: np.count_nonzero(mask)]
        if not has_room(ports, len(tokens) + 1):
            raise InputError(f"There is no next token: the model has room for only {count(len(tokens), 'token')}.")
        token = self.choose(last_logits(read(self.scores), len(tokens) - len(seen.past or ())), len(tokens))
        return call_inputs(ports, [*tokens, token], len(tokens) if ports.remembers else 0, self.given)
