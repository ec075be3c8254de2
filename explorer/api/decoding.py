"""Makes the calls of a generation: the encoder's, and then the decoder's for one token after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.generation.choice import as_logits
from explorer.analysis.generation.decoders import check_callable, find_scores, stated_roles
from explorer.analysis.generation.prompt import media_inputs, prompt_ids
from explorer.api.model import Model
from explorer.api.session import Session
from explorer.errors import InputError
from explorer.graph import Array
from explorer.graph.dtypes import is_float
from explorer.inputs.preparation import prepare_inputs
from explorer.inputs.text.caches import output_for
from explorer.inputs.text.ports import Ports, find_ports
from explorer.inputs.text.roles import Role, vocabulary_size
from explorer.inputs.text.seen import Tokens
from explorer.inputs.text.tokenizer import Encoding, Tokenizer
from explorer.phrases import count


class Source(NamedTuple):
    """What a decoder is conditioned on."""

    ids: tuple[int, ...] = ()
    """The prompt, if it is text."""
    arrays: Mapping[str, Any] = {}
    """The outputs of the encoder; or, for a graph that holds its own encoder, the inputs for the prompt."""
    session: Session | None = None
    """The encoder's session, which has made one call."""


class Decoder:
    """A model that scores the next token, and what is known of its inputs."""

    def __init__(self, model: Model, roles: Any = None, feedback: Any = None) -> None:
        inference = model._inference()
        stated, scores = stated_roles(model.network, roles)
        self.model = model
        self.ports = find_ports(inference, stated, model.session(feedback=feedback).feedback)
        self.scores = scores if scores and self.ports.named(Role.IDS) else find_scores(inference, self.ports)

    @property
    def needs_encoder(self) -> bool:
        has_cross_cache = any(cache.is_cross for cache in self.ports.caches.values())
        return has_cross_cache or self.ports.named(Role.SOURCE_STATES) is not None

    def ids_of(self, prompt: Any, role: Role = Role.IDS) -> list[int]:
        return _ids_for(self.model, self.ports.named(role) or "", prompt, self.model.tokenizer)

    def has_room_for(self, tokens: int) -> bool:
        room = self.ports.fixed_length(Role.MASK if self.ports.remembers else Role.IDS)
        return room is None or tokens <= room

    def inputs_for(self, tokens: Sequence[int], cached: int, given: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs for the tokens after the `cached` ones. The constants in `given` are in the session already."""
        new = tokens[cached:]
        arrays = self.ports.for_tokens([_plain(new)], cached)
        functions = {name: each for name, each in given.items() if callable(each) and name in self.model.inputs}
        computed = {name: function(cached, len(new)) for name, function in functions.items()}
        return {name: array for name, array in arrays.items() if name not in given} | computed

    def own_source(self, prompt: Any, given: Mapping[str, Any]) -> Source | None:
        """The prompt as inputs, if the graph holds an encoder too."""
        if self.ports.named(Role.SOURCE_IDS):
            return Source(tuple(self.ids_of(prompt, Role.SOURCE_IDS)))
        media = [name for name in ("input_features", "pixel_values") if name in _unknown(self.ports, given)]
        return Source((), media_inputs(self.model.network, media[0], prompt)) if media else None

    def open(self, source: Source, given: Mapping[str, Any], earlier: Mapping[str, Any]) -> Session:
        """A session whose state holds the first cache and all constant inputs. `earlier` are a first call's outputs."""
        ports, network = self.ports, self.model.network
        held = self._conditioning(source, given) | {name: given[name] for name in given if name in self.model.inputs}
        held |= {name: earlier[output] for name in ports.caches if (output := output_for(name, earlier))}
        held = prepare_inputs(network, held)
        empty = ports.empty_caches(ports.for_tokens([Encoding([0], [0])]) | held)
        if unfilled := [name for name in ports.caches if name not in held and not ports.caches[name].output]:
            raise InputError(
                f"{network.name} takes the cross-attention cache '{unfilled[0]}', but does not compute it.",
                advice="Give the model for the first call too, as in (encoder, decoder, decoder_with_past).",
            )
        held = empty | held
        check_callable(network, ports, held)
        growing = {cache.output: name for name, cache in ports.caches.items() if cache.output and not cache.is_cross}
        session = self.model.session(feedback=growing | {name: name for name in held if name not in growing.values()})
        session.state.update(held)
        session._roles, session._batch_last = ports.roles, ports.batch_last
        session._earlier = Tokens((), (), source.ids)
        return session

    def _conditioning(self, source: Source, given: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs that carry the source."""
        ports = self.ports
        found = {name: array for name, array in source.arrays.items() if name in ports.facts}
        found = {name: array for name, array in found.items() if ports.roles.get(name) is not Role.IDS}
        length = len(source.ids)
        if source.session:
            states = source.arrays.get("last_hidden_state", next(iter(source.arrays.values())))
            floats = [name for name in _unknown(ports, {**found, **given}) if _holds_floats(ports, name)]
            if name := ports.named(Role.SOURCE_STATES) or (len(floats) == 1 and floats[0]):
                found.setdefault(name, states)
            width = states.shape[1] if states.ndim > 1 else length
            length = length or width
            return found | ports.for_source([_plain([0] * length)], width=max(width, length))
        return found | (ports.for_source([_plain(source.ids)]) if length else {})


def encode(encoder: Model, prompt: Any, tokenizer: Tokenizer | None, given: Mapping[str, Any]) -> Source:
    """Runs an encoder on a prompt."""
    ports, session = find_ports(encoder._inference()), encoder.session()
    own = {name: data for name, data in given.items() if name in encoder.inputs}
    ids: list[int] = []
    if name := ports.named(Role.IDS):
        ids = _ids_for(encoder, name, prompt, tokenizer)
        inputs = ports.for_tokens([_plain(ids)])
    elif names := _unknown(ports, own):
        inputs = media_inputs(encoder.network, names[0], prompt)
    else:
        raise InputError(f"The encoder {encoder.network.name} has no input left for the prompt.")
    return Source(tuple(ids), session.run(inputs | own), session)


class Decoding:
    """A generation in progress. `first` is a model without a cache that makes the first call for `decoder`."""

    def __init__(self, decoder: Decoder, first: Decoder | None, source: Source, given: Mapping[str, Any]) -> None:
        self.tokens: list[int] = []
        """All that the decoder has been given, or is about to be."""
        self._main, self._source, self._given = decoder, source, given
        self._decoder, self._cached = first or decoder, 0
        self.session = self._open({})

    def _open(self, earlier: Mapping[str, Any]) -> Session:
        first_values = {name: data(0, 1) if callable(data) else data for name, data in self._given.items()}
        return self._decoder.open(self._source, first_values, earlier)

    @property
    def is_full(self) -> bool:
        """Whether a model of fixed length has no room for the tokens."""
        return not self._decoder.has_room_for(len(self.tokens))

    @property
    def new(self) -> range:
        """The positions of the tokens that are not in the cache."""
        return range(self._cached, len(self.tokens))

    @property
    def width(self) -> int:
        """How many ids the next call is given, with any padding."""
        return self._decoder.ports.fixed_length() or len(self.new)

    @property
    def scores(self) -> str:
        """The output that scores the next token."""
        return self._decoder.scores

    def next_inputs(self) -> dict[str, Any]:
        """The inputs of the call that scores the next token. Any calls that must come before it are made."""
        ports = self._decoder.ports
        # The part of an export that reads a cache is often traced on one token, and has no causal mask for more.
        if ports.remembers and (self._cached or ports.fixed_length() == 1):
            while self._cached < len(self.tokens) - 1:
                self._call(self._inputs(self._cached + 1), self._cached + 1)
        return self._inputs(len(self.tokens))

    def logits(self) -> Array:
        """Makes the call that scores the next token, and returns its scores."""
        inputs, decoder = self.next_inputs(), self._decoder
        new = len(self.new)
        return _last_logits(self._call(inputs, len(self.tokens))[decoder.scores], new)

    def _inputs(self, end: int) -> dict[str, Any]:
        return self._decoder.inputs_for(self.tokens[:end], self._cached, self._given)

    def _call(self, inputs: Mapping[str, Any], end: int) -> Mapping[str, Any]:
        results, ports = self.session.run(inputs), self._decoder.ports
        if self._decoder is not self._main:
            self._decoder = self._main
            self.session = self._open(results)
            self.session._earlier = Tokens((), tuple(self.tokens[:end]), self._source.ids)
        elif not self._cached:  # later calls of a merged export give placeholders for these outputs
            cross = {name: cache.output for name, cache in ports.caches.items() if cache.is_cross and cache.output}
            self.session.state.update({name: results[output] for name, output in cross.items()})
        self._cached = end if self._main.ports.remembers else 0
        return results


class NextToken(NamedTuple):
    """How a session of a decoder goes on by one token."""

    decoder: Decoder
    given: Mapping[str, Any] = {}
    choose: Callable[[Array, int], int] = lambda logits, _position: int(logits.argmax())

    @classmethod
    def greedy(cls, session: Session) -> NextToken | None:
        """For a session that no generation made. None unless it carries a decoder's whole cache."""
        try:
            decoder = Decoder(session.model, feedback=session.feedback)
        except InputError:
            return None
        is_carried = decoder.ports.remembers and decoder.ports.caches.keys() <= set(session.feedback.values())
        return cls(decoder) if is_carried and not decoder.ports.batch_last else None

    def inputs(self, session: Session, seen: Tokens) -> dict[str, Any] | None:
        """The inputs that follow the session's last call, which has `seen` some tokens. None if that is not known."""
        decoder, ports, last = self.decoder, self.decoder.ports, session.debug(call=-1)
        tokens, mask = list(seen.all or ()), last.inputs.get(ports.named(Role.MASK) or "")
        if not tokens or np.size(last.inputs[ports.named(Role.IDS) or ""]) != len(seen.new):
            return None
        if (ports.fixed_length() or 1) > 1:  # only the mask tells the tokens from the padding
            if mask is None:
                return None
            tokens = tokens[: np.count_nonzero(mask)]
        if not decoder.has_room_for(len(tokens) + 1):
            raise InputError(f"There is no next token: the model has room for only {count(len(tokens), 'token')}.")
        logits = _last_logits(last.value(decoder.scores), len(tokens) - len(seen.past or ()))
        cached, fed_back = len(tokens) if ports.remembers else 0, session.feedback.values()
        unchanged = {name: data for name, data in last.inputs.items() if name not in fed_back}
        return unchanged | decoder.inputs_for([*tokens, self.choose(logits, len(tokens))], cached, self.given)


def _last_logits(scores: Array, new: int) -> Array:
    """The scores after the last of the `new` tokens of a call. Any later rows are for padding."""
    rows = scores.reshape(-1, scores.shape[-1])
    return as_logits(rows[min(new, len(rows)) - 1])


def _ids_for(model: Model, name: str, prompt: Any, tokenizer: Tokenizer | None) -> list[int]:
    return prompt_ids(prompt, tokenizer, vocabulary_size(model._inference(), name))


def _plain(ids: Sequence[int]) -> Encoding:
    return Encoding(list(ids), [0] * len(ids))


def _unknown(ports: Ports, given: Mapping[str, Any]) -> list[str]:
    return [name for name in ports.facts if not (name in ports.roles or name in ports.caches or name in given)]


def _holds_floats(ports: Ports, name: str) -> bool:
    return is_float(ports.facts[name].dtype or np.dtype(np.float32))
