"""Makes the calls of a generation: the encoder's, and then the decoder's for one token after another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.analysis.generation.decoders import check_callable, find_scores, stated_roles
from explorer.analysis.generation.prompt import media_inputs, prompt_ids
from explorer.analysis.generation.stepping import call_inputs, has_room, last_logits, plain_row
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

    def own(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The entries of `given` that name an input of this model."""
        return {name: data for name, data in given.items() if name in self.model.inputs}

    def own_source(self, prompt: Any, given: Mapping[str, Any]) -> Source | None:
        """The prompt as inputs, if the graph holds an encoder too."""
        if self.ports.named(Role.SOURCE_IDS):
            return Source(tuple(self.ids_of(prompt, Role.SOURCE_IDS)))
        media = [name for name in ("input_features", "pixel_values") if name in _unknown(self.ports, given)]
        return Source((), media_inputs(self.model.network, media[0], prompt)) if media else None

    def open(self, source: Source, given: Mapping[str, Any], earlier: Mapping[str, Any]) -> Session:
        """Opens a session whose state holds the initial cache and the inputs that stay the same for every token.

        If another model made the first call, `earlier` holds its outputs, which fill the cache.
        """
        ports, network = self.ports, self.model.network
        held = self._conditioning(source, given) | self.own(given)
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
        """The decoder's inputs that come from the prompt or from the encoder's outputs."""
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
            return found | ports.for_source([plain_row([0] * length)], width=max(width, length))
        return found | (ports.for_source([plain_row(source.ids)]) if length else {})


def encode(encoder: Model, prompt: Any, tokenizer: Tokenizer | None, given: Mapping[str, Any]) -> Source:
    """Runs an encoder on a prompt."""
    ports, session = find_ports(encoder._inference()), encoder.session()
    own = {name: data for name, data in given.items() if name in encoder.inputs}
    ids: list[int] = []
    if name := ports.named(Role.IDS):
        ids = _ids_for(encoder, name, prompt, tokenizer)
        inputs = ports.for_tokens([plain_row(ids)])
    elif names := _unknown(ports, own):
        inputs = media_inputs(encoder.network, names[0], prompt)
    else:
        raise InputError(f"The encoder {encoder.network.name} has no input left for the prompt.")
    return Source(tuple(ids), session.run(inputs | own), session)


class Decoding:
    """A generation in progress.

    Some exports have a separate model for the first call, when there is no cache yet. That model is `first`.
    """

    def __init__(self, decoder: Decoder, first: Decoder | None, source: Source, given: Mapping[str, Any]) -> None:
        self.tokens: list[int] = []
        """The ids of all tokens so far, including those that the next call will read."""
        self._main, self._source, self._given = decoder, source, given
        self._decoder, self._cached = first or decoder, 0
        self.session = self._open({})

    def _open(self, earlier: Mapping[str, Any]) -> Session:
        first_values = {name: data(0, 1) if callable(data) else data for name, data in self._given.items()}
        return self._decoder.open(self._source, first_values, earlier)

    @property
    def is_full(self) -> bool:
        """Whether a model of fixed length has no room for the tokens."""
        return not has_room(self._decoder.ports, len(self.tokens))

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
        return last_logits(self._call(inputs, len(self.tokens))[decoder.scores], new)

    def _inputs(self, end: int) -> dict[str, Any]:
        return call_inputs(self._decoder.ports, self.tokens[:end], self._cached, self._decoder.own(self._given))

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


def _ids_for(model: Model, name: str, prompt: Any, tokenizer: Tokenizer | None) -> list[int]:
    return prompt_ids(prompt, tokenizer, vocabulary_size(model._inference(), name))


def _unknown(ports: Ports, given: Mapping[str, Any]) -> list[str]:
    return [name for name in ports.facts if not (name in ports.roles or name in ports.caches or name in given)]


def _holds_floats(ports: Ports, name: str) -> bool:
    return is_float(ports.facts[name].dtype or np.dtype(np.float32))
