"""The tokens that start and end a generation, from the settings that are published with a model."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.errors import InputError
from explorer.inputs.text.tokenizer import Tokenizer
from explorer.io.companions import companion_settings
from explorer.io.files import File


@dataclass(frozen=True)
class SpecialTokens:
    ends: tuple[int, ...]
    start: tuple[int | None, ...]
    """What the decoder of an encoder is given first. None stands for the one of `languages` that it scores highest."""
    languages: tuple[int, ...]
    forced_first: tuple[int, ...]
    """If not empty, the first new token."""
    suppressed: tuple[int, ...]
    suppressed_first: tuple[int, ...]


def special_tokens(model_file: File | None, tokenizer: Tokenizer | None, end: Any, start: Any) -> SpecialTokens:
    """`end` and `start` are what the user gave, or None. They override the settings."""
    settings = _settings(model_file) or _settings(tokenizer.file if tokenizer else None)

    def ids(given: Any, what: str) -> tuple[int, ...]:
        tokens = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        return () if given is None else tuple(_token_id(token, what, tokenizer) for token in tokens)

    def setting(key: str) -> tuple[int, ...]:
        value = settings.get(key)
        return ids(list(value.values()) if isinstance(value, dict) else value, f"`{key}` in the model's settings")

    ends = setting("eos_token_id") or ids(tokenizer and tokenizer.special("eos"), "The tokenizer's end token")
    opening: list[int | None] = [*setting("decoder_start_token_id")]
    if opening and (no_timestamps := setting("no_timestamps_token_id")):  # Whisper also takes a language and a task
        tasks = settings.get("task_to_id")
        if setting("lang_to_id") and isinstance(tasks, dict):
            opening += [None, *ids(tasks.get("transcribe"), "`task_to_id` in the model's settings")]
        opening += no_timestamps
    return SpecialTokens(
        ends if end is None else ids(end, "`eos_token_id`"),
        tuple(opening) if start is None else ids(start, "`decoder_start_token_id`"),
        setting("lang_to_id"),
        setting("forced_bos_token_id") if start is None else (),
        setting("suppress_tokens"),
        setting("begin_suppress_tokens"),
    )


def _settings(file: File | None) -> Mapping[str, Any]:
    """Later layers override earlier ones."""
    config = companion_settings(file, "config.json")
    layers = [
        config.get("decoder"),
        config.get("text_config"),
        config,
        companion_settings(file, "genai_config.json").get("model"),
        companion_settings(file, "generation_config.json"),
    ]
    return {key: each for layer in layers if isinstance(layer, dict) for key, each in layer.items() if each is not None}


def _token_id(token: Any, what: str, tokenizer: Tokenizer | None) -> int:
    if isinstance(token, str) and tokenizer and (found := tokenizer.id_of(token)) is not None:
        return found
    if isinstance(token, numbers.Integral) and int(token) >= 0:
        return int(token)
    raise InputError(f"{what} holds {token!r}, which is neither an id nor a token of the model's tokenizer.")
