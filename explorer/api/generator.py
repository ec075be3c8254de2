"""Opens the models of `explorer.generate`, and decodes with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from explorer.analysis.generation import layouts
from explorer.analysis.generation.choice import Sampling
from explorer.analysis.generation.special_tokens import special_tokens
from explorer.analysis.generation.stepping import NextToken
from explorer.api.decoding import Decoder, Decoding, Source, encode
from explorer.api.model import Model, load
from explorer.errors import InputError, suggestion
from explorer.graph import Array
from explorer.inputs.text.roles import Role
from explorer.inputs.text.tokenizer import has_tokenizer, open_tokenizer
from explorer.notes import collected_notes


class Generator:
    """A prompt, and the models that continue it. It can start the same decoding any number of times."""

    def __init__(
        self,
        models: Any,
        encoder: Any,
        prompt: Any,
        tokenizer: Any,
        *,
        end: Any,
        start: Any,
        given: Mapping[str, Any],
        roles: Any,
        feedback: Any,
    ) -> None:
        encoder, first, model = _open_models(models, encoder, tokenizer)
        self.decoder, self._first = Decoder(model, roles, feedback), Decoder(first) if first else None
        opening, self._given = self._first or self.decoder, given
        self.special = special_tokens(model.network.file, model.tokenizer, end, start)
        if encoder is None and opening.needs_encoder and opening.ports.named(Role.SOURCE_STATES) not in given:
            encoder = _beside(model, layouts.encoder_beside(_path(model)))
            if encoder is None:
                raise InputError(
                    f"{model.network.name} reads the output of an encoder, and there is none beside it.",
                    advice="Give both, as in generate((encoder, decoder), prompt).",
                )
        names = [name for each in (encoder, first, model) if each for name in each.inputs]
        for name in given:
            if name not in names:
                raise InputError(f"`inputs` names {name!r}, which is not an input.{suggestion(name, names)}")
        source = encode(encoder, prompt, model.tokenizer, given) if encoder else opening.own_source(prompt, given)
        if source and not self.special.start:
            raise InputError(
                "It is not known which token the decoder starts with.",
                advice="Put the model's config.json beside it, or give `decoder_start_token_id`. For T5 it is 0.",
            )
        self.source = source or Source()
        self._opening = self.special.start if source else tuple(opening.ids_of(prompt))

    @property
    def prompt_ids(self) -> list[int]:
        is_conditioned = bool(self.source.ids or self.source.arrays)
        return list(self.source.ids) if is_conditioned else [token for token in self._opening if token is not None]

    def start(self, tokens: Sequence[int] = ()) -> Decoding:
        """A decoding that has been given the prompt and then `tokens`, with the same calls as when it chose them."""
        decoding = Decoding(self.decoder, self._first, self.source, self._given)
        for token in self._opening:
            if token is None:
                token = int(_only(decoding.logits(), self.special.languages).argmax())
            decoding.tokens.append(token)
        for token in tokens:
            decoding.logits()
            decoding.tokens.append(token)
        return decoding

    def next_token(self, sampling: Sampling) -> NextToken:
        """How a session of this decoding goes on, with the choices that a longer generation would make."""

        def choose(logits: Array, position: int) -> int:
            step = max(position - len(self._opening), 0)
            return sampling.choose(self.allowed(logits, step), step)

        return NextToken(self.decoder.ports, self.decoder.scores, self.decoder.own(self._given), choose)

    def allowed(self, logits: Array, step: int) -> Array:
        """The logits, with minus infinity for each token that the model's settings rule out at this step."""
        special = self.special
        if step == 0 and special.forced_first:
            return _only(logits, special.forced_first)
        suppressed = special.suppressed + (special.suppressed_first if step == 0 else ())
        return np.where(np.isin(np.arange(len(logits)), suppressed), -np.inf, logits) if suppressed else logits


def _only(logits: Array, tokens: Sequence[int]) -> Array:
    return np.where(np.isin(np.arange(len(logits)), tokens), logits, -np.inf)


def _open_models(models: Any, encoder: Any, tokenizer: Any) -> tuple[Model | None, Model | None, Model]:
    """Returns the encoder if it was given, the decoder for the first call if there is one, and the main decoder."""
    sources = list(models) if isinstance(models, list | tuple) else [layouts.decoder_in(models)]
    sources = sources if encoder is None else [encoder, *sources]
    if not 1 <= len(sources) <= 3:
        raise InputError("Give one model, (encoder, decoder), or (encoder, decoder, decoder_with_past).")
    opened = [load(source) for source in sources]
    if len(opened) == 1 and (decoder := _beside(opened[0], layouts.decoder_beside(_path(opened[0])))):
        opened.append(decoder)
    if tokenizer is not None:
        tokenizer = open_tokenizer(tokenizer)
    elif not has_tokenizer(opened[-1].network):
        tokenizer = opened[0].tokenizer
    opened = [load(each, tokenizer=tokenizer) for each in opened]
    *others, model = opened
    has_first = len(others) == 2 or (len(others) == 1 and "logits" in others[0].outputs)
    first = others.pop() if has_first else _beside(model, layouts.first_decoder_beside(_path(model)))
    return next(iter(others), None), first, model


def _path(model: Model) -> Path | None:
    return model.network.file and model.network.file.path


def _beside(model: Model, path: Path | None) -> Model | None:
    """Another part of the same export, with the model's engine and tokenizer."""
    if path is None:
        return None
    engine = model._runner.engine
    with collected_notes():  # the user has seen them for the model
        return load(path, tokenizer=model.network.tokenizer).with_engine(engine.name, **engine.options)
